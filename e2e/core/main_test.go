//go:build unix

// Package core tests the terminal agent and its guards through the binary.
package core

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// call takes the names and values of its arguments in turn.
func call(tool string, pairs ...string) llm.ToolCall {
	fields := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i]] = pairs[i+1]
	}
	arguments, _ := json.Marshal(fields)
	return mt.Call(tool, string(arguments))
}

func shell(command string) llm.ToolCall { return call("shell", "command", command) }

// setUp returns an owner whose model gives these replies. settings end the configuration.
func setUp(t *testing.T, protocol mt.Protocol, settings string, replies ...mt.Reply) (*harness.Owner, *mt.Server) {
	return setUpScript(t, protocol, settings, mt.Replies(replies...))
}

func setUpScript(t *testing.T, protocol mt.Protocol, settings string, script mt.Script) (*harness.Owner, *mt.Server) {
	server := mt.StartScript(t, script, mt.Options{})
	t.Cleanup(func() {
		for _, request := range server.Requests() {
			if request.Rejected != "" {
				t.Errorf("a request was invalid: %s", request.Rejected)
			}
		}
	})
	return harness.NewOwner(t).Configure(server.TOML(protocol) + settings), server
}

func eachProtocol(t *testing.T, test func(*testing.T, mt.Protocol)) {
	for _, protocol := range mt.Protocols() {
		t.Run(string(protocol), func(t *testing.T) { t.Parallel(); test(t, protocol) })
	}
}

func lastRequest(server *mt.Server) mt.Request {
	requests := server.Requests()
	return requests[len(requests)-1]
}

// results returns the tool results that the model was last shown.
func results(server *mt.Server) (texts []string) {
	for _, message := range lastRequest(server).Messages {
		if message.Role == llm.Tool {
			texts = append(texts, message.Text)
		}
	}
	return texts
}

// wantResults wants one result for each text, which contains it.
func wantResults(t *testing.T, server *mt.Server, texts ...string) {
	t.Helper()
	got := results(server)
	if len(got) != len(texts) {
		t.Fatalf("the results are %q, want %q", got, texts)
	}
	for i, text := range texts {
		harness.WantText(t, got[i], text)
	}
}

func wantRequests(t *testing.T, server *mt.Server, count int) {
	t.Helper()
	if got := len(server.Requests()); got != count {
		t.Fatalf("the model was asked %d times, want %d", got, count)
	}
}

func wantNone(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) {
			t.Fatalf("%q is in:\n%.4000q", text, got)
		}
	}
}

// stored returns every file of baihu's own, end to end.
func stored(o *harness.Owner) string {
	var all strings.Builder
	_ = filepath.WalkDir(o.State, func(path string, entry fs.DirEntry, _ error) error {
		if path == o.Workspace {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			all.Write(content)
		}
		return nil
	})
	return all.String()
}

// prompt is the start of the editor, after which what is typed counts.
const prompt = "> "

func say(chat *harness.Process, text string) {
	chat.Expect(prompt)
	chat.Type(text + "\r")
	chat.Expect("\n")
}

func answer(chat *harness.Process, keys string) {
	chat.Expect("[N]o: ")
	chat.Type(keys)
	chat.Expect("\n")
}

func leave(t *testing.T, chat *harness.Process) {
	t.Helper()
	chat.Expect(prompt)
	if chat.Type("\x04"); chat.Wait() != 0 {
		t.Fatalf("the chat ended badly:\n%s", chat.Text())
	}
}
