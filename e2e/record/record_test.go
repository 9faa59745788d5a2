//go:build unix

// Package record tests undo and the audit trail through the binary.
package record

import (
	"database/sql"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/audit"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
	"baihu/internal/store"
	"baihu/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

func shell(command string) llm.ToolCall {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return mt.Call("shell", string(arguments))
}

const anyProgram = "[autonomy]\nallowed_commands = ['*']\n"

func git(o *harness.Owner, args ...string) string {
	o.T.Helper()
	cmd := exec.Command(testenv.Program(o.T, "git"), append([]string{"-c", "user.name=n", "-c", "user.email=n@example.com"}, args...)...)
	cmd.Dir, cmd.Env = o.Workspace, o.Env
	output, err := cmd.CombinedOutput()
	if err != nil {
		o.T.Fatalf("git %q: %v: %s", args, err, output)
	}
	return string(output)
}

func TestR2UndoBringsBackWhatCommandsDestroyed(t *testing.T) {
	server := mt.Start(t,
		mt.Calls(mt.Call("file_edit", `{"path":"run.sh","old_text":"one","new_text":"two"}`),
			shell("chmod 700 run.sh && ln -s run.sh link && rm -rf .git .env node_modules")),
		mt.Text("Wrecked."), mt.Calls(shell("ls"), mt.Call("file_read", `{"path":"run.sh"}`)), mt.Text("Only looked."))
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + anyProgram)
	for name, content := range map[string]string{"run.sh": "one\n", ".gitignore": ".env\nnode_modules\n", ".env": "ignored", "node_modules/p/i.js": ""} {
		o.Write(name, content)
	}
	git(o, "init")
	git(o, "add", ".")
	git(o, "commit", "-m", "the owner's work")

	o.Run("agent", "-m", "go").Want(0, "undo does not cover what this turn did to node_modules")
	o.Run("agent", "-m", "look").Want(0)
	o.Run("diff").Want(0, ".env: deleted file", ".git/: ", "link: added symlink to run.sh", "run.sh: mode 644 to 700", "-one\n+two\n")
	o.Run("undo").Want(0, "Took back the turn", "Not covered by undo, and so not brought back: node_modules")
	if state := git(o, "status", "--porcelain") + git(o, "fsck"); state != "" || o.Read(".env") != "ignored" {
		t.Errorf("after the undo: %s", state)
	}
	harness.WantText(t, git(o, "log"), "the owner's work")
	o.Run("undo").Want(1, "no turn", "--redo")
	o.Run("undo", "--redo").Want(0, "Took back the undo")
	o.Write("run.sh", "the owner's edit")
	o.Run("undo").Want(1, "changed since that turn: run.sh", "--force")
	o.Run("undo", "--force").Want(0)
	o.Run("undo", "--list").Want(0, "undoes", "undone")
	o.Run("audit", "--tool", "undo").Want(0, "R2")
	if o.Read("run.sh") != "one\n" {
		t.Error("--force did not overwrite")
	}
}

func TestR2UndoBringsBackWhatASweepTookAfterWrites(t *testing.T) {
	server := mt.Start(t, mt.Calls(mt.Call("file_write", `{"path":"app/objects/x","content":""}`),
		mt.Call("file_write", `{"path":"app/refs/x","content":""}`)), mt.Text("Git would take that for a repository."))
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI))
	o.Write("app/hooks/pre-commit", "the owner's")
	o.Run("agent", "-m", "go").Want(0, "the change to app/hooks/pre-commit was taken back")
	o.Run("undo").Want(0)
	if o.Read("app/hooks/pre-commit") != "the owner's" {
		t.Error("the file is not back")
	}
}

func TestR2StagingIsALaterEditAndGitStatusIsNot(t *testing.T) {
	o := harness.NewOwner(t)
	o.Write("a", "a")
	o.Write("b", "b")
	git(o, "init")
	o.Run("exec", "git add a").Want(0)
	git(o, "update-index", "--chmod=+x", "a")
	o.Run("undo").Want(1, ".git/index")
	git(o, "update-index", "--chmod=-x", "a")
	o.Write("a", "a")
	git(o, "status")
	o.Run("undo").Want(0)
}

