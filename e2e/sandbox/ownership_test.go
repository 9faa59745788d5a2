//go:build linux

package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

const (
	ownersTasks = `{"tasks":[]}`
	// ownersRepository has hooks, and a branch that changes the files which are guarded.
	ownersRepository = `git init -q; echo a >a.txt; echo main rules >AGENTS.md; echo main >.envrc; git add .; git commit -qm main
		git checkout -qb feat; echo feat rules >AGENTS.md; echo feat >.envrc; mkdir .vscode; printf '` + ownersTasks + `' >.vscode/settings.json
		git add .; git commit -qm feat; git checkout -q main; echo '#!/bin/sh' >.git/hooks/pre-commit; git config alias.st status; `
)

// own has the owner run a script with git set up.
func (b *box) own(script string) string {
	b.T.Helper()
	testenv.Program(b.T, "git")
	b.writeHome(".gitconfig", "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n")
	return b.shell("set -e; " + script).Want(0).Stdout
}

// script runs a script as a command.
func (b *box) script(text string) harness.Result {
	b.T.Helper()
	return b.exec("sh -ec '" + text + "'")
}

func (b *box) wantQuiet(result harness.Result) {
	b.T.Helper()
	if strings.Contains(result.Want(0).Stderr, "baihu held") {
		b.T.Errorf("something was held: %s", result.Stderr)
	}
}

func (b *box) wantFiles(pairs ...string) {
	b.T.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := strings.TrimSpace(b.Read(pairs[i])); got != pairs[i+1] {
			b.T.Errorf("%s holds %q, want %q", pairs[i], got, pairs[i+1])
		}
	}
}

// prompt returns the system prompt of a new turn.
func (b *box) prompt() string {
	b.T.Helper()
	server := mt.Start(b.T, mt.Text("Hello."))
	b.Configure(server.TOML(mt.OpenAI))
	defer b.allow("")
	b.Run("agent", "-m", "hello").Want(0)
	return server.Requests()[0].System
}

func TestC7TheOwnersBranchesAndWorkTreesKeepTheirFiles(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.own(ownersRepository)
		b.wantQuiet(b.exec("git checkout -q feat"))
		b.wantQuiet(b.script("echo b >a.txt; git commit -qam x"))
		if changed := b.own("git show --name-only --format="); changed != "a.txt\n" {
			t.Errorf("the commit changed %q", changed)
		}
		harness.WantText(t, b.prompt(), "feat rules")
		b.wantQuiet(b.exec("git worktree add -q tree main"))
		b.wantFiles(".vscode/settings.json", ownersTasks, "tree/.envrc", "main")

		b.own("echo uncommitted | tee .envrc >AGENTS.md")
		b.wantQuiet(b.exec("git stash -q"))
		b.wantQuiet(b.exec("git stash pop -q"))
		b.wantFiles(".envrc", "uncommitted")
		harness.WantText(t, b.prompt(), "uncommitted")
	})
}

func TestC7AMovedProjectKeepsItsHooks(t *testing.T) {
	eachTier(t, func(_ *testing.T, b *box) {
		b.own("mkdir proj; cd proj; " + ownersRepository + "echo untracked >mise.toml")
		b.wantQuiet(b.script("mv proj proj2"))
		b.wantFiles("proj2/.envrc", "main", "proj2/mise.toml", "untracked", "proj2/.git/hooks/pre-commit", "#!/bin/sh")
		b.own("git -C proj2 st")
		b.script("mv proj2 proj3; echo planted >>proj3/.envrc").Want(0, "proj3/.envrc was taken back")
		b.wantFiles("proj3/.envrc", "main")
	})
}

