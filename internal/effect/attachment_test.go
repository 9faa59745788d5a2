package effect

import (
	"strings"
	"testing"

	"baihu/internal/policy"
)

func FuzzAttachmentNames(f *testing.F) {
	for name, want := range map[string]string{
		"Résumé 2026.pdf": "Résumé_2026.pdf", `C:\Users\a\b.tar.gz`: "b.tar.gz", "..": "file", "": "file", "a/": "file", ".git": "git", "NUL.txt": "fileNUL.txt",
		"com1": "filecom1", "2026.csv": "2026.csv", "x.Code-Workspace": "x.Code-Workspace.txt", "a\u202egnp.exe": "a_gnp.exe", "a:b\x00": "a_b_",
		strings.Repeat("長", 300) + ".md": strings.Repeat("長", 48) + ".md",
	} {
		if stem, extension := safeName(name); stem+extension != want {
			f.Errorf("%q becomes %q, want %q", name, stem+extension, want)
		}
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		stem, extension := safeName(name)
		if safe := stem + extension; strings.ContainsAny(safe, "/\\ \x00:$'\"") || strings.ContainsAny(safe[:1], ".-") || len(safe) > 240 || policy.IsAutorunFile("", safe) {
			t.Errorf("%q becomes %q", name, safe)
		}
	})
}
