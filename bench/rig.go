//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
	"baihu/internal/store"
)

// rig is baihu with a model of its own, reached through each interface that users call.
type rig struct {
	*contestant
	model *model
	// private are the addresses that baihu may reach.
	private []string
	// preamble goes before the model's answer, and asked is the last message that it was sent.
	preamble, asked atomic.Value

	// ended is the CPU time of the processes that have ended, and running is the one that has not, if any.
	ended   time.Duration
	running *os.Process
	figures []figure
}

func newRig() *rig {
	r := &rig{model: &model{}}
	r.preamble.Store("")
	r.model.Server = modeltest.New(func(request modeltest.Request) modeltest.Reply {
		r.asked.Store(request.Last().Text)
		reply := r.model.reply(request)
		if reply.Text != "" {
			reply.Text = r.preamble.Load().(string) + reply.Text
		}
		return reply
	}, modeltest.Options{Unrecorded: true})
	r.contestant, r.private = newBaihu(r.model), []string{r.model.Address()}
	return r
}

func (r *rig) cpu() time.Duration {
	if r.running == nil {
		return r.ended
	}
	return r.ended + cpuTime(r.running.Pid)
}

func (r *rig) count(cmd *exec.Cmd) {
	r.ended += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func (r *rig) state() string { return filepath.Join(r.home, ".baihu") }

// configure adds sections to config.toml.
func (r *rig) configure(format string, args ...any) {
	path := filepath.Join(r.state(), "config.toml")
	write(path, string(must(os.ReadFile(path)))+fmt.Sprintf(format, args...))
}

// allow lets baihu reach another server of the benchmark's.
func (r *rig) allow(server *httptest.Server) {
	r.private = append(r.private, server.Listener.Addr().String())
	r.cli("", "config", "set", "network.allow_private", string(must(json.Marshal(r.private))))
}

// fill stores what would take too long through the binary.
func (r *rig) fill(add func(*store.Store)) {
	db := must(store.Open(r.state()))
	defer db.Close()
	add(db)
}

// cli runs a command, whose output must have want in it.
func (r *rig) cli(want string, args ...string) { expect(r.pipe("", args...), want) }

func (r *rig) pipe(input string, args ...string) string {
	cmd := r.command(args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("baihu %q: %v\n%.2000s", args, err, output))
	}
	r.count(cmd)
	return string(output)
}

// ask sends one message with a process of its own.
func (r *rig) ask(conversation string) { r.cli(answer, r.message(conversation)...) }

// calling has the model make one call, whose result must have want in it, in a turn of a new conversation.
func (r *rig) calling(turn func(conversation string), want, tool, arguments string) {
	r.model.timeSteps([]llm.ToolCall{modeltest.Call(tool, arguments)}, want, func() { turn(freshName()) })
}

// chat opens a conversation on a pseudo-terminal, types a message, reads the answer and leaves.
// It returns all that was printed.
func (r *rig) chat(conversation, keys string) string {
	cmd := r.command("agent", "--conversation", conversation)
	cmd.Env = append(cmd.Env, "TERM=xterm")
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	screen := must(pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 50, Cols: 120}, cmd.SysProcAttr))
	defer screen.Close()
	defer time.AfterFunc(client.Timeout, func() { _ = cmd.Process.Kill() }).Stop()
	var printed []byte
	seen, buffer := 0, make([]byte, 64<<10)
	await := func(text string) {
		for !bytes.Contains(printed[seen:], []byte(text)) {
			seen = max(seen, len(printed)-len(text))
			n, err := screen.Read(buffer)
			if printed = append(printed, buffer[:n]...); err != nil {
				panic(fmt.Sprintf("the terminal never showed %q: %q", text, printed[max(0, len(printed)-2000):]))
			}
		}
		seen += bytes.Index(printed[seen:], []byte(text)) + len(text)
	}
	const prompt = "\x1b[?2004h" // The line editor turns bracketed paste on.
	await(prompt)
	go func() { must(screen.WriteString(keys + "\r")) }()
	await(answer)
	await(prompt)
	must(screen.WriteString("\x04"))
	check(cmd.Wait())
	r.count(cmd)
	return string(printed)
}

// serving runs the daemon while use does.
func (r *rig) serving(use func()) {
	s := r.start()
	defer s.stop()
	r.running = s.Process
	use()
	r.running = nil
}

// get measures a route, whose answer must have want in it.
func (r *rig) get(feature string, needs growth, path, want string) {
	r.time(feature, needs, func() { expect(request(http.MethodGet, path, ""), want) })
}

// webhook returns the body of the answer to a message.
func webhook(conversation, message string) string {
	body := request(http.MethodPost, "/webhook", fmt.Sprintf(`{"message":%q,"conversation":%q}`, message, conversation))
	expect(body, answer)
	return body
}

// streamCompletion returns the text of a streamed answer in OpenAI's protocol.
func streamCompletion(message string) string {
	var text strings.Builder
	body := request(http.MethodPost, "/v1/chat/completions", fmt.Sprintf(`{"stream":true,"messages":[{"role":"user","content":%q}]}`, message))
	for line := range strings.Lines(body) {
		var chunk struct {
			Choices []struct{ Delta struct{ Content string } }
		}
		if strings.HasPrefix(line, "data: {") {
			check(json.Unmarshal([]byte(line[len("data: "):]), &chunk))
			text.WriteString(chunk.Choices[0].Delta.Content)
		}
	}
	return text.String()
}

// consoleTurn sends a message as the console does, and follows the events to the end of the turn.
func consoleTurn(conversation string) {
	events := must(http.NewRequest(http.MethodGet, baseURL+"/api/events?parsed=true&conversation="+conversation, nil))
	events.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(events)
	check(err)
	defer response.Body.Close()
	var turn struct{ ID int64 }
	check(json.Unmarshal([]byte(request(http.MethodPost, "/api/conversations/"+conversation+"/messages", `{"text":"Hello"}`)), &turn))
	for lines := bufio.NewReader(response.Body); ; {
		line := must(lines.ReadString('\n'))
		if strings.HasPrefix(line, fmt.Sprintf(`data: {"id":%d,`, turn.ID)) && strings.Contains(line, `"state":"done"`) {
			expect(line, answer)
			return
		}
	}
}

// servingMCP runs `baihu mcp serve` while use does. A call's result must have want in it.
func (r *rig) servingMCP(use func(call func(want, tool, arguments string))) {
	ctx, cmd := context.Background(), r.command("mcp", "serve")
	session := must(sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).Connect(ctx, &sdk.CommandTransport{Command: cmd}, nil))
	defer session.Close()
	r.running = cmd.Process
	use(func(want, tool, arguments string) {
		result := must(session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))
		text := result.Content[0].(*sdk.TextContent).Text
		if expect(text, want); result.IsError {
			panic(text)
		}
	})
	r.running = nil
}
