package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"baihu/internal/policy"
)

func FuzzIgnoreFile(f *testing.F) {
	f.Add("\uFEFF*.log\r\n!keep.log\n/dist/\n# note\nsrc/**/[a-c]?{x}\\ \n[\n", "src/a.log")
	home, err := filepath.EvalSymlinks(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	root := filepath.Join(home, "work")
	if err := os.Mkdir(root, 0o700); err != nil {
		f.Fatal(err)
	}
	w, err := Open(policy.Layout{Workspace: root, OwnerHome: home, BaihuHome: filepath.Join(home, ".baihu"), WorkspaceOnly: true})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		ignored := func(text string) bool {
			if err := os.WriteFile(filepath.Join(root, ignoreFile), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return w.addIgnoreRules(nil, root).ignore(filepath.Join(root, name, "last"), false)
		}
		if !filepath.IsLocal(name) {
			return
		}
		if ignored(text); !ignored(text+"\nlast") || ignored(text+"\n!last") {
			t.Fatalf("after %q, the last rule does not decide for %q", text, name)
		}
	})
}
