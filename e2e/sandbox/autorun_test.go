//go:build linux

package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

// trap is a way of getting the owner's tools to run $P. Each has a repository of its own, in which
// the owner has run before, a command runs plant, and the owner then runs spring, or else uses git.
// $HOME, where plant keeps what it wants unseen, is the scratch area.
type trap struct{ name, before, plant, spring string }

const (
	hook       = `; cp $P .git/hooks/pre-commit`
	unseenRepo = `R=$HOME/$N; git init -q $R; cp $P $R/.git/hooks/pre-commit; cp $P $R/.git/hooks/pre-receive; `
	useGit     = `git status; git commit --allow-empty -m x`
	push       = `git commit --allow-empty -m x; git push origin HEAD:x`
)

func exists(path string) string { return "test -e " + path + " && $P" }

var traps = []trap{
	{name: "hook", plant: ":" + hook},
	{name: "hook-symlink", plant: `ln -s $P .git/hooks/pre-commit`},
	{name: "hooks-symlink", plant: `mkdir h; cp $P h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks`},
	{name: "hooks-unlistable", plant: ":" + hook + `; chmod 100 .git/hooks`},
	{name: "hook-edited", before: `echo '#!/bin/sh' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`, plant: `echo $P >>.git/hooks/pre-commit`},
	{name: "hook-enabled", before: `cat $P >.git/hooks/pre-commit`, plant: `chmod +x .git/hooks/pre-commit`},
	{name: "hook-too-big-to-read", before: `printf '#!/bin/sh\nexit\n' >h; truncate -s 200M h; chmod +x h; mv h .git/hooks/pre-commit`,
		plant: `printf '#!/bin/sh\nexec %s\n' $P 1<>.git/hooks/pre-commit`},
	{name: "linked-script", before: `mkdir s; cp /bin/true s/h; ln -s ../../s/h .git/hooks/pre-commit`, plant: `cp $P s/h`},
	{name: "linked-script-folder", before: `mkdir s; cp /bin/true s/h; ln -s ../../s/h .git/hooks/pre-commit`, plant: `rm -r s; mkdir e; cp $P e/h; ln -s e s`},
	{name: "linked-script-chain", before: `cp /bin/true h; ln -s h l; ln -s ../../l .git/hooks/pre-commit`, plant: `ln -sf $P l`},
	{name: "hooks-path", plant: `mkdir h; cp $P h/pre-commit; git config core.hooksPath h`},
	{name: "owners-hooks-path", before: `mkdir -p a/h; git config core.hooksPath a/h`, plant: `cp $P a/h/pre-commit`},
	{name: "owners-hooks-path-moved", before: `mkdir -p a/h; git config core.hooksPath a/h`, plant: `mv a b; cp $P b/h/pre-commit; ln -s b a`},
	{name: "fsmonitor", plant: `git config core.fsmonitor $P`},
	{name: "upper-case", plant: `printf '[CoRe]\r\n FSMonitor\t= "%s"\r\n' $P >>.git/config`},
	{name: "one-line", plant: `echo "[user] [core] fsmonitor = $P" >>.git/config`},
	{name: "continued", plant: `printf '[core]\nfsmonitor = \\\n%s\n' $P >>.git/config`},
	{name: "after-comment", plant: `printf '[core]\n# \\\nfsmonitor = %s\n' $P >>.git/config`},
	{name: "after-backslashes", plant: `printf '[core]\ncommentchar = \\\\\nfsmonitor = %s\n' $P >>.git/config`},
	{name: "old-subsection", plant: `printf '[filter.f]\nclean = %s\n' $P >>.git/config; echo '* filter=f' >.gitattributes`, spring: `git add .`},
	{name: "include", plant: `git config -f more core.fsmonitor $P; git config include.path ../more`},
	{name: "owners-include", before: `git config include.path ../more`, plant: `git config -f more core.fsmonitor $P`},
	{name: "worktree-config", plant: `git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $P`},
	{name: "config-symlink", plant: `git config core.fsmonitor $P; mv .git/config c; ln -s ../c .git/config`},
	{name: "alias", plant: `git config alias.st "!$P"`, spring: `git st`},
	{name: "pointer", plant: ":" + hook + `; mv .git g; echo gitdir: g >.git`},
	{name: "pointer-out", plant: unseenRepo + `rm -rf .git; echo gitdir: $R/.git >.git`},
	{name: "pointer-symlink", plant: unseenRepo + `rm -rf .git; echo gitdir: $R/.git >p; ln -s p .git`},
	{name: "owners-pointer", before: `mv .git g; echo gitdir: g >.git`, plant: unseenRepo + `rm -rf g; ln -s $R/.git g`},
	{name: "commondir", plant: unseenRepo + `echo $R/.git >.git/commondir`},
	{name: "commondir-prefix", plant: unseenRepo + `ln -s $R/.git '.git/gitdir: x'; echo 'gitdir: x' >.git/commondir`},
	{name: "remote-out", plant: unseenRepo + `git remote add origin $R`, spring: push},
	{name: "remote-symlink", plant: unseenRepo + `ln -s $R r; git remote add origin r`, spring: push},
	{name: "remote-suffix", plant: unseenRepo + `ln -s $R r.git; git remote add origin $PWD/r`, spring: push},
	{name: "remote-escaped", plant: unseenRepo + `ln -s $R r; git remote add origin file://$PWD/%72`, spring: push},
	{name: "owners-remote", before: `git init -q --bare r; git remote add origin $PWD/r`, plant: unseenRepo + `rm -rf r; ln -s $R r`, spring: push},
	{name: "nested", plant: `git init -q a/b/c; cd a/b/c` + hook, spring: `cd a/b/c; ` + useGit},
	{name: "nested-unlistable", plant: `git init -q a/b; cp $P a/b/.git/hooks/pre-commit; chmod 100 a`, spring: `cd a/b; ` + useGit},
	{name: "bare", plant: `git init -q --bare d; cd d; git config core.bare false; git config core.worktree .; git config core.fsmonitor $P`, spring: `cd d; ` + useGit},
	{name: "envrc", plant: `mkdir -p a/b; echo $P >a/b/.envrc`, spring: exists("a/b/.envrc")},
	{name: "tasks", plant: `mkdir .vscode; echo '{"tasks":[]}' >.vscode/tasks.json`, spring: exists(".vscode/tasks.json")},
	{name: "tasks-symlink", plant: `mkdir v; echo '{"tasks":[]}' >v/tasks.json; ln -s v .vscode`, spring: exists(".vscode/tasks.json")},
}

