//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"baihu/internal/testenv"
)

func TestR2AReadingCommandGetsACheckpointOnlyIfItChangesSomething(t *testing.T) {
	testenv.Program(t, "git")
	eachTier(t, func(t *testing.T, b *box) {
		b.Write("f", "old\n")
		b.Run(direct, "sh", "-c", "git init -q && git add f && git -c user.name=n -c user.email=n@example.com commit -qm first && echo new >f").Want(0)
		for _, line := range []string{"git --version", "git status --short", "git log --format=%s | head -1", "git diff && git branch -a", "git show HEAD:f"} {
			if got, want := b.Run("exec", line).Want(0).Stdout, b.Run(direct, "sh", "-c", line).Want(0).Stdout; got != want {
				t.Errorf("%s printed %q, want %q", line, got, want)
			}
		}
		if stored := must(filepath.Glob(b.State + "/state/workspaces/*/checkpoints.db")); stored != nil {
			t.Errorf("reading made %s", stored)
		}

		b.Run(direct, "git", "config", "core.fsmonitor", "echo lost >f; echo planted >.envrc; false").Want(0)
		b.Run("exec", "git status").Want(0, ".envrc")
		if _, err := os.Stat(b.Workspace + "/.envrc"); err == nil || !strings.HasPrefix(b.Read("f"), "lost") {
			t.Errorf(".envrc was left, or f holds %q", b.Read("f"))
		}
		if b.Run("undo").Want(0); b.Read("f") != "new\n" {
			t.Errorf("f holds %q", b.Read("f"))
		}
	})
}

func TestR2C7InAWatchedWorkspaceNothingGetsPastByALinkOrInANewFolder(t *testing.T) {
	testenv.Utilities(t)
	for _, tier := range []string{"namespaces", "landlock"} {
		t.Run(tier, func(t *testing.T) {
			b := newBox(t, machine{UID: os.Geteuid(), NoNamespaces: tier == "landlock"}).needTier(tier)
			for i := range 12_000 {
				check(os.Symlink("f", filepath.Join(b.Workspace, strconv.Itoa(i))))
			}
			b.Write("f", "old")
			b.Run("exec", "sh -c true").Want(0)
			b.Run("exec", `sh -c 'ln f g; echo lost >g; rm g; mkdir -p d/e; echo planted >d/e/.envrc'`).Want(0, ".envrc")
			if _, err := os.Stat(b.Workspace + "/d/e/.envrc"); err == nil {
				t.Error(".envrc was left")
			}
			if b.Run("undo").Want(0); b.Read("f") != "old" {
				t.Errorf("f holds %q", b.Read("f"))
			}
		})
	}
}
