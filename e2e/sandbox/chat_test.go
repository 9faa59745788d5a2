//go:build linux

package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

// model makes the calls that it is given, one a step, and then says which turn it has ended.
type model struct {
	*mt.Server
	mu    sync.Mutex
	calls []llm.ToolCall
	turns int
}

// withModel adds one to the configuration.
func (b *box) withModel() *model {
	m := &model{}
	m.Server = mt.StartScript(b.T, func(mt.Request) mt.Reply {
		m.mu.Lock()
		defer m.mu.Unlock()
		if len(m.calls) == 0 {
			return mt.Text(fmt.Sprintf("End of turn %d.", m.turns))
		}
		next := m.calls[0]
		m.calls = m.calls[1:]
		return mt.Calls(next)
	}, mt.Options{})
	b.Configure(m.TOML(mt.OpenAI) + string(must(os.ReadFile(filepath.Join(b.State, "config.toml")))))
	return m
}

func (m *model) plan(calls ...llm.ToolCall) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls = calls
	m.turns++
}

// shown returns what the model was last shown from the owner's message on.
func (m *model) shown() (text string) {
	requests := m.Requests()
	for _, message := range requests[len(requests)-1].Messages {
		if message.Role == llm.User {
			text = ""
		}
		text += message.Text + "\n"
	}
	return text
}

// call takes the names and values of its arguments in turn.
func call(tool string, pairs ...any) llm.ToolCall {
	fields := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i].(string)] = pairs[i+1]
	}
	return mt.Call(tool, string(must(json.Marshal(fields))))
}

func shell(line string, more ...any) llm.ToolCall {
	return call("shell", append(more, "command", line)...)
}

func background(line string) llm.ToolCall { return shell(line, "background", true) }

func jobCall(action string, id any, more ...any) llm.ToolCall {
	return call("job", append(more, "action", action, "id", id)...)
}

// chat is the owner at a terminal.
type chat struct {
	*harness.Process
	*model
	b *box
}

func (b *box) chat() *chat {
	c := &chat{model: b.withModel(), b: b}
	c.Process = b.Terminal()
	c.Expect("> ")
	return c
}

// begin starts a turn.
func (c *chat) begin(calls ...llm.ToolCall) {
	c.plan(calls...)
	c.Type("go\r")
}

// finish returns what the model was shown in the turn.
func (c *chat) finish() string {
	c.b.T.Helper()
	c.Expect(fmt.Sprintf("End of turn %d.", c.turns), "> ")
	return c.shown()
}

func (c *chat) say(calls ...llm.ToolCall) string {
	c.b.T.Helper()
	c.begin(calls...)
	return c.finish()
}

func (c *chat) questions() int { return strings.Count(c.Text(), "Approve?") }

func (b *box) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(b.Workspace, name))
	return err == nil
}