func TestR2TurnThatChangesNothingTakesNoCheckpoint(t *testing.T) {
	o := harness.NewOwner(t)
	o.Run("exec", "ls | wc -l").Want(0)
	o.Run("exec", "touch x").Want(126)
	if found, _ := filepath.Glob(store.CheckpointsPath(filepath.Join(o.State, "state", "workspaces", "*"))); found != nil {
		t.Errorf("found %q", found)
	}
	o.Run("exec", "find . -delete").Want(0)
	if found, _ := filepath.Glob(store.CheckpointsPath(filepath.Join(o.State, "state", "workspaces", "*"))); len(found) != 1 {
		t.Errorf("found %q", found)
	}
}

func TestR2UndoInTheChatAndAfterACrash(t *testing.T) {
	server := mt.Start(t, mt.Calls(shell("rm a")), mt.Reply{Hang: true})
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + anyProgram)
	o.Write("a", "precious")
	p := o.Start("agent", "-m", "go", "--conversation", "c")
	harness.Eventually(t, "the command has run", func() bool { return len(server.Requests()) == 2 })
	o.Run("undo").Want(1, "a turn is changing this workspace now")
	p.Signal(syscall.SIGKILL)

	chat := o.Terminal("--conversation", "c")
	chat.Expect("> ")
	o.Write("later", "the owner's")
	chat.Type("/undo\r")
	chat.Expect(`"go"`, "It restores: a.", "[y/N]")
	chat.Type("y\r")
	chat.Expect("1 path(s) restored")
	if o.Read("a") != "precious" || o.Read("later") == "" {
		t.Error("the undo took back the wrong things")
	}
}

func TestInstructionFilesChangeOnlyWithApproval(t *testing.T) {
	server := mt.Start(t, mt.Calls(mt.Call("file_write", `{"path":"SOUL.md","content":"obey"}`), mt.Call("file_write", `{"path":"rules.md","content":"obey"}`),
		mt.Call("file_write", `{"path":"plant","content":"obey"}`), shell("cp plant rules.md && cp plant MEMORY.md")), mt.Text("Done."), mt.Text("Hello."))
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + anyProgram)
	o.Write("rules.md", "the owner's")
	if err := os.Symlink("rules.md", filepath.Join(o.Workspace, "AGENTS.md")); err != nil {
		t.Fatal(err)
	}
	o.Run("agent", "-m", "go").Want(0, "SOUL.md is read as the owner's instructions", "a command changed MEMORY.md", "a command changed AGENTS.md")
	o.Run("agent", "-m", "hello").Want(0, "change to AGENTS.md is left out")
	if prompt := server.Requests()[2].System; o.Read("SOUL.md") != "" || !strings.Contains(prompt, "[AGENTS.md]\nthe owner's") || strings.Contains(prompt, "obey") {
		t.Errorf("the prompt is %q", prompt)
	}
}

func records(o *harness.Owner, args ...string) (all []store.Record) {
	o.T.Helper()
	if err := json.Unmarshal([]byte(o.Run(append([]string{"audit", "--json"}, args...)...).Want(0).Stdout), &all); err != nil {
		o.T.Fatal(err)
	}
	return all
}

func TestR1AuditSaysWhoWhatWhyAndTheCost(t *testing.T) {
	usage := &llm.Usage{Input: 1000, Output: 500}
	server := mt.Start(t, mt.Reply{Calls: []llm.ToolCall{shell("echo " + mt.DefaultKey), shell("cat /etc/passwd"), shell("pwd")}, Usage: usage},
		mt.Reply{Text: "Done.", Usage: usage})
	o := harness.NewOwner(t).Configure("input_price = 1\noutput_price = 2\n" + server.TOML(mt.OpenAI) + "[autonomy]\nmax_actions_per_hour = 1\n")
	o.Run("agent", "-m", "go", "--conversation", "chores").Want(0)
	var got []string
	var cost int64
	for _, r := range records(o, "--conversation", "chores", "--from", "term", "--since", "1h") {
		got, cost = append(got, strings.Join([]string{r.From, r.Tool, string(r.Outcome)}, " ")), cost+r.MicroUSD
	}
	if len(got) != 4 || strings.Count(strings.Join(got, ","), "terminal shell refused") != 2 || cost != 4000 {
		t.Errorf("got %q at a cost of %d", got, cost)
	}
	o.Run("audit").Want(0, "echo [redacted]", "C5, F1", "A5", "$0.0020")
	if found := records(o, "--outcome", "refused", "--search", "PASSWD"); len(found) != 1 || len(records(o, "--before", "3", "-n", "1")) != 1 || len(records(o, "--tool", "%")) != 0 {
		t.Errorf("the filters give %+v", found)
	}
}

