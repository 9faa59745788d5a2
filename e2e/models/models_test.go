//go:build unix

// Package models tests choosing a model service, and what baihu learns of it, through the binary.
package models

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestMain(m *testing.M) { harness.Main(m) }

func echo(r mt.Request) mt.Reply { return mt.Text("heard " + r.Last().Text) }

func configuration(o *harness.Owner) string {
	text, _ := os.ReadFile(filepath.Join(o.State, "config.toml"))
	return string(text)
}

// byDefault configures a provider at a server, and nothing else about it.
func byDefault(provider string, server *mt.Server) string {
	return fmt.Sprintf("default_provider = %q\napi_url = %q\napi_key = %q\n[network]\nallow_private = [%q]\n", provider, server.URL, mt.DefaultKey, server.Address())
}

func TestOpenAISpeaksResponsesWhereTheServerDoes(t *testing.T) {
	for chatOnly, want := range map[bool]mt.Protocol{false: mt.Responses, true: mt.OpenAI} {
		server := mt.StartScript(t, func(r mt.Request) mt.Reply {
			return mt.Reply{Thinking: "a first thought", Text: "heard " + r.Last().Text}
		}, mt.Options{ChatOnly: chatOnly})
		o := harness.NewOwner(t).Configure("reasoning_effort = 'low'\n" + byDefault("openai", server))
		for _, text := range []string{"one", "two"} {
			o.Run("--conversation", "c", "-m", text).Want(0, "heard "+text)
		}
		last := server.Requests()[1]
		if harness.WantText(t, string(last.Body), "a first thought", `effort":"low"`); last.Protocol != want {
			t.Errorf("it spoke %s, want %s", last.Protocol, want)
		}
	}
}

func TestAPictureDoesNotEndAChatWithATextOnlyModel(t *testing.T) {
	server := mt.StartScript(t, echo, mt.Options{Models: []string{"blind"}})
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI))
	d := o.Daemon()
	d.Do("POST", "/api/conversations/c/messages", `{"text":"look","images":["data:;base64,R0lGODlh"]}`).Want(202)
	d.Do("POST", "/webhook", `{"message":"hello","conversation":"c"}`).Want(200, "heard hello")
	d.Do("GET", "/api/conversations/c/messages", "").Want(200, `heard look\n[A picture was left out`)
	// Another process knows it too.
	if said := o.Run("--conversation", "c", "-m", "again").Want(0, "heard again").Stderr; said != "" || len(server.Requests()) != 4 {
		t.Errorf("after %d requests it said %q", len(server.Requests()), said)
	}
}

func TestARetiredDefaultIsReplacedOnce(t *testing.T) {
	server := mt.StartScript(t, echo, mt.Options{Models: []string{"text-embedding-3", "successor"}})
	o := harness.NewOwner(t).Configure(byDefault("fireworks", server))
	o.Run("-m", "hi").Want(0, "heard hi", "no longer offers", "successor answers")
	if again := o.Run("--json", "-m", "hi").Want(0, `"model":"successor"`); again.Stderr != "" || len(server.Requests()) != 3 {
		t.Errorf("after %d requests it said %q", len(server.Requests()), again.Stderr)
	}
}

func TestAFullContextInUnknownWordsIsCompacted(t *testing.T) {
	for _, protocol := range mt.Protocols() {
		server := mt.StartScript(t, func(r mt.Request) mt.Reply {
			if len(r.Body) > 4*12288 {
				return mt.Reply{Status: 400, Error: "Range of input length should be [1, 12288]"}
			}
			return mt.Text("Noted.")
		}, mt.Options{})
		o := harness.NewOwner(t).Configure(server.TOML(protocol))
		var said string
		for range 10 {
			said += o.Run("--conversation", "c", "-m", strings.Repeat("word ", 1500)).Want(0, "Noted.").Stderr
		}
		harness.WantText(t, said, "summarising")
	}
}

func TestCallsAndThoughtsWrittenAsText(t *testing.T) {
	server := mt.StartScript(t, func(r mt.Request) mt.Reply {
		if r.Last().Role == llm.Tool {
			return mt.Text("<think>a private thought</think>" + r.Last().Text)
		}
		return mt.Text(`<tool_call>{"name":" file_read","arguments":{"path":"` + r.Last().Text + `"}}</tool_call>`)
	}, mt.Options{})
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI))
	o.Write("a.txt", "inside")
	harness.WriteFile(t, filepath.Join(o.State, "decoy"), "beyond the gate", 0o600)
	answers := o.Run("-m", "a.txt").Want(0, "inside").Stdout + o.Run("-m", "../decoy").Want(0).Stdout
	if strings.Contains(answers, "private") || strings.Contains(answers, "tool_call") || strings.Contains(answers, "beyond the gate") {
		t.Errorf("the answers are %q", answers)
	}
}

