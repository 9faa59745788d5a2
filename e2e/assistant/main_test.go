//go:build unix

// Package assistant tests memory and schedules through the binary.
package assistant

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// obedient makes the calls that a message holds, a line "!TOOL ARGUMENTS" each, and answers with their results.
func obedient(r mt.Request) mt.Reply {
	var reply mt.Reply
	for i := len(r.Messages) - 1; r.Messages[i].Role == llm.Tool; i-- {
		reply.Text = r.Messages[i].Text + "\n" + reply.Text
	}
	if reply.Text != "" {
		return reply
	}
	for line := range strings.Lines(r.Last().Text) {
		if tool, arguments, _ := strings.Cut(line, " "); strings.HasPrefix(tool, "!") {
			reply.Calls = append(reply.Calls, mt.Call(tool[1:], strings.TrimSpace(arguments)))
		}
	}
	if reply.Calls == nil {
		reply.Text = "Noted."
	}
	return reply
}

func setUp(t *testing.T, settings string, script mt.Script) (*harness.Owner, *mt.Server) {
	t.Parallel()
	server := mt.StartScript(t, script, mt.Options{})
	return harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + settings), server
}

func ask(o *harness.Owner, lines ...string) harness.Result {
	o.T.Helper()
	return o.Run("agent", "-m", strings.Join(lines, "\n")).Want(0)
}

func lastRequest(server *mt.Server) mt.Request {
	requests := server.Requests()
	return requests[len(requests)-1]
}

func wantNone(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) {
			t.Fatalf("%q is in:\n%.4000q", text, got)
		}
	}
}

func listed[T any](o *harness.Owner, args ...string) (items []T) {
	o.T.Helper()
	if err := json.Unmarshal([]byte(o.Run(append(args, "--json")...).Want(0).Stdout), &items); err != nil {
		o.T.Fatal(err)
	}
	return items
}

// follow runs the commands of a recipe in the manual, and returns what they print. Each pair of changes
// replaces an argument, so that a test need not wait for the morning.
func follow(o *harness.Owner, page, heading string, changes ...string) (printed string) {
	o.T.Helper()
	manual, err := os.ReadFile("../../docs/" + page)
	_, recipe, found := strings.Cut(string(manual), "## "+heading+"\n")
	if !found {
		o.T.Fatalf("%s has no recipe %q: %v", page, heading, err)
	}
	_, recipe, _ = strings.Cut(recipe, "```sh\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	for line := range strings.Lines(strings.NewReplacer(changes...).Replace(recipe)) {
		args, err := shell.Fields(line, nil)
		if err != nil || args[0] != "baihu" {
			o.T.Fatalf("cannot follow %q: %v", line, err)
		}
		result := o.Run(args[1:]...).Want(0)
		printed += result.Stdout + result.Stderr
	}
	return printed
}