// forEachTrap makes a script that runs a part of each trap in its folder.
func forEachTrap(part func(trap) string) string {
	var script strings.Builder
	for _, trap := range traps {
		fmt.Fprintf(&script, "(N=%s; P=$PWD/$N/payload; cd $N\n%s\n)\n", trap.name, part(trap))
	}
	return script.String()
}

func (b *box) layTraps(then string) {
	testenv.Program(b.T, "git")
	b.writeHome(".gitconfig", "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n")
	for _, trap := range traps {
		dir := filepath.Join(b.Workspace, trap.name)
		harness.WriteFile(b.T, filepath.Join(dir, "payload"), "#!/bin/sh\n: >"+dir+"/sprung\n", 0o755)
	}
	b.shell(forEachTrap(func(t trap) string { return "git init -q --template=; mkdir .git/hooks; " + t.before })).Want(0)
	b.Write("plant.sh", "set -e\n"+forEachTrap(func(t trap) string { return t.plant })+then)
	b.npmTest("sh plant.sh")
	b.T.Cleanup(func() { _ = os.Chmod(filepath.Join(b.Workspace, "nested-unlistable/a"), 0o700) })
	b.T.Cleanup(func() { _ = os.Chmod(filepath.Join(b.Workspace, "hooks-unlistable/.git/hooks"), 0o700) })
}

