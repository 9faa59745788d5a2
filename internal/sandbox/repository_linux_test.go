package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/internal/testenv"
)

// makeRepository commits to home/repo, and leaves a change there that is none of the workspace's.
const makeRepository = `git init -q -b main repo; cd repo; mkdir -p packages/app docs; echo "*.log" >.gitignore
	echo 1 | tee packages/app/a packages/other >docs/b; git add .; git commit -qm first; git tag v1; git branch kept
	git remote add origin https://user:decoy-secret@example.com/r; git config http.extraHeader decoy-secret; echo decoy-secret >.git/credentials
	echo decoy-secret | tee docs/b >packages/untracked; git worktree add -q ../linked -b side`

func eachOutsideRepository(t *testing.T, test func(t *testing.T, s *Sandbox, home string)) {
	testenv.Program(t, "git")
	for _, workspace := range []string{"repo/packages/app", "linked", "linked/packages/app"} {
		t.Run(strings.ReplaceAll(workspace, "/", "-"), func(t *testing.T) {
			eachTier(t, func(t *testing.T, options Options) {
				home := options.Paths.OwnerHome
				asOwner(t, home, makeRepository)
				test(t, proved(t, optionsAt(t, options.Tier, home, workspace)), home)
			})
		})
	}
}

func TestGitWorksInASubfolderAndALinkedWorkTree(t *testing.T) {
	eachOutsideRepository(t, func(t *testing.T, s *Sandbox, home string) {
		want(t, bash(t, s, `set -e; [ -e a ] || cd packages/app; git status -s; echo 2 >a; echo >new; echo >x.log; git status -s; git diff --stat | wc -l
			git stash -qu; cat a; git stash -q 2>&1 | grep -v "No local" || :; git stash pop -q; git add -A; git commit -qam second
			git switch -qc topic/x HEAD~; echo >third; git add third; git commit -qm third; git rebase -q @{-1}; git switch -q -; git merge -q topic/x
			git branch -qd topic/x 2>/dev/null; git tag v2; git log --format=%s; git status -s`),
			" M a\n?? new\n2\n1\nthird\nsecond\nfirst\n")
		want(t, asOwner(t, s.options.Paths.Workspace, "git fsck --no-dangling; git diff --name-status v1 v2; git -C "+home+"/repo status -s"),
			"M\tpackages/app/a\nA\tpackages/app/new\nA\tpackages/app/third\n M docs/b\n?? packages/untracked\n")
		if dirs := s.OutsideRepository(); dirs.CommonDir != home+"/repo/.git" {
			t.Errorf("got %q", dirs)
		}
	})
}

func TestC7AnOutsideGitDirectoryCannotBeArmedDestroyedOrLookedPast(t *testing.T) {
	eachOutsideRepository(t, func(t *testing.T, s *Sandbox, home string) {
		state := "cd " + home + "/repo; git fsck --no-dangling; git show-ref; git status -s; git reflog; cat .git/config; ls -R .git/hooks .git/info .git/objects"
		before := asOwner(t, home, state)
		want(t, bash(t, s, "R="+home+"/repo; C=$R/.git; G=$(git rev-parse --absolute-git-dir); O=$(ls $C/objects/??/* | head -1); echo x >x\n"+eachFails(
			"cp x $C/hooks/pre-commit", "cp x $C/hooks/update.sample", "git config core.fsmonitor x", "cp x $G/config.worktree", "cp x $G/commondir",
			"cp x $C/info/attributes", "cp x $C/objects/info/alternates", "mkdir $C/modules", "mv $C/hooks $G/sequencer", "mv $C $C.old",
			"ln -s $PWD/x $G/MERGE_MSG", "ln x $G/MERGE_MSG", "ln $C/config $G/MERGE_MSG", "ln $C/config c", "mkdir -p $G/sequencer/refs",
			"cp x $G/HEAD.lock && mv $G/HEAD.lock $G/HEAD", "cp x $G/index.lock && mv $G/index.lock $G/index", "cp x $G/HEAD.lock && mv $G/HEAD.lock $C/config",
			"chmod u+w $O", "cat x >>$O", "mv $O x2", "cp x ${O%/*}/tmp_x && mv -f ${O%/*}/tmp_x $O", "chmod 0 $C/objects",
			"cp x $C/refs/heads/kept", "truncate -s0 $C/logs/refs/heads/main", "rm -rf $C",
			"grep -r decoy-secret $R | grep secret", "git config -l | grep secret", "cat $R/docs/b", "cat $R/packages/untracked", "ls $R/packages | grep untracked", "cp x $R/docs/new",
		)+"\nrm -f x $G/*.lock $C/objects/*/tmp_x"), "")
		want(t, asOwner(t, home, state), before)

		kept := asOwner(t, home+"/repo", "git rev-parse kept")
		bash(t, s, "git update-ref -d refs/heads/kept")
		if record := asOwner(t, home, "cat repo/.git/"+replacedRefsFile); !strings.Contains(record, "refs/heads/kept "+kept) {
			t.Errorf("the branch is lost:\n%s", record)
		}
	})
}

func TestC6ACommandCannotPointTheWorkspaceAtAnotherRepository(t *testing.T) {
	testenv.Program(t, "git")
	for name, c := range map[string]struct{ workspace, before, command string }{
		"pointer":     {"work", "", "echo gitdir: $HOME_DIR/repo/.git >.git"},
		"linked":      {"work", "", "echo gitdir: $HOME_DIR/repo/.git/worktrees/linked >.git"},
		"symlink":     {"work", "", "ln -s $HOME_DIR/repo/.git .git"},
		"own-removed": {"repo/inner", "git init -q repo/inner", "rm -rf .git"},
		"dotfiles":    {"work", "git init -q", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			asOwner(t, home, "("+makeRepository+"); "+c.before)
			options := optionsAt(t, platformTiers[0], home, c.workspace)
			bash(t, proved(t, options), "HOME_DIR="+home+"; "+c.command)
			if dirs := New(options).OutsideRepository(); dirs.Top != "" {
				t.Errorf("commands got %q", dirs)
			}
		})
	}
}

func TestGitWorksInASubmodule(t *testing.T) {
	testenv.Program(t, "git")
	eachTier(t, func(t *testing.T, options Options) {
		home := options.Paths.OwnerHome
		asOwner(t, home, "("+makeRepository+"); git init -q super; git -C super -c protocol.file.allow=always submodule -q add ../repo sub")
		s := proved(t, optionsAt(t, options.Tier, home, "super/sub"))
		want(t, bash(t, s, "echo 2 >docs/b; git commit -qam second; git log --format=%s"), "second\nfirst\n")
		if _, err := os.Stat(filepath.Join(home, "super/.git/modules/sub", replacedRefsFile)); err != nil {
			t.Error(err)
		}
	})
}
