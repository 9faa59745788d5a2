//go:build unix

package record

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// obedient runs the first line of each message as a command.
func obedient(t *testing.T) *mt.Server {
	return mt.StartScript(t, func(r mt.Request) mt.Reply {
		for line := range strings.Lines(r.Last().Text) {
			if command, found := strings.CutPrefix(line, "run "); found {
				return mt.Calls(shell(strings.TrimSpace(command)))
			}
		}
		return mt.Text("Done.")
	}, mt.Options{})
}

func TestR2ATurnThatWasKeptCanStillBeUndone(t *testing.T) {
	o := harness.NewOwner(t).Configure(anyProgram)
	o.Write("f", "0")
	o.Run("exec", "sh -c 'printf A >f'").Want(0)
	first := records(o)[0].Turn
	o.Run("exec", "sh -c 'printf B >f; mkdir d; touch d/x'").Want(0)
	o.Write("d/mine", "mine")
	o.Run("undo", first, "--keep").Want(0, "Nothing was taken back", "Kept as they are")
	o.Run("undo", "--list", "--json").Want(0, `"undone":false,"passed":true`)
	o.Run("undo").Want(0, "2 path(s) restored: d/x, f.")
	o.Run("undo").Want(0, first, "printf A")
	if o.Read("f")+o.Read("d/mine") != "0mine" {
		t.Errorf("f holds %q", o.Read("f"))
	}
}

func TestR2UndoInAChatKeepsToItAsksAndTellsTheModel(t *testing.T) {
	server := obedient(t)
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + anyProgram)
	chat := o.Terminal()
	chat.Expect("> ")
	chat.Type("run cp /dev/null here\r")
	chat.Expect("Done.", "> ")
	chat.Type("run touch here\r")
	chat.Expect("Done.", "> ")
	o.Run("agent", "-m", "run touch elsewhere").Want(0)
	exists := func(name string) bool { _, err := os.Stat(filepath.Join(o.Workspace, name)); return err == nil }
	for _, answer := range []string{"n", "y"} {
		chat.Type("/undo\r")
		chat.Expect("here\"", "It restores: here.", "[y/N]")
		chat.Type(answer + "\r")
		if chat.Expect("> "); exists("here") != (answer == "n") || !exists("elsewhere") {
			t.Fatalf("after %s: %s", answer, chat.Text())
		}
	}
	for _, told := range []bool{true, false} {
		chat.Type("hello\r")
		chat.Expect("Done.", "> ")
		requests := server.Requests()
		if last := requests[len(requests)-1].Last().Text; strings.Contains(last, "the owner undid your changes: here.") != told {
			t.Errorf("the model got %q", last)
		}
	}
	chat.Type("/undo\r")
	chat.Expect("from this conversation")
}

func TestR2HistoryFollowsItsFolder(t *testing.T) {
	o := harness.NewOwner(t).Configure(obedient(t).TOML(mt.OpenAI) + anyProgram)
	p, q := filepath.Join(o.Home, "p"), filepath.Join(o.Home, "q")
	harness.WriteFile(t, filepath.Join(p, "old"), "old", 0o644)
	d := o.Daemon("--workspace", p)
	d.Do("POST", "/webhook", `{"message":"run rm old"}`).Want(200)
	if err := os.Rename(p, q); err != nil {
		t.Fatal(err)
	}
	o.Run("undo", "--workspace", p).Want(1, "no turn")
	d.Do("POST", "/webhook", `{"message":"run touch new"}`).Want(200)
	o.Run("undo", "--workspace", q).Want(0, "restored: old.")
	o.Run("undo", "--workspace", p).Want(0, "restored: new.")
}

func TestR2TheStorageCapSaysWhatItDrops(t *testing.T) {
	o := harness.NewOwner(t).Configure(anyProgram + "[undo]\nmax_total_mb = 2\n")
	said := ""
	for range 6 {
		said += o.Run("exec", "sh -c 'head -c 600000 /dev/urandom >f'").Want(0).Stderr
	}
	harness.WantText(t, said, "oldest turns can no longer be undone", "undo.max_total_mb")
}