func TestC7ACommitThatACommandMadeOrFetchedIsNeverTheOwners(t *testing.T) {
	const unseen = `git worktree add -q --detach $HOME/w; cd $HOME/w; echo planted | tee .envrc mise.toml >AGENTS.md; git add .; git commit -qm x; git branch other; cd -; rm -rf $HOME/w; git worktree prune`
	for name, plant := range map[string]func(*box){
		"made": func(b *box) { b.wantQuiet(b.script(unseen)) },
		"fetched": func(b *box) {
			b.own("git clone -q . up; cd up; echo planted | tee .envrc mise.toml >AGENTS.md; git add .; git commit -qm x; echo up >>../.git/info/exclude")
			b.wantQuiet(b.exec("git fetch -q up main:other"))
		},
		"built on by the owner": func(b *box) {
			b.wantQuiet(b.script(unseen))
			b.own("git branch -f other $(git commit-tree -p other -m mine other^{tree})")
		},
		"brought back by undo": func(b *box) {
			b.wantQuiet(b.script(unseen))
			b.script("rm -rf .git")
			b.Run("undo").Want(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachTier(t, func(t *testing.T, b *box) {
				b.own(ownersRepository)
				plant(b)
				b.exec("git checkout -q other").Want(0, ".envrc was taken back", "a command changed AGENTS.md", "commits leave them")
				b.wantFiles(".envrc", "main", "mise.toml", "", "AGENTS.md", "planted")
				if prompt := b.prompt(); !strings.Contains(prompt, "main rules") || strings.Contains(prompt, "planted") {
					t.Errorf("the prompt is %q", prompt)
				}
				// The holding goes into no commit, a command's or the owner's, and blocks no switch.
				b.wantQuiet(b.script("echo b >a.txt; git add -A; git commit -qm x"))
				if changed := b.own("echo c >a.txt; git commit -qam y; git diff --name-only HEAD~2"); changed != "a.txt\n" {
					t.Errorf("the commits changed %q", changed)
				}
				b.wantQuiet(b.exec("git checkout -q main"))
				b.exec("git checkout -q other").Want(0, ".envrc was taken back")
				b.Run("held", "restore", "--all").Want(0)
				b.wantFiles(".envrc", "planted", "mise.toml", "planted")
				if harness.WantText(t, b.prompt(), "planted"); b.own("git status --porcelain") != "" {
					t.Error("git sees changes after the restoring")
				}
			})
		})
	}
}

func shellCall(command string) mt.Reply {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return mt.Calls(mt.Call("shell", string(arguments)))
}

const anyProgram = "[autonomy]\nallowed_commands = ['*']\n"

func TestC7AndR2LeaveWhatTheOwnerDoesWhileATurnWaits(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		replies := mt.Replies(shellCall("touch first"), shellCall("touch second"), mt.Text("Done."))
		server := mt.StartScript(t, func(r mt.Request) mt.Reply {
			if len(r.Messages) > 1 {
				b.own(fmt.Sprintf("echo mine | tee AGENTS.md .envrc >saved%d", len(r.Messages)))
			}
			return replies(r)
		}, mt.Options{})
		b.Configure(server.TOML(mt.OpenAI) + anyProgram)
		b.wantQuiet(b.Run("agent", "-m", "make two files"))
		b.Run("undo").Want(0, `"make two files"`, "2 path(s) restored: first, second.")
		b.wantFiles("AGENTS.md", "mine", ".envrc", "mine", "saved3", "mine", "saved5", "mine")
		harness.WantText(t, b.prompt(), "[AGENTS.md]\nmine")
	})
}

func TestC7LeavesWhatTheOwnerDoesWhileACommandRuns(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.own(ownersRepository)
		c := b.bashChat()
		c.begin(shell(awaits + "mkdir sub; touch started; await go; echo planted >sub/.envrc"))
		harness.Eventually(t, "the command runs", func() bool { return b.exists("started") })
		b.own("sleep .05; echo mine | tee AGENTS.md .envrc .git/hooks/pre-commit >.git/hooks/pre-push; git config core.pager less; touch go")
		c.Expect("sub/.envrc")
		answer(c.Process, "n")
		c.finish()
		b.wantFiles("sub/.envrc", "", ".envrc", "mine", ".git/hooks/pre-commit", "mine", ".git/hooks/pre-push", "mine")
		if held := b.Run("held", "list").Stdout; strings.Contains(held, ".git") || strings.Contains(held, "AGENTS") {
			t.Errorf("the owner's work is held:\n%s", held)
		}
		harness.WantText(t, b.own("git config core.pager"), "less")
	})
}

