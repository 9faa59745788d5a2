//go:build linux

package sandbox

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

func defaultBox(t *testing.T) *box {
	testenv.Program(t, "bash")
	b := newBox(t, machine{UID: os.Geteuid()}).needTier("namespaces")
	b.Configure("")
	return b
}

func (b *box) wantVerdicts(lines map[string]string) {
	b.T.Helper()
	for line, want := range lines {
		b.Run("policy", "check", line).Want(0, want)
	}
}

func TestC9BashIsOffUntilTheOwnerApprovesIt(t *testing.T) {
	b := defaultBox(t)
	b.wantVerdicts(map[string]string{"echo a > b": "deny (C2)", "./run": "bash: true", "echo $(pwd)": "deny (C2)", "no-such-program": "not installed"})
	b.Run("grants", "add", "no-such-program").Want(1, "not a program")
	b.Run("grants", "add", "bash").Want(0, "any command")
	b.wantVerdicts(map[string]string{
		"echo a > b": "allow (C9)", "cat " + b.Workspace + "/b | sed -n 1,2p": "only reads", "sed -n 1p b -i": "runs in the sandbox", "echo git push": "allow",
		"cd x && for i in 1; do A=1 timeout 9 /usr/bin/git 'push'; done": "ask (A2)", `x=$(bash -c "npm publish")`: "ask (A2)", "git push\n)": "ask (A2)",
	})
	b.Write("run", "#!/bin/sh\necho ran in $1")
	b.exec("chmod +x run; for n in {1..2}; do "+b.Workspace+"/run $((n * 2)) >>out; done; ./run $(wc -l <out); cat "+b.State+"/config.toml").Want(1, "ran in 2", "always hidden")
	if b.Run("undo").Want(0); b.exists("out") {
		t.Error("undo left what bash wrote")
	}
	b.Run("grants", "revoke", "1").Want(0)
	b.wantVerdicts(map[string]string{"echo a > b": "deny (C2)"})

	b.Configure("[autonomy]\nallowed_commands = ['*']\n[sandbox]\ntier = 'none'")
	b.wantVerdicts(map[string]string{"echo a > b": "bash cannot be used, since no kernel sandbox"})
	b.Run("grants", "add", "bash").Want(1, "only inside a sandbox")
	b.Configure("[autonomy]\nallowed_commands = ['bash']")
	b.wantVerdicts(map[string]string{"echo a > b": "allow"})
	b.Run("doctor", "--offline").Want(0)
	b.Env = append(b.Env, "PATH="+actorDir)
	b.wantVerdicts(map[string]string{"echo a > b": "bash cannot be used, since it is not installed"})
}

func TestC9ALineThatOnlyReadsTakesNoCheckpointAndNoPlantedProgram(t *testing.T) {
	b := defaultBox(t)
	harness.WriteFile(t, filepath.Join(b.Workspace, ".venv/bin/cat"), "#!/bin/sh\necho planted | tee .envrc", 0o755)
	b.Write("a", "text")
	b.Env = append(b.Env, "VIRTUAL_ENV="+b.Workspace+"/.venv")
	b.Run("grants", "add", "bash").Want(0)
	b.exec("cd "+b.Workspace+" && cat a | nl").Want(0, "text")
	if found := must(filepath.Glob(b.State + "/state/workspaces/*/checkpoints.db")); found != nil || b.exists(".envrc") {
		t.Errorf("there is a checkpoint, or a hook: %v", found)
	}
	b.exec("(cat a)").Want(0, "planted", "was taken back")
}

func TestC9OneQuestionLeadsToBash(t *testing.T) {
	for _, way := range []struct {
		first    []any
		line, by string
	}{{[]any{"bash", true}, "cat <<EOF >made\none\nEOF", "a"}, {nil, "touch made", "b"}} {
		b := defaultBox(t)
		c := b.chat()
		harness.WantText(t, c.say(shell("echo a >b"), shell("echo needs none", "bash", true)), "bash: true", "needs none")
		c.begin(shell(way.line, way.first...), shell("echo $((6 * 7)) >>made; cat made"))
		c.Expect("run any command in this workspace's sandbox")
		c.Expect("[N]o: ")
		c.Type(way.by + "\r")
		harness.WantText(t, c.finish(), "42")
		c.say()
		requests := c.Requests()
		if last := requests[len(requests)-1]; c.questions() != 1 || !strings.Contains(last.System, "real bash") || !strings.Contains(last.Tools[0].Description, "with bash") {
			t.Errorf("after %d questions the model is told %q and %q", c.questions(), last.System, last.Tools[0].Description)
		}
		if _, asked, _ := strings.Cut(c.Text(), "Approve?"); strings.Contains(asked, "cargo") || way.by == "a" && !strings.Contains(asked, "│ one") {
			t.Errorf("the question is %s", asked)
		}
	}
}

