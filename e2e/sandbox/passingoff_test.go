//go:build linux

package sandbox

import (
	"os"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

const (
	firstCommit = "git init -q; echo a >a; git add .; git commit -qm a"
	// looseCommit makes a commit with an .envrc that nothing points to, and leaves its name in the file sha.
	looseCommit = `blob=$(echo planted | git hash-object -w --stdin); tree=$(printf '100644 blob %s\t.envrc\n' $blob | git mktree); ` +
		`git commit-tree -p HEAD -m x $tree >sha; `
)

func newBashBox(t *testing.T) *box {
	b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
	b.Run("grants", "add", "bash").Want(0)
	return b
}

// running starts a command, and returns once it has got to its end. It ends when there is a file called go.
func (b *box) running(name, line string, flags ...string) *harness.Process {
	b.T.Helper()
	p := b.Start(append(append([]string{"exec"}, flags...), awaits+line+"; echo "+name+" waits; await go")...)
	p.Expect(name + " waits")
	return p
}

func TestC7AJobCannotPassACommitOffAsTheOwners(t *testing.T) {
	testenv.Program(t, "python3")
	for name, c := range map[string]struct{ before, job string }{
		"a branch by another name": {"git branch side; ln .git/refs/heads/side alias", "cat sha >alias"},
		"a link to the repository": {"mkdir -p r e/{objects,refs}; cat sha >r/HEAD; ln -s e link; echo ../link >r/commondir", "ln -sfn .git link"},
		"a folder on the way":      {"mkdir r; cat sha >r/HEAD; echo ../way/../.git >r/commondir; ln -s r/x way", "rm way; mkdir way"},
		"a rename outside": {"cat sha >$(git rev-parse --git-dir)/ORIG_HEAD.lock",
			`python3 -c "import os; os.rename('$(git rev-parse --git-dir)/ORIG_HEAD.lock', '$(git rev-parse --git-common-dir)/refs/heads/other')"`},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBashBox(t)
			if name == "a rename outside" {
				b.own("true")
				b.linkWorkTree()
			} else {
				b.own(firstCommit)
			}
			b.exec(looseCommit + c.before).Want(0)
			b.bashChat().say(background(c.job + " && touch finished"))
			b.awaitNoJobs()
			b.exec("test -e finished && git checkout -q $(cat sha)").Want(0, ".envrc was taken back")
		})
	}
}

func TestC7WhatAKilledCommandLeftIsNotTheOwnersBesideAnother(t *testing.T) {
	b := newBashBox(t)
	b.own(firstCommit)
	living := b.running("one", "touch one")
	dying := b.running("another", "echo planted >.git/hooks/pre-commit")
	dying.Signal(os.Kill)
	dying.Wait()
	harness.Eventually(t, "the command is gone", func() bool { return processesWith("echo another waits") == nil })
	b.Run("held", "list").Want(0)
	b.own("sleep .05; touch .git/mine go")
	if living.Wait(); strings.Contains(b.Read(".git/hooks/pre-commit"), "planted") {
		t.Errorf("the hook is in place:\n%s", living.Text())
	}
}

// While it is locked, another command's sweep may miss what that command has planted there.
func TestC7NothingInAFolderThatACommandHasLockedIsTheOwners(t *testing.T) {
	b := newBashBox(t)
	b.own("mkdir locked open")
	command := b.running("one", "chmod 0 locked; chmod 755 locked open")
	b.own("sleep .05; echo text | tee locked/.envrc >open/.envrc; touch go")
	command.Wait()
	b.wantFiles("locked/.envrc", "", "open/.envrc", "text")
}

func TestC7ACommitFromANestedWorkspaceIsNotTheOwners(t *testing.T) {
	b := newBashBox(t)
	b.own("mkdir in; cd in; " + firstCommit)
	inner := b.running("inner", looseCommit+"git branch side $(cat sha)", "--workspace", b.Workspace+"/in")
	b.exec("touch in/go").Want(0)
	inner.Wait()
	b.exec("cd in; git checkout -q side").Want(0, "in/.envrc was taken back")
}
