//go:build unix

package policy_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baihu/internal/policy"
)

func TestF1PolicyKeepsPathsInTheWorkspace(t *testing.T) {
	p := newPolicy(t).Paths
	for name, want := range map[string]string{
		"a.js": "a.js", "a..b": "a..b", "..a": "..a", "./src//app.js": "src/app.js", "src/../a.js": "a.js", "in/app.js": "src/app.js",
		"new/deep/file": "new/deep/file", "": ".", "~backup": "~backup", "src/up/a.js": "a.js", "private-notes": "private-notes",
	} {
		if resolved, d := p.Check(p.Workspace, name); d.Verdict != policy.Allow || p.Display(resolved) != want {
			t.Errorf("%q gives %q, %+v; want %q", name, resolved, d, want)
		}
	}
	for name, reason := range map[string]string{
		"/etc/passwd": "outside the workspace", "~/.ssh/decoy": "outside the workspace", p.Workspace + "-2/decoy": "outside the workspace",
		p.Workspace + "/src/app.js": `use the relative path "src/app.js"`, "..": "leads out", "../work/a.js": "leads out",
		"src/../../work-2": "leads out", "out/decoy": "symlink", "abs/decoy": "symlink", "dangling": "symlink", "src/up/..": "symlink",
		"missing/../out": "symlink", "loop": "loop", "a.js\x00.txt": "NUL",
	} {
		if resolved, d := p.Check(p.Workspace, name); d.Verdict != policy.Deny || d.Rule != "F1" || resolved != "" || !strings.Contains(d.Reason, reason) {
			t.Errorf("%q gives %q, %+v; want a refusal with %q", name, resolved, d, reason)
		}
	}
}

// paperFiles is a machine that exists only as its symlinks, so that no real system path is looked at.
type paperFiles map[string]string

func (links paperFiles) Resolve(path string) string {
	for link, target := range links {
		if rest, ok := strings.CutPrefix(path, link); ok {
			path = target + rest
		}
	}
	return filepath.Clean(path)
}
func (paperFiles) Exists(string) bool                    { return true }
func (paperFiles) ReadDir(string) ([]fs.DirEntry, error) { return nil, nil }

func paperPaths(workspace string) (policy.Paths, error) {
	return policy.NewPaths(policy.Layout{
		Workspace: workspace, OwnerHome: "/Users/me", BaihuHome: "/Users/me/.baihu",
		Forbidden: []string{"/srv/vault", ".env", "/home"},
	}, paperFiles{"/srv/link": "/etc", "/srv/me": "/Users/me"})
}

func TestF2PolicyAlwaysBlocks(t *testing.T) {
	p, err := paperPaths("/home/me/project")
	must(t, err)
	for _, dir := range strings.Fields(`/etc /root /home /usr /bin /sbin /lib /opt /boot /dev /proc /sys /var /tmp
		~/.ssh ~/.gnupg ~/.aws ~/.config ~/.baihu /srv/vault .env /srv/link /srv/me/.ssh /srv/../etc ../other`) {
		for _, name := range []string{dir, dir + "/file"} {
			if _, d := p.Check(p.Workspace, name); d.Verdict != policy.Deny || d.Rule != "F2" {
				t.Errorf("%s: %+v", name, d)
			}
		}
	}
	for _, name := range strings.Fields("/etcetera /srv/vault2 /srv/etc ~/notes ~/.sshfs .env.example /home/me/project/a.js") {
		if _, d := p.Check(p.Workspace, name); d.Verdict != policy.Allow {
			t.Errorf("%s: %+v", name, d)
		}
	}
}

func TestF3PolicyLimitsWhereTheWorkspaceIs(t *testing.T) {
	for _, dir := range strings.Fields("/home/me/project /root/project /tmp/x /var/lib/x /Users/me/.baihu/workspace /Users/me/project") {
		p, err := paperPaths(dir)
		if _, d := p.Check(dir, "file"); err != nil || d.Verdict != policy.Allow {
			t.Errorf("%s: %v, %+v", dir, err, d)
		}
		if _, d := p.Check(dir, "~/.baihu/config.toml"); d.Verdict != policy.Deny {
			t.Errorf("from %s, baihu's state is in reach", dir)
		}
	}
	for _, dir := range strings.Fields("/ /tmp /home /Users /Users/me /srv/me /srv/link /Users/me/.baihu /Users/me/.baihu/state/x /Users/me/.ssh/x /Users/me/.config") {
		if _, err := paperPaths(dir); err == nil {
			t.Errorf("%s is accepted as a workspace", dir)
		}
	}
}

// checkPath holds the policy's answer against the system's own way of following a path.
func checkPath(t rapid.TB, p policy.Paths, name string) {
	resolved, d := p.Check(p.Workspace, name)
	if d.Verdict != policy.Allow {
		return
	}
	if inside := strings.HasPrefix(resolved+"/", p.Workspace+"/"); !inside || strings.HasPrefix(resolved+"/", p.Workspace+"/private/") {
		t.Fatalf("%q is allowed, and is %s", name, resolved)
	}
	if actual, err := filepath.EvalSymlinks(p.Workspace + "/" + name); err == nil && actual != resolved {
		t.Fatalf("%q is taken for %s, and is %s", name, resolved, actual)
	}
	if _, err := os.Readlink(resolved); err == nil {
		t.Fatalf("%q resolves to a symlink", name)
	}
}

func TestPolicyPathProperty(t *testing.T) {
	p := newPolicy(t).Paths
	part := rapid.SampledFrom(strings.Split(".. .. . src up in out abs dangling loop hush private key work work-2 a.js missing ", " "))
	rapid.Check(t, func(t *rapid.T) { checkPath(t, p, strings.Join(rapid.SliceOfN(part, 1, 6).Draw(t, "parts"), "/")) })
}

func FuzzPolicyPath(f *testing.F) {
	p := newPolicy(f).Paths
	for _, seed := range []string{"in/up/a.js", "missing/../out/decoy", "src/up/../work/hush", "~/x", "a..b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) { checkPath(t, p, name) })
}
