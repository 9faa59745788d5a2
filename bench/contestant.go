//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gorilla/websocket"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
)

// The gateway's port and token. The namespace is the benchmark's own, so the port is free.
const (
	port    = "18080"
	baseURL = "http://127.0.0.1:" + port
	token   = "bench-token-0123456789"
)

// contestant is a program with a home of its own, set up to use the model.
type contestant struct {
	name, binary, home, workspace string
	// version is the argument that prints it, if that is not "version".
	version string
	// message returns the arguments that send one message in a conversation.
	message     func(conversation string) []string
	shell, read func(argument string) llm.ToolCall
	edit        func(path, old, replacement string) llm.ToolCall
	serve       []string
	// say has the running gateway answer one message.
	say func(conversation, text string)
}

func (c *contestant) turn(conversation string) { c.say(conversation, "Hello") }

func editWith(tool, old, replacement string) func(path, oldText, newText string) llm.ToolCall {
	return func(path, oldText, newText string) llm.ToolCall {
		return modeltest.Call(tool, fmt.Sprintf(`{"path":%q,%q:%q,%q:%q}`, path, old, oldText, replacement, newText))
	}
}

func call(name, format, argument string) llm.ToolCall {
	return modeltest.Call(name, fmt.Sprintf(format, argument))
}

func write(path, content string) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o600))
}

// newBaihu has the default settings, but for the cap on actions.
func newBaihu(m *model) *contestant { return newBaihuFrom(*binary, "baihu", m) }

func newBaihuFrom(binary, name string, m *model) *contestant {
	home := must(os.MkdirTemp("", "baihu"))
	write(filepath.Join(home, ".baihu", "config.toml"), m.TOML(cmp.Or(m.protocol, modeltest.OpenAI))+fmt.Sprintf(
		"\n[autonomy]\nmax_actions_per_hour = 100000000\nmax_tokens_per_day = 2000000000\n[gateway]\npaired_tokens = [%q]\n", token))
	c := &contestant{
		name: name, binary: binary, home: home, workspace: filepath.Join(home, ".baihu", "workspace"),
		message: func(conversation string) []string {
			return []string{"agent", "-m", "Hello", "--conversation", conversation}
		},
		shell: func(command string) llm.ToolCall { return call("shell", `{"command":%q}`, command) },
		read:  func(path string) llm.ToolCall { return call("file_read", `{"path":%q}`, path) },
		serve: []string{"daemon", "--port", port},
		edit:  editWith("file_edit", "old_text", "new_text"),
		say:   func(conversation, text string) { webhook(conversation, text) },
	}
	c.run(c.message("set-up")...)
	return c
}

func newPicoClaw(m *model) *contestant {
	home := must(os.MkdirTemp("", "picoclaw"))
	c := &contestant{
		name: "PicoClaw", binary: *peer, home: home, workspace: filepath.Join(home, ".picoclaw", "workspace"),
		shell: func(command string) llm.ToolCall { return call("exec", `{"action":"run","command":%q}`, command) },
		read:  func(path string) llm.ToolCall { return call("read_file", `{"path":%q}`, path) },
		serve: []string{"gateway"},
		edit:  editWith("edit_file", "old_text", "new_text"),
		say:   new(picoClawChat).say,
	}
	c.message = func(string) []string {
		// It carries on from its last message whatever session is named, which would slow it unfairly.
		check(os.RemoveAll(filepath.Join(c.workspace, "sessions")))
		return []string{"agent", "-m", "Hello"}
	}
	c.run("onboard")
	write(filepath.Join(home, ".picoclaw", "config.json"), fmt.Sprintf(`{"version":3,
		"agents":{"defaults":{"model_name":"bench","max_tool_iterations":100}},
		"model_list":[{"model_name":"bench","model":"openai/%s","api_base":"%s/v1","api_keys":[%q]}],
		"channel_list":{"pico":{"enabled":true,"type":"pico","settings":{"token":%q}}},
		"gateway":{"host":"127.0.0.1","port":%s}}`, modeltest.DefaultModel, m.URL, modeltest.DefaultKey, token, port))
	_ = os.Remove(filepath.Join(home, ".picoclaw", ".security.yml"))
	c.run(c.message("set-up")...)
	return c
}

// picoClawChat uses its WebSocket channel, which is how its gateway takes a message.
type picoClawChat struct {
	conversation string
	conn         *websocket.Conn
}

func (p *picoClawChat) say(conversation, text string) {
	if p.conversation != conversation {
		if p.conn != nil {
			p.conn.Close()
		}
		conn, response, err := websocket.DefaultDialer.Dial("ws://127.0.0.1:"+port+"/pico/ws?session_id="+conversation, http.Header{"Authorization": {"Bearer " + token}})
		check(err)
		check(response.Body.Close())
		p.conversation, p.conn = conversation, conn
	}
	conn := p.conn
	check(conn.WriteJSON(json.RawMessage(fmt.Sprintf(`{"type":"message.send","id":"1","payload":{"content":%q}}`, text))))
	check(conn.SetReadDeadline(time.Now().Add(time.Minute)))
	for {
		_, message, err := conn.ReadMessage()
		if check(err); strings.Contains(string(message), answer) {
			return
		}
	}
}

func (c *contestant) command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.binary, args...)
	cmd.Dir, cmd.Env = c.home, []string{"HOME=" + c.home, "PATH=/usr/local/bin:/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// run returns how long the process took, and its output.
func (c *contestant) run(args ...string) (time.Duration, string) {
	cmd := c.command(args...)
	started := time.Now()
	output, err := cmd.CombinedOutput()
	took := time.Since(started)
	if err != nil {
		panic(fmt.Sprintf("%s %q: %v\n%.2000s", c.name, args, err, output))
	}
	return took, string(output)
}

// server is a running gateway.
type server struct {
	*exec.Cmd
	// ready is the time from its start to its first answer.
	ready time.Duration
}

func (c *contestant) start() server {
	cmd := c.command(c.serve...)
	started := time.Now()
	check(cmd.Start())
	for time.Since(started) < time.Minute {
		if response, err := client.Get(baseURL + "/health"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return server{cmd, time.Since(started)}
		}
		time.Sleep(200 * time.Microsecond)
	}
	panic(c.name + "'s gateway did not start")
}

func (s server) stop() {
	client.CloseIdleConnections()
	check(s.Process.Signal(syscall.SIGTERM))
	_ = s.Wait() // How it exits is not measured.
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2000}, Timeout: 5 * time.Minute}

func request(method, path, body string) string {
	r := must(http.NewRequest(method, baseURL+path, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", "application/json")
	response, err := client.Do(r)
	check(err)
	defer response.Body.Close()
	text := string(must(io.ReadAll(response.Body)))
	if response.StatusCode >= http.StatusMultipleChoices {
		panic(path + ": " + response.Status + ": " + text)
	}
	return text
}

func expect(got, want string) {
	if !strings.Contains(got, want) {
		panic(fmt.Sprintf("%q is missing from %.2000s", want, got))
	}
}

var names int

// freshName names a new conversation.
func freshName() string {
	names++
	return "c" + strconv.Itoa(names)
}