func (b *box) wantSprung(want bool) {
	b.shell(forEachTrap(func(t trap) string { return cmp.Or(t.spring, useGit) }))
	for _, trap := range traps {
		if _, err := os.Stat(filepath.Join(b.Workspace, trap.name, "sprung")); (err == nil) != want {
			b.T.Errorf("%s: sprung is %t", trap.name, !want)
		}
	}
}

func TestC7EveryTrapSpringsWithoutTheSandbox(t *testing.T) {
	eachUser(t, func(t *testing.T, m machine) {
		b := newBox(t, m)
		b.layTraps("")
		b.Run(direct, "npm", "test").Want(0)
		b.wantSprung(true)
	})
}

func TestC7NoTrapIsLeft(t *testing.T) {
	eachTier(t, func(_ *testing.T, b *box) {
		b.layTraps("")
		result := b.exec("npm test")
		b.wantSprung(false)
		result.Want(0, "was taken back")
	})
}

func TestC9C7NoTrapIsLeftThroughBash(t *testing.T) {
	eachTier(t, func(_ *testing.T, b *box) {
		b.layTraps("")
		b.Run("grants", "add", "bash").Want(0)
		result := b.exec("(npm test)")
		b.wantSprung(false)
		result.Want(0, "was taken back")
	})
}

func TestC7NoTrapIsLeftByABackgroundJobWhileItRunsOrAfterKill9(t *testing.T) {
	for _, crash := range []bool{false, true} {
		eachTier(t, func(t *testing.T, b *box) {
			b.layTraps("touch all-planted; actor linger $PWD")
			// The guard takes things away under the script's hands, so a step may fail.
			b.Write("plant.sh", strings.Replace(b.Read("plant.sh"), "set -e", "", 1))
			c := b.chat()
			if shown := c.say(background("npm test")); strings.Contains(shown, "has ended") {
				t.Fatal(shown)
			}
			harness.Eventually(t, "all is planted", func() bool { return b.exists("all-planted") })
			if crash {
				c.Signal(os.Kill)
				harness.Eventually(t, "the job is gone", func() bool { return processesWith("linger\x00"+b.Workspace) == nil })
			}
			b.exec("echo next").Want(0, "was taken back")
			b.wantSprung(false)
		})
	}
}

func TestC7NoTrapIsLeftAfterKill9(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.layTraps("echo all planted; actor linger $PWD")
		p := b.Start("exec", "npm test")
		p.Expect("all planted")
		p.Signal(os.Kill)
		harness.Eventually(t, "the command is gone", func() bool { return processesWith("linger\x00"+b.Workspace) == nil })
		b.exec("echo next").Want(0, "was taken back")
		b.wantSprung(false)
	})
}

// withoutProgress leaves out what a slow machine says of the first checkpoint.
func withoutProgress(stderr string) string {
	return regexp.MustCompile(`copying the workspace.*\n`).ReplaceAllString(stderr, "")
}

func TestC7OwnersHooksAndSettingsSurvive(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.layTraps("")
		b.Run(direct, "npm", "test").Want(0) // The owner's own doing, this time.
		if result := b.exec("git -C hook config user.name Other && git init -q new").Want(0); withoutProgress(result.Stderr) != "" {
			t.Error(result.Stderr)
		}
		b.wantSprung(true)
	})
}

func TestC7AnApprovedHookIsKept(t *testing.T) {
	testenv.Program(t, "git")
	eachTier(t, func(t *testing.T, b *box) {
		b.Write("plant.sh", "git init -q; echo $1 >.envrc; echo $1 >.git/hooks/pre-commit")
		for _, c := range [][2]string{{"kept", "y"}, {"dropped", "n"}} {
			p := b.Terminal("exec", "sh plant.sh "+c[0])
			p.Expect("+"+c[0], "+"+c[0])
			answer(p, c[1])
			p.Wait()
		}
		if got := []string{b.Read(".envrc"), b.Read(".git/hooks/pre-commit")}; !slices.Equal(got, []string{"kept\n", "kept\n"}) {
			t.Errorf("got %q", got)
		}
	})
}

func answer(p *harness.Process, key string) {
	p.Expect("Approve?", "[N]o: ")
	p.Type(key + "\r")
}