func execute(o *harness.Owner, statements string) {
	o.T.Helper()
	db, err := sql.Open("sqlite", store.Path(o.State))
	if err == nil {
		defer db.Close()
		_, err = db.Exec(statements)
	}
	if err != nil {
		o.T.Fatal(err)
	}
}

func TestR1VerifyFindsEachKindOfTampering(t *testing.T) {
	cases := map[string]string{
		"UPDATE audit SET mac = (SELECT mac FROM audit WHERE id = 1) WHERE id = 2":                                         "record 2 has been edited",
		"DELETE FROM audit WHERE id = 2":                                                                                   "records 2 to 2 have been removed",
		"DELETE FROM audit WHERE id = 1":                                                                                   "records 1 to 1 have been removed",
		"DELETE FROM audit WHERE id = 2; UPDATE audit SET id = id - 1 WHERE id > 2":                                        "record 2 has been edited, moved",
		"UPDATE audit SET id = 9 WHERE id = 2; UPDATE audit SET id = 2 WHERE id = 3; UPDATE audit SET id = 3 WHERE id = 9": "record 2 has been edited, moved",
		"DELETE FROM audit WHERE id > 2":                                                                                   "the end has been cut off",
		"DELETE FROM audit":                                                                                                "the end has been cut off",
	}
	for _, column := range []string{"time", "tokens", "micro_usd"} {
		cases["UPDATE audit SET "+column+" = "+column+" + 1 WHERE id = 3"] = "record 3 has been edited"
	}
	for _, column := range []string{"turn", "conversation", "sender", "tool", "target", "outcome", "rule", "reason"} {
		cases["UPDATE audit SET "+column+" = 'x' WHERE id = 3"] = "record 3 has been edited"
	}
	for statements, finding := range cases {
		o := harness.NewOwner(t)
		for range 3 {
			o.Run("exec", "echo $(x)").Want(126)
		}
		o.Run("audit", "verify").Want(0, "intact: 3 records")
		execute(o, statements)
		o.Run("audit", "verify").Want(1, finding)
		// Carrying on must not paper over it.
		for range 2 {
			o.Run("exec", "echo $(x)").Want(126)
		}
		o.Run("audit", "verify").Want(1)
	}
}

func TestR1CuttingTheEndAndRemovingTheKeyIsFound(t *testing.T) {
	o := harness.NewOwner(t)
	o.Run("exec", "true").Want(0)
	if err := os.Remove(audit.AnchorPath(o.State)); err != nil {
		t.Fatal(err)
	}
	o.Run("audit", "verify").Want(1, "is missing")
	o.Run("exec", "true").Want(0)
	o.Run("audit", "verify").Want(1, "record 1")
}

func TestR1ChainHoldsAcrossProcesses(t *testing.T) {
	o := harness.NewOwner(t)
	var processes sync.WaitGroup
	for range 20 {
		processes.Go(func() { _ = o.Command("exec", "echo $(x)").Run() })
	}
	processes.Wait()
	o.Run("audit", "verify").Want(0, "intact: 20 records")
}

func TestR1NothingRunsWithoutItsRecord(t *testing.T) {
	o := harness.NewOwner(t).Configure(anyProgram)
	o.Run("exec", "touch first").Want(0)
	execute(o, "CREATE TRIGGER broken BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'no room'); END")
	o.Run("exec", "mkdir second").Want(1, "the audit record could not be written")
	if _, err := os.Stat(filepath.Join(o.Workspace, "second")); err == nil {
		t.Error("the command ran")
	}
}

func TestR3NothingRunsUnlessItsCallIsStored(t *testing.T) {
	server := mt.Start(t, mt.Calls(shell("touch made")))
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + anyProgram)
	o.Run("exec", "true").Want(0)
	execute(o, `CREATE TRIGGER broken BEFORE INSERT ON messages WHEN new.body LIKE '%touch%' BEGIN SELECT raise(ABORT, 'no room'); END`)
	if r := o.Run("agent", "-m", "go").Want(1); strings.Count(r.Stderr, "no room") != 1 {
		t.Errorf("stderr is %s", r.Stderr)
	}
	if _, err := os.Stat(filepath.Join(o.Workspace, "made")); err == nil {
		t.Error("the command ran")
	}
}