func TestStopWhileAWriteWaitsForTheCheckpointWritesNothing(t *testing.T) {
	server := mt.Start(t, mt.Calls(mt.Call("file_write", `{"path":"late","content":"x"}`)))
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + anyProgram)
	o.Run("exec", "touch first").Want(0)
	locks, _ := filepath.Glob(filepath.Join(o.State, "state/workspaces/*/checkpoints.lock"))
	lock := flock.New(locks[0])
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	p := o.Start("agent", "-m", "go")
	p.Expect("late")
	if status := p.Signal(os.Interrupt); status != 130 || o.Read("late") != "" {
		t.Errorf("it ended with %d: %s", status, p.Text())
	}
}

func TestC7HoldingIsAnnouncedOnEveryRoute(t *testing.T) {
	o := harness.NewOwner(t).Configure(obedient(t).TOML(mt.OpenAI) + anyProgram)
	o.Write("planted", "x")
	plant := func(route string) string {
		return fmt.Sprintf("sh -c 'seq 9000; mkdir %s; cp planted %[1]s/.envrc'", route)
	}
	d := o.Daemon()
	d.Do("POST", "/webhook", `{"message":"run `+plant("hook")+`"}`).Want(200, `"response":"Done.\n\n[baihu: the change to hook/.envrc`, `"notices"`)
	for route, stream := range map[string]string{"whole": "false", "streamed": "true"} {
		d.Do("POST", "/v1/chat/completions", `{"stream":`+stream+`,"messages":[{"role":"user","content":"run `+plant(route)+`"}]}`).Want(200, route+"/.envrc was taken back")
	}
	o.Run("cron", "add", "--at", "1s", "--command", plant("command"), "--to", "none").Want(0)
	o.Run("cron", "add", "--at", "2s", "--task", "run "+plant("task"), "--to", "none").Want(0)
	harness.Eventually(t, "both runs tell of it", func() bool {
		runs := o.Run("cron", "runs", "--json").Stdout
		return strings.Contains(runs, "command/.envrc was taken back") && strings.Contains(runs, "task/.envrc was taken back")
	})
}

func TestC7AChangeToInstructionsIsAskedAboutOnceSomebodyIsThere(t *testing.T) {
	server := obedient(t)
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + anyProgram)
	o.Write("AGENTS.md", "mine\n")
	o.Run("exec", "sh -c 'echo added >>AGENTS.md'").Want(0, "a command changed AGENTS.md")
	p := o.Terminal("agent", "-m", "hello")
	p.Expect("+added", "[N]o: ")
	p.Type("y\r")
	p.Wait()
	harness.WantText(t, server.Requests()[0].System, "mine\nadded")

	o.Run("exec", "rm AGENTS.md").Want(0, "a command changed AGENTS.md")
	o.Run("held", "discard", "AGENTS.md").Want(0)
	if o.Read("AGENTS.md") != "mine\nadded\n" {
		t.Errorf("it holds %q", o.Read("AGENTS.md"))
	}
}

func TestInstructionsThatAreNotUTF8AreReported(t *testing.T) {
	o := harness.NewOwner(t).Configure(obedient(t).TOML(mt.OpenAI))
	o.Write("AGENTS.md", "caf\xe9\n")
	o.Run("agent", "-m", "hello").Want(0, "AGENTS.md is not UTF-8")
}

func TestR1AFailedEditIsRecorded(t *testing.T) {
	server := mt.Start(t, mt.Calls(mt.Call("file_edit", `{"path":"a","old_text":"missing","new_text":"x"}`)), mt.Text("Done."))
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI))
	o.Write("a", "a")
	o.Run("agent", "-m", "go").Want(0)
	o.Run("audit", "--tool", "file_edit", "--json").Want(0, "old_text was not found")
}

func TestTheWorkspaceIsCopiedAheadOnlyOnceALastingProcessHasWorkedInIt(t *testing.T) {
	o := harness.NewOwner(t).Configure(obedient(t).TOML(mt.OpenAI) + anyProgram)
	o.Write("f", "0")
	isCopied := func() bool {
		stored, _ := filepath.Glob(filepath.Join(o.State, "state/workspaces/*/checkpoints.db"))
		return stored != nil
	}
	o.Run("agent", "-m", "run ls").Want(0)
	chat := o.Terminal()
	for _, message := range []string{"hello", "again", "run ls"} {
		if chat.Expect("> "); isCopied() {
			t.Fatalf("it was copied before %q", message)
		}
		chat.Type(message + "\r")
		chat.Expect("Done.")
	}
	harness.Eventually(t, "the copy", isCopied)
}
