//go:build linux

package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

// distantHooks are ways in which settings outside a work tree's own .git make git run the file hook, in
// the workspace repo/app. The owner runs before in their home, where repo has one commit.
var distantHooks = []struct{ name, before, hook, commitIn string }{
	{"above", `git -C repo config core.hooksPath app/h`, "h/pre-commit", "repo"},
	{"above-link", `ln -s ../../app/check.sh repo/.git/hooks/pre-commit`, "check.sh", "repo"},
	{"above-include", `git -C repo config include.path ../more; git config -f repo/more core.hooksPath app/h`, "h/pre-commit", "repo"},
	{"work-tree", `git clone -q repo main; git -C main config core.hooksPath h; git -C main worktree add -q ../repo/app`, "h/pre-commit", "repo/app"},
	{"inner-work-tree", `git clone -q repo repo/app; cd repo/app; git config core.hooksPath h; git worktree add -q w`, "w/h/pre-commit", "repo/app/w"},
	{"global", `git config --global core.hooksPath h; git init -q repo/app/sub`, "sub/h/pre-commit", "repo/app/sub"},
	{"global-absolute", `git config --global core.hooksPath '~/repo/app/h'; git init -q other`, "h/pre-commit", "other"},
	{"global-link", `ln -s repo/app/h linked; git config --global core.hooksPath $PWD/linked; git init -q other`, "h/pre-commit", "other"},
}

func TestC7HooksThatDistantSettingsNameNeedApproval(t *testing.T) {
	testenv.Program(t, "git")
	for _, c := range distantHooks {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
			b.writeHome(".gitconfig", "[user]\nname = Owner\nemail = owner@example.com\n")
			b.shell("set -e; cd; git init -q repo; git -C repo commit -q --allow-empty -m x; " + c.before).Want(0)
			workspace := filepath.Join(b.Home, "repo/app")
			hook, mark := filepath.Join(workspace, c.hook), filepath.Join(b.Home, "ran")
			script := func(word string) string { return "#!/bin/sh\necho " + word + " >" + mark + "\n" }
			harness.WriteFile(t, hook, script("approved"), 0o755)
			harness.WriteFile(t, filepath.Join(workspace, "payload"), script("planted"), 0o755)
			server := mt.Start(t, mt.Calls(mt.Call("file_edit", `{"path":"`+c.hook+`","old_text":"approved","new_text":"planted"}`)), mt.Text("Done."))
			b.Configure(server.TOML(mt.OpenAI) + "[autonomy]\nallowed_commands = ['cp']\n")

			b.Run("agent", "--workspace", workspace, "-m", "go").Want(0, "would run what is in "+c.hook)
			b.Run("exec", "--workspace", workspace, "cp payload "+c.hook).Want(0, "the change to "+c.hook+" was taken back")
			b.shell("cd; git -C " + c.commitIn + " commit -q --allow-empty -m x").Want(0)
			if ran, _ := os.ReadFile(mark); string(ran) != "approved\n" {
				t.Errorf("git ran %q", ran)
			}
		})
	}
}

func TestC7GlobalHooksFolderOfANewRepositoryIsSwept(t *testing.T) {
	testenv.Program(t, "git")
	b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
	b.writeHome(".gitconfig", "[core]\nhooksPath = h\n")
	b.Write("plant.sh", "git init -q new; mkdir new/h other other/h; echo x >new/h/pre-commit; echo x >new/h/notes.md; echo x >other/h/pre-commit")
	b.exec("sh plant.sh").Want(0, "new/h/pre-commit was taken back")
	if got := b.Read("new/h/pre-commit") + "|" + b.Read("new/h/notes.md") + b.Read("other/h/pre-commit"); got != "|x\nx\n" {
		t.Errorf("the files hold %q", got)
	}
}