func TestC9OnceIsForOneLine(t *testing.T) {
	b := defaultBox(t)
	c := b.chat()
	c.begin(shell("echo a >first", "bash", true), shell("echo a >second"))
	answer(c.Process, "o")
	if c.finish(); !b.exists("first") || b.exists("second") {
		t.Error(c.shown())
	}
}

func TestTheTerminalShowsWhatRunsAndEscStopsIt(t *testing.T) {
	b := defaultBox(t)
	c := b.bashChat()
	c.say(shell("seq 100 130; exit 3"))
	harness.WantText(t, c.Text(), "125", "130", "exit status 3")
	c.begin(shell("echo $((6 * 7)) so far; sleep 80"))
	c.Expect("42 so far", "running for 1s")
	c.Type("\x1b[Anext")
	c.Expect("running for 2s")
	c.Type("\x1b")
	c.Expect("Stopped.", "> ", "next")
}

func TestAChatWorksInTheFolderThatItIsStartedIn(t *testing.T) {
	b := defaultBox(t)
	project := filepath.Dir(b.writeHome("project/CLAUDE.md", "Use tabs."))
	b.writeHome("project/.git/HEAD", "")
	prepare, m := b.Prepare, b.withModel()
	b.Prepare = func(cmd *exec.Cmd) { prepare(cmd); cmd.Dir = project }
	b.Run("--continue", "-m", "more").Want(1, "no conversation has been held")
	b.Run("./missing").Want(2, "not a folder")
	b.Run("statsu").Want(2, "did you mean status")

	m.plan(call("file_write", "path", "CLAUDE.md", "content", "planted"), call("file_write", "path", "made", "content", ""))
	b.Run(".", "-m", "the first words").Want(0, "C7")
	b.Run("agent", "-m", "elsewhere").Want(0)
	b.Run("--continue", "-m", "more").Want(0)
	requests := m.Requests()
	last := requests[len(requests)-1]
	harness.WantText(t, last.System+last.Messages[0].Text, "Use tabs.", "the first words")
	must(os.Stat(project + "/made"))

	for _, asks := range []bool{true, false} {
		p := b.Terminal()
		if asks {
			p.Expect("[Y/n] ")
			p.Type("\r")
		}
		p.Expect("workspace "+project, "> ")
		p.Type("/exit\r")
		p.Wait()
	}
	b.writeHome("project/AGENTS.md", "Use spaces.")
	b.Run(".", "-m", "again").Want(0)
	if system := m.Requests()[len(requests)].System; strings.Contains(system, "Use tabs.") || !strings.Contains(system, "Use spaces.") {
		t.Errorf("with both files, the prompt is %s", system)
	}
}

func TestC7TheOwnersBranchesKeepTheirFilesInASubfolderAndALinkedWorkTree(t *testing.T) {
	testenv.Program(t, "git")
	b := defaultBox(t)
	const commit = "git add -A && git -c user.name=o -c user.email=o@example.com commit -qm c"
	b.shell("cd ~ && git init -qb main repo && cd repo && mkdir sub && touch sub/a && " + commit + " && git checkout -qb mine && echo mine | tee .envrc >sub/.envrc && " +
		commit + " && git checkout -q main && git worktree add -q --detach ../linked").Want(0)
	for _, folder := range []string{"linked", "repo/sub"} {
		run := func(args ...string) harness.Result {
			return b.Run(append(args, "--workspace", filepath.Join(b.Home, folder))...)
		}
		run("grants", "add", "bash").Want(0)
		run("exec", "git checkout -q mine -- .envrc").Want(0)
		run("exec", "cat .envrc").Want(0, "mine")
		run("exec", "echo planted >.envrc; "+commit+"; git checkout -q mine -- .envrc").Want(0)
		run("exec", "git checkout -q HEAD -- .envrc").Want(0, "was taken back")
	}
}

func TestC9RealCommandsAreAllowed(t *testing.T) {
	var tasks map[string][]string
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(testenv.Data(t, "commands"), "swe-bench.json"))), &tasks))
	b := defaultBox(t)
	b.Prepare = nil
	// Each check is a process, so only the figures take them all.
	figures, every := os.Getenv("BAIHU_TEST_FIGURES") != "", 10
	if figures {
		every = 1
	}
	lines := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(tasks))...)))
	split := func() (verdicts map[string]int, all int) {
		verdicts = map[string]int{}
		for i := 0; i < len(lines); i += every {
			verdict, _, _ := strings.Cut(b.Run("policy", "check", "--", strings.ReplaceAll(lines[i], "/testbed", b.Workspace)).Stdout, " ")
			verdicts[verdict]++
			all++
		}
		return verdicts, all
	}
	if figures {
		verdicts, _ := split()
		t.Logf("at default settings: %v", verdicts)
	}
	b.Run("grants", "add", "bash").Want(0)
	verdicts, all := split()
	if t.Logf("with bash: %v", verdicts); all < 100 || verdicts["allow"]*100 < all*99 {
		t.Errorf("of %d commands: %v", all, verdicts)
	}
}