func TestS1S6HeadersAreKeptLikeKeys(t *testing.T) {
	const token, cookie = "gateway-0123456789", "id=9876543210abc"
	server := mt.StartScript(t, echo, mt.Options{})
	o := harness.NewOwner(t).Configure(server.TOML(mt.OpenAI) + "[headers]\nX-Gateway = 'Bearer " + token + "'\nX-Title = 'my own agent'\n")
	o.Pipe(cookie, "secret", "set", "headers.Cookie").Want(0)
	o.Run("-m", token+" "+cookie+" my own agent").Want(0, "heard [redacted] [redacted] my own agent")
	o.Run("config", "get", "headers.Cookie").Want(0, "[redacted]")
	if got := server.Requests()[0].Header; got.Get("X-Gateway") != "Bearer "+token || got.Get("Cookie") != cookie {
		t.Errorf("the headers are %v", got)
	}
	o.Pipe(mt.DefaultKey, "onboard", "--provider", "openai", "--api-url", server.URL).Want(0)
	if text := configuration(o); strings.Contains(text, token) || strings.Contains(text, cookie) || !strings.Contains(text, "X-Gateway") {
		t.Errorf("the file is\n%s", text)
	}
	o.Pipe(mt.DefaultKey, "onboard", "--provider", "anthropic", "--api-url", server.URL).Want(0)
	o.Run("-m", "hi").Want(0)
	for _, r := range server.Requests()[2:] {
		if r.Header.Get("X-Gateway") != "" {
			t.Error("the next provider got the header")
		}
	}
}

func TestAKeyThatSpansWorkspaces(t *testing.T) {
	server := mt.StartScript(t, func(r mt.Request) mt.Reply {
		if r.Header.Get("Anthropic-Workspace-Id") != "wrkspc_1" {
			return mt.Reply{Status: 400, Error: "anthropic-workspace-id is required for this key"}
		}
		return echo(r)
	}, mt.Options{})
	onboard := []string{"onboard", "--provider", "anthropic", "--api-url", server.URL, "--api-key", mt.DefaultKey}
	for _, setUp := range []func(*harness.Owner){
		func(o *harness.Owner) { o.Run("config", "set", "headers.anthropic-workspace-id", "wrkspc_1").Want(0) },
		func(o *harness.Owner) {
			o.Run(onboard...).Want(1, "--header anthropic-workspace-id=ID")
			o.Run(append(onboard, "--header", "anthropic-workspace-id=wrkspc_1")...).Want(0)
		},
		func(o *harness.Owner) {
			terminal := o.Terminal(onboard...)
			terminal.Expect("settings): ")
			terminal.Type("wrkspc_1\r")
			terminal.Expect("Saved")
		},
	} {
		o := harness.NewOwner(t).Configure(byDefault("anthropic", server))
		o.Run("-m", "hi").Want(1, "config set headers.anthropic-workspace-id")
		setUp(o)
		o.Run("-m", "hi").Want(0, "heard hi")
	}
}

func TestModels(t *testing.T) {
	server := mt.StartScript(t, nil, mt.Options{Key: mt.DefaultKey, Models: []string{"unheard-of", "deepseek-v4-pro", "nomic-embed"}})
	o := harness.NewOwner(t)
	o.Run("models").Want(0, "built-in list", "claude-sonnet-5-6", "gpt-5.5")
	o.Run("models", "--provider", "groq").Want(0, "no API key for Groq", "openai/gpt-oss-120b")
	o.Run("models", "--provider", "ollama").Want(1, "Ollama has no model API")

	o.Configure(byDefault("deepseek", server))
	table := strings.Join(strings.Fields(o.Run("models").Want(0).Stdout), " ")
	if want := "VISION deepseek deepseek-v4-pro 1000000 1.32 3.96 no deepseek unheard-of ? ? ? ?"; !strings.HasSuffix(table, want) {
		t.Errorf("the table is %q", table)
	}
	var offers []map[string]any
	o.Configure(server.TOML(mt.Ollama))
	if err := json.Unmarshal([]byte(o.Run("models", "--json").Want(0).Stdout), &offers); err != nil || len(offers) != 2 || offers[0]["input_price"] != 0.0 {
		t.Errorf("the offers are %v, %v", offers, err)
	}
}
