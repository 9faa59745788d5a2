//go:build unix

package policy_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"baihu/internal/policy"
	"baihu/internal/workspace"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// newPolicy returns the default rules for a small project, in a home full of decoys.
func newPolicy(t testing.TB) policy.Policy {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range []string{
		"work/a.js", "work/b.js", "work/a..b", "work/with space.txt", "work/.hidden", "work/src/app.js", "work/private/key",
		"work-2/decoy", ".ssh/decoy", ".baihu/config.toml",
	} {
		path := filepath.Join(home, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(name+"\n"), 0o600))
	}
	for name, target := range map[string]string{
		"in": "src", "out": "../work-2", "abs": home + "/.ssh", "dangling": "../new", "loop": "loop", "hush": "private/key", "src/up": "..",
	} {
		must(t, os.Symlink(target, filepath.Join(home, "work", name)))
	}
	layout := policy.Layout{Workspace: home + "/work", OwnerHome: home, BaihuHome: home + "/.baihu", Forbidden: []string{"private"}, WorkspaceOnly: true}
	space, err := workspace.Open(layout)
	must(t, err)
	return policy.Policy{
		Level: policy.Supervised, Paths: space.Paths, SearchPath: os.Getenv("PATH"),
		AllowedCommands: []string{"git", "npm", "cargo", "ls", "cat", "grep", "find", "echo", "pwd", "wc", "head", "tail"},
	}
}

func decide(p policy.Policy, line string) policy.Decision {
	script, err := policy.Parse(line)
	if refusal, refused := errors.AsType[policy.Refusal](err); refused {
		return refusal.Decision
	}
	return p.Command(script)
}