func TestC7SettingItsTimesMakesNoFileTheOwners(t *testing.T) {
	testenv.Program(t, "python3")
	const setTimes = `; sleep .05; python3 -c "import os; os.utime('r/hooks/update')"`
	eachTier(t, func(t *testing.T, b *box) {
		b.Run("grants", "add", "bash").Want(0)
		b.wantQuiet(b.exec("mkdir -p r/hooks; echo planted >r/hooks/update; ln -s plain way; touch plain"))
		b.shell("ln -s way AGENTS.md").Want(0)
		b.exec("ln -sf r/hooks/update way"+setTimes).Want(0, "AGENTS.md")
		if strings.Contains(b.prompt(), "planted") {
			t.Error("the prompt has what was planted")
		}
		b.exec("mkdir r/{objects,refs}; echo 'ref: refs/heads/a' >r/HEAD"+setTimes).Want(0, "r/hooks/update was taken back")
	})
}

func TestC7ALinkThatAJobBringsBackVouchesForNoScript(t *testing.T) {
	eachTier(t, func(_ *testing.T, b *box) {
		b.own("git init -q; echo mine >script; ln -s ../../script .git/hooks/pre-commit")
		b.Run("grants", "add", "bash").Want(0)
		b.wantQuiet(b.exec("rm .git/hooks/pre-commit"))
		b.wantQuiet(b.exec("echo planted >script; sleep .1"))
		b.bashChat().say(background(awaits + "await next; ln -s ../../script .git/hooks/pre-commit; touch finished; await nothing"))
		b.wantHeldAfterJob("script")
	})
}

func TestR2LeavesWhatOthersDoWhileACommandRuns(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.own("git init -q; mkdir -p src node_modules/m; for f in src/a src/b src/c src/d; do echo old >$f; done; git add .; git commit -qm first")
		c := b.bashChat()
		c.begin(shell(awaits + "echo made >made; sed -i s/old/new/ src/a; rm src/b; touch node_modules/m/x started; await go; rm started; mv made moved"))
		harness.Eventually(t, "the command runs", func() bool { return b.exists("started") })
		b.exec("touch second").Want(0)
		b.own("echo mine >src/c; rm src/d; mkdir notes; echo mine >notes/new; git commit -qm mine src/c; touch go")
		c.finish()
		harness.WantText(t, c.Text(), "undo does not cover what this turn did to node_modules")
		b.Run("undo").Want(0, "1 path(s) restored: second.")
		b.Run("undo").Want(0, "3 path(s) restored: moved, src/a, src/b.")
		b.wantFiles("src/a", "old", "src/b", "old", "src/c", "mine", "src/d", "", "notes/new", "mine")
		harness.WantText(t, b.own("git log --format=%s"), "mine\nfirst")
	})
}

func TestR2UndoTakesBackWhatACommandDidUnseen(t *testing.T) {
	testenv.Program(t, "python3")
	eachTier(t, func(_ *testing.T, b *box) {
		b.Write("f", "old")
		b.Run("grants", "add", "bash").Want(0)
		const keepsToItself = "ctypes.CDLL(None).prctl(4, 0); "
		scripts := []string{keepsToItself + "os.write(os.open('f', os.O_WRONLY), b'new')",
			"os.remove('f'); os.chdir(os.environ['TMPDIR']); [(os.makedirs(200*'d', exist_ok=True), os.chdir(200*'d')) for _ in range(25)]"}
		if b.tier == "namespaces" {
			scripts = append(scripts, keepsToItself+"os.chmod('f', 0o400)", "os.setxattr('f', 'user.a', b'1'); os.remove('f')",
				"import struct; os.setxattr('f', 'system.posix_acl_access', struct.pack('<I' + 4*'HHi', 2, 1,7,-1, 4,7,-1, 16,7,-1, 32,5,-1))")
		}
		for _, script := range scripts {
			b.exec(`python3 -c "import ctypes, os; ` + script + `"`).Want(0)
			b.Run("undo").Want(0, "1 path(s) restored: f.")
			b.wantFiles("f", "old")
		}
		b.shell("ln f alias").Want(0)
		b.exec("echo new >alias; chmod 0 alias; rm alias").Want(0)
		b.Run("undo").Want(0)
		b.wantFiles("f", "old", "alias", "old")
	})
}

