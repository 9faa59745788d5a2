//go:build unix

// Package extensions tests the web tools, MCP and skills through the binary.
package extensions

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == serveArgument {
		serveStdio()
		return
	}
	harness.Main(m)
}

// owner has a model that makes whatever calls the test gives it.
type owner struct {
	*harness.Owner
	model *mt.Server

	mu      sync.Mutex
	steps   [][]llm.ToolCall
	answers []string
}

// newOwner appends settings to the configuration, whose last section is [network].
func newOwner(t *testing.T, settings string, private ...string) *owner {
	t.Parallel()
	o := &owner{Owner: harness.NewOwner(t)}
	o.model = mt.StartScript(t, o.reply, mt.Options{})
	addresses := strings.Join(append(private, o.model.Address()), `", "`)
	o.Configure(strings.Replace(o.model.TOML(mt.OpenAI), `["`+o.model.Address(), `["`+addresses, 1) + settings)
	return o
}

func (o *owner) reply(r mt.Request) mt.Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.steps) == 0 && len(o.answers) > 0 {
		answer := o.answers[0]
		o.answers = o.answers[1:]
		return mt.Text(answer)
	} else if len(o.steps) == 0 || len(r.Tools) == 0 {
		return mt.Text("Done.")
	}
	step := o.steps[0]
	o.steps = o.steps[1:]
	return mt.Calls(step...)
}

// plan has the model make these calls, one step each.
func (o *owner) plan(calls ...llm.ToolCall) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.steps = nil
	for _, call := range calls {
		o.steps = append(o.steps, []llm.ToolCall{call})
	}
}

// answerWith has the model end its next turns with these texts.
func (o *owner) answerWith(texts ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answers = texts
}

// step is a call, and a text that its result must contain.
type step struct {
	llm.ToolCall
	want string
}

// call takes the names and values of its arguments in turn.
func call(tool string, pairs ...any) llm.ToolCall {
	fields := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		fields[fmt.Sprint(pairs[i])] = pairs[i+1]
	}
	arguments, _ := json.Marshal(fields)
	return mt.Call(tool, string(arguments))
}

// say sends a message in the conversation "main", with nobody to approve.
func (o *owner) say(message string, steps ...step) harness.Result {
	o.T.Helper()
	return o.send("", []string{"--conversation", "main", "-m", message}, steps...)
}

func (o *owner) send(piped string, args []string, steps ...step) harness.Result {
	o.T.Helper()
	var calls []llm.ToolCall
	for _, s := range steps {
		calls = append(calls, s.ToolCall)
	}
	o.plan(calls...)
	run := o.Pipe(piped, append([]string{"agent"}, args...)...).Want(0)
	for i, got := range o.results(len(steps)) {
		if !strings.Contains(got, steps[i].want) {
			o.T.Errorf("%s %.200s gave %.1500q, want %q", steps[i].Name, steps[i].Arguments, got, steps[i].want)
		}
	}
	return run
}

func (o *owner) lastRequest() mt.Request {
	requests := o.model.Requests()
	return requests[len(requests)-1]
}

// results returns the last tool results that the model was shown.
func (o *owner) results(count int) (texts []string) {
	o.T.Helper()
	for _, message := range o.lastRequest().Messages {
		if message.Role == llm.Tool {
			texts = append(texts, message.Text)
		}
	}
	if len(texts) < count {
		o.T.Fatalf("the results are %q, want %d", texts, count)
	}
	return texts[len(texts)-count:]
}

// answer starts a turn on a terminal, and answers its one question once the texts have been shown.
func (o *owner) answer(keys string, c llm.ToolCall, texts ...string) {
	o.T.Helper()
	o.plan(c)
	p := o.Terminal("agent", "--conversation", "main", "-m", "go on")
	p.Expect("[N]o: ")
	harness.WantText(o.T, strings.Join(strings.Fields(p.Text()), " "), texts...)
	if p.Type(keys + "\r"); p.Wait() != 0 {
		o.T.Fatal(p.Text())
	}
}

func (o *owner) set(key, value string) { o.Run("config", "set", key, value).Want(0) }

func wantNone(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) {
			t.Errorf("%q is in:\n%.3000s", text, got)
		}
	}
}

// journal is what a test's server has been sent.
type journal struct {
	mu   sync.Mutex
	text string
}

func (j *journal) add(parts ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text += fmt.Sprintln(parts...)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text
}

// recipe returns the first block of a kind under a heading of a page.
func recipe(t *testing.T, page, heading, kind string) string {
	content, err := os.ReadFile("../../docs/" + page)
	_, text, _ := strings.Cut(string(content), "\n## "+heading+"\n")
	_, text, found := strings.Cut(text, "```"+kind+"\n")
	if !found {
		t.Fatalf("%s has no recipe (%v)", page, err)
	}
	text, _, _ = strings.Cut(text, "```")
	return text
}

// follow runs a recipe's commands, giving secret to those that read one, and returns its last one's message.
func (o *owner) follow(commands, secret string) string {
	commands, message, _ := strings.Cut(commands, "baihu agent -m ")
	for line := range strings.Lines(commands) {
		o.Pipe(secret, strings.Fields(line)[1:]...).Want(0)
	}
	return strings.Trim(message, "\"\n")
}
