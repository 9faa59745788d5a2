//go:build unix

package core

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func TestParallelCallsKeepTheirOrderAndThePrefixIsStable(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		o, server := setUp(t, protocol, "", mt.Calls(
			shell("echo one"), call("nothing"), call("file_read"), shell("echo four"),
			call("file_write", "path", "a", "content", "written"), shell("cat a"), call("file_read", "path", "a"),
		), mt.Text("Done."), mt.Text("Again."))
		o.Run("agent", "--conversation", "c", "-m", "go").Want(0, "Done.")
		o.Run("agent", "--conversation", "c", "-m", "more").Want(0, "Again.")
		wantResults(t, server, "one", "there is no tool", `"path" is missing`, "four", "wrote 7", "written", "written")
		last := lastRequest(server)
		for _, r := range server.Requests() {
			if r.System != last.System || !reflect.DeepEqual(r.Tools, last.Tools) || !reflect.DeepEqual(r.Messages, last.Messages[:len(r.Messages)]) {
				t.Errorf("a request is not the start of the last:\n%s\n%s", r.Body, last.Body)
			}
		}
		if first := server.Requests()[0].Body; len(first) > 7000 {
			t.Errorf("the first request has %d bytes", len(first))
		} else if protocol == mt.Anthropic {
			harness.WantText(t, string(first), "cache_control")
		}
	})
}

func TestObservingCallsRunSideBySide(t *testing.T) {
	o, server := setUp(t, mt.OpenAI, "", mt.Calls(shell("cat first"), shell("cat second")), mt.Text("Done."))
	for _, name := range []string{"/first", "/second"} {
		if err := syscall.Mkfifo(o.Workspace+name, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p := o.Start("agent", "-m", "go")
	for _, name := range []string{"/second", "/first"} {
		harness.Eventually(t, name+" is being read", func() bool {
			fd, err := syscall.Open(o.Workspace+name, syscall.O_WRONLY|syscall.O_NONBLOCK, 0)
			return err == nil && syscall.Close(fd) == nil
		})
	}
	p.Wait()
	wantResults(t, server, "no output", "no output")
}

func TestThinkingGoesBackOnlyToItsProvider(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		o, server := setUp(t, protocol, "", mt.Reply{Thinking: "private thought", Calls: []llm.ToolCall{call("file_list")}}, mt.Text("Done."), mt.Text("Again."))
		o.Run("agent", "--conversation", "c", "-m", "go").Want(0)
		o.Run("agent", "--conversation", "c", "-m", "more").Want(0)
		harness.WantText(t, string(lastRequest(server).Body), "private thought")
		for _, next := range mt.Protocols() {
			other := mt.Start(t, mt.Text("Other."))
			o.Configure(other.TOML(next)).Run("agent", "--conversation", "c", "-m", "more").Want(0, "Other.")
			wantNone(t, string(lastRequest(other).Body), "private thought")
		}
	})
}

func TestKilledTurnKeepsItsPairsAndRunsNothingTwice(t *testing.T) {
	testenv.Program(t, "git")
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		o, server := setUp(t, protocol, "", mt.Calls(shell("echo before"), shell(waiting), call("file_write", "path", "late", "content", "x")), mt.Text("Back."))
		p := o.Start("agent", "--conversation", "c", "-m", "go")
		harness.Eventually(t, "the command runs", func() bool { return o.Read(".git/HEAD") != "" })
		o.Run("agent", "--conversation", "c", "-m", "meanwhile").Want(1, "in use")
		p.Signal(syscall.SIGKILL)
		o.Run("agent", "--conversation", "c", "-m", "more").Want(0, "Back.", "not run again")
		wantResults(t, server, "before", "may or may not", "may or may not")
		wantNone(t, o.Read("late"), "x")
	})
}