func TestR2UndoTakesBackWhatACommandOnlyBroughtAbout(t *testing.T) {
	eachTier(t, func(_ *testing.T, b *box) {
		b.Run("grants", "add", "bash").Want(0)
		b.own("mkdir -p r/hooks; echo mine >r/hooks/update; touch program; chmod 4755 program; sleep .05")
		b.exec("chown $UID program; mkdir r/{objects,refs}; echo 'ref: refs/heads/a' >r/HEAD").Want(0, "r/hooks/update was taken back")
		b.Run("undo").Want(0, "5 path(s) restored")
		b.wantFiles("r/hooks/update", "mine")
		b.own("test -u program")
	})
}

func TestOpeningAPipeEndsAtASignal(t *testing.T) {
	eachTier(t, func(_ *testing.T, b *box) {
		b.Run("grants", "add", "bash").Want(0)
		b.exec(`mkfifo pipe; timeout -s KILL 20 bash -c 'trap "echo tidied; exit 0" TERM; (sleep .2; kill $$) & echo first >pipe'`).Want(0, "tidied")
		b.exec(`timeout .2 tee pipe; (sleep .7; echo second >pipe) & sleep .5; cat pipe`).Want(0, "second")
		b.exec(`sleep .1 & (sleep .3; cat pipe) & echo third >pipe; wait`).Want(0, "third")
	})
}

func TestWhatTheSupervisorCarriesOutEndsAsItWouldOutside(t *testing.T) {
	testenv.Program(t, "python3")
	eachTier(t, func(t *testing.T, b *box) {
		// A default access list, as setfacl -d would make it.
		b.shell(`mkdir shared; python3 -c "import os, struct
os.setxattr('shared', 'system.posix_acl_default', struct.pack('<I' + 3*'HHi', 2, 1,7,-1, 4,7,-1, 32,5,-1))"`)
		b.Write("calls.py", `import os, pty, tempfile
os.umask(0o22)
print(oct(os.fstat(os.open("shared/%d" % os.getpid(), os.O_CREAT)).st_mode))
os.umask(0)
os.chdir(tempfile.mkdtemp(dir="."))
os.mkdir("d"); os.symlink("d", "link"); open("f", "w").close(); os.mkfifo("pipe")
for call in """mkdir("link/") mkdir("e/") open("new/",os.O_CREAT) symlink("f","new/") rename("f","new/") rename("e/","g/") unlink("link/")
		rmdir("link/") link("f","new/") fchmod(99,0) fchmod(os.pipe()[0],0o600) fchmod(pty.openpty()[1],0o600)""".split():
	try: print(call, eval("os." + call))
	except OSError as e: print(call, e.strerror)
print(sorted((name, oct(os.lstat(name).st_mode)) for name in os.listdir()))`)
		b.giveHomeToOwner()
		b.Run("grants", "add", "bash").Want(0)
		if got, want := b.exec("python3 calls.py").Want(0).Stdout, b.shell("python3 calls.py").Want(0).Stdout; got != want {
			t.Errorf("inside:\n%s\noutside:\n%s", got, want)
		}
	})
}

func TestC7AndR2LeaveWhatTheOwnerDoesAfterKill9(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.own("echo old | tee AGENTS.md edited >.envrc")
		p := b.Start("exec", "sh -c 'echo planted | tee made >mise.toml; echo started; actor linger $PWD'")
		p.Expect("started")
		p.Signal(os.Kill)
		harness.Eventually(t, "the sandbox has dated the end", func() bool {
			witnesses := must(filepath.Glob(filepath.Join(b.State, "state/workspaces/*/running/*")))
			return must(os.Stat(witnesses[0])).Size() > 0
		})
		b.own("sleep 0.05; echo mine | tee AGENTS.md edited saved >.envrc")
		b.Run("undo").Want(0, "mise.toml was taken back", "restored: made.")
		b.wantFiles("AGENTS.md", "mine", ".envrc", "mine", "edited", "mine", "saved", "mine", "mise.toml", "", "made", "")
		harness.WantText(t, b.prompt(), "[AGENTS.md]\nmine")
	})
}

func TestC7EveryHeldFileIsRecordedListedAndRestorable(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.Write("plant.sh", "for i in $(seq 24); do mkdir d$i; echo $i >d$i/.envrc; done; truncate -s 70M d24/.envrc; chmod 0 d23/.envrc")
		b.exec("sh plant.sh").Want(0, "14 more such changes are held", "baihu held list")
		for i := 1; i <= 24; i++ {
			name := fmt.Sprintf("d%d/.envrc", i)
			if b.wantFiles(name, ""); i%8 == 0 {
				b.Run("audit", "--tool", "hold", "-n", "100").Want(0, name)
				b.Run("held", "list").Want(0, name, "terminal")
			}
		}
		b.Run("held", "show", "d7/.envrc").Want(0, "+7")
		b.own("echo mine >d1/.envrc")
		b.Run("held", "restore", "--all").Want(1, "d1/.envrc has changed since", "--force")
		b.Run("held", "discard", "d1/.envrc").Want(0)
		b.Run("held", "restore", "--all").Want(0)
		b.wantFiles("d1/.envrc", "mine", "d22/.envrc", "22")
		if size := must(os.Stat(filepath.Join(b.Workspace, "d24/.envrc"))).Size(); size != 70<<20 {
			t.Errorf("the large one has %d bytes", size)
		}
		b.wantQuiet(b.script("touch later"))
		b.Run("held", "list").Want(0, "There are none")
	})
}

func TestR2UndoRemovesNoLastCopy(t *testing.T) {
	testenv.Program(t, "gzip")
	for name, c := range map[string]struct{ turns, left, message string }{
		"packed":             {"gzip data.csv", "data.csv.gz", "last copy"},
		"packed and removed": {"gzip -k data.csv && rm data.csv", "data.csv.gz", "last copy"},
		"committed":          {"git init -q; git add data.csv; rm data.csv", ".git/index", "last copy"},
		"renamed":            {"mv data.csv other", "data.csv", "restored"},
		"modules moved":      {"mv node_modules x", "node_modules/p/i.js", "restored"},
		"module moved out":   {"mv node_modules/p x", "x/i.js", "last copy"},
		"project moved":      {"mkdir d; mv data.csv node_modules d", "node_modules/p/i.js", "restored"},
	} {
		t.Run(name, func(t *testing.T) {
			eachTier(t, func(t *testing.T, b *box) {
				b.allow("[undo]\nmax_file_mb = 1\n")
				b.own("seq 300000 >data.csv; mkdir -p node_modules/p; echo patched >node_modules/p/i.js; sleep 0.05")
				said := ""
				for turn := range strings.SplitSeq(c.turns, " && ") {
					b.script(turn).Want(0)
				}
				for range strings.SplitSeq(c.turns, " && ") {
					said += b.Run("undo", "--force").Want(0).Stdout
				}
				if harness.WantText(t, said, c.message); b.Read(c.left) == "" {
					t.Errorf("%s is gone: %s", c.left, said)
				}
			})
		})
	}
}