func TestCompactionKeepsALongTaskInASmallWindow(t *testing.T) {
	// With 0, baihu thinks the model larger than it is, and learns better from its refusal.
	for _, configured := range []int{4096, 0} {
		eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
			var steps, summaries atomic.Int64
			server := mt.StartScript(t, func(r mt.Request) mt.Reply {
				if len(r.Tools) == 0 {
					return mt.Text(fmt.Sprint("summary ", summaries.Add(1)))
				}
				if steps.Add(1) > 20 {
					return mt.Text("Done.")
				}
				return mt.Calls(call("file_read", "path", "a"), call("file_list"))
			}, mt.Options{ContextWindow: 4096})
			o := harness.NewOwner(t).Configure(fmt.Sprintf("context_window = %d\n", configured) + server.TOML(protocol))
			o.Write("a", strings.Repeat("some words\n", 150))
			o.Run("agent", "--conversation", "c", "-m", "the very task").Want(0, "summarising", "Done.")
			harness.WantText(t, lastRequest(server).Messages[0].Text, fmt.Sprint("summary ", summaries.Load()), "the very task")
			o.Run("agent", "--conversation", "c", "-m", "more").Want(0, "Done.")
			harness.WantText(t, lastRequest(server).Messages[0].Text, fmt.Sprint("summary ", summaries.Load()))
			for _, r := range server.Requests() {
				if wantNone(t, string(r.Body), "No result was recorded"); r.Rejected != "" && configured > 0 {
					t.Errorf("a request was rejected: %s", r.Rejected)
				}
			}
			o.Pipe(strings.Repeat("word ", 6000), "agent", "--conversation", "c").Want(1, "context_window")
			o.Run("agent", "--conversation", "c", "-m", "more").Want(0, "Done.")
		})
	}
}

func TestManyLongResultsAreNotSummarisedUnseen(t *testing.T) {
	reads := slices.Repeat([]llm.ToolCall{call("file_read", "path", "a")}, 10)
	o, server := setUp(t, mt.Ollama, "", mt.Calls(reads...), mt.Text("Done."))
	o.Write("a", strings.Repeat("some words\n", 5000))
	o.Run("agent", "-m", "go").Want(0, "Done.")
	wantResults(t, server, slices.Repeat([]string{"continue with offset"}, len(reads))...)
}

func TestA6RepeatingAFailingCallEndsTheTurn(t *testing.T) {
	o, server := setUpScript(t, mt.OpenAI, "", func(mt.Request) mt.Reply { return mt.Calls(call("file_read", "path", "missing")) })
	o.Run("agent", "-m", "go").Want(1, "repeated one failing file_read call", "no such file")
	wantRequests(t, server, 3)
}

func TestTryingAgainDifferentlyIsNoLoop(t *testing.T) {
	var replies []mt.Reply
	for _, indent := range []string{" ", "  ", "    "} {
		replies = append(replies, mt.Calls(call("file_edit", "path", "a", "old_text", indent+"x", "new_text", "y")))
	}
	for _, content := range []string{"1", "2", "3"} {
		replies = append(replies, mt.Calls(call("file_write", "path", "a", "content", content), shell("grep 4 a")))
	}
	o, _ := setUp(t, mt.OpenAI, "", append(replies, mt.Text("Done."))...)
	o.Run("agent", "-m", "go").Want(0, "Done.")
}

func TestA6StepLimitEndsTheTurn(t *testing.T) {
	o, server := setUp(t, mt.OpenAI, "[agent]\nmax_steps = 2", mt.Calls(call("file_list")), mt.Calls(call("file_list")), mt.Text("Done."))
	o.Run("agent", "--conversation", "c", "-m", "go").Want(1, "limit of 2 steps")
	wantRequests(t, server, 2)
	o.Run("agent", "--conversation", "c", "-m", "continue").Want(0, "Done.")
}

func TestA6DailyCapStopsModelCalls(t *testing.T) {
	for limit, usage := range map[string]llm.Usage{
		"max_cost_per_day_cents = 2": {Input: 1, Output: 1, MicroUSD: 10_000, Priced: true}, "max_tokens_per_day = 200": {Input: 60, Output: 40},
	} {
		o, server := setUpScript(t, mt.OpenAI, "[autonomy]\n"+limit, func(mt.Request) mt.Reply {
			return mt.Reply{Calls: []llm.ToolCall{call("file_list")}, Usage: &usage}
		})
		o.Run("agent", "-m", "go").Want(1, "(A6)", limit)
		o.Run("agent", "-m", "another conversation").Want(1, limit)
		wantRequests(t, server, 2)
	}
}
