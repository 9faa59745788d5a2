package provider_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"baihu/internal/config"
	"baihu/internal/llm"
	"baihu/internal/modeltest"
	"baihu/internal/secret"
)

func TestToolLoop(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		calls := []llm.ToolCall{{ID: "a", Name: "shell", Arguments: `{"command":"echo 白虎 \"}{\" and more"}`}, {ID: "b", Name: "shell", Arguments: `{}`}}
		server := modeltest.Start(t, modeltest.Reply{Text: "Let me look at both of these.", Calls: calls}, modeltest.Text("Done."))
		model := connect(t, server, p)
		req := conversation(llm.Message{Role: llm.User, Text: "look", Images: []llm.Image{{MediaType: "image/gif", Data: []byte("GIF89a")}}})

		var streamed []string
		reply, err := model.Complete(t.Context(), req, func(text string) { streamed = append(streamed, text) })
		if err != nil || len(streamed) < 2 || strings.Join(streamed, "") != "Let me look at both of these." || !slices.Equal(reply.Message.Calls, calls) {
			t.Fatalf("streamed %q, then %+v, %v", streamed, reply, err)
		}
		req = answered(t, req, reply)
		if last := complete(t, model, req); last.Message.Text != "Done." || last.Provider != p.Settings().Provider || last.Model != modeltest.DefaultModel {
			t.Errorf("last reply %+v", last)
		}
		if got := server.Requests()[1].Request; !reflect.DeepEqual(got, req) {
			t.Errorf("the server understood\n%+v, want\n%+v", got, req)
		}
	})
}

func TestThinkingGoesOnlyToItsOrigin(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		const thought = "a private thought, long enough to come in pieces"
		script := func(modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Thinking: thought, Calls: []llm.ToolCall{modeltest.Call("shell", "{}")}}
		}
		home, away := modeltest.StartScript(t, script, modeltest.Options{}), modeltest.StartScript(t, script, modeltest.Options{})
		req := answered(t, hello(), complete(t, connect(t, home, p), hello()))

		complete(t, connect(t, home, p), req)
		contains(t, string(home.Requests()[1].Body), thought)

		otherModel := home.Model(p)
		otherModel.Name = "another"
		complete(t, chain(t, home.Client(), otherModel), req)
		for _, other := range modeltest.Protocols() {
			complete(t, connect(t, away, other), req)
		}
		for _, r := range append(away.Requests(), home.Requests()[2]) {
			if strings.Contains(string(r.Body), "private") {
				t.Errorf("thinking went to %s at %s", r.Model, r.Protocol)
			}
		}
	})
}

func TestStaleThinkingDoesNotEndAConversation(t *testing.T) {
	const thought = "a thought about the first prompt"
	for _, p := range []modeltest.Protocol{modeltest.Anthropic, modeltest.OpenAI} {
		server := modeltest.StartScript(t, func(r modeltest.Request) modeltest.Reply {
			// A router passes Claude's complaint on.
			if p == modeltest.OpenAI && r.System == "changed" && strings.Contains(string(r.Body), thought) {
				return modeltest.Reply{Status: 400, Error: "Invalid `signature` in `thinking` block. The block is bound to a different conversation."}
			}
			return modeltest.Reply{Thinking: thought, Calls: []llm.ToolCall{modeltest.Call("shell", "{}")}}
		}, modeltest.Options{Models: []string{"binds"}})
		model := connect(t, server, p)
		req := answered(t, hello(), complete(t, model, hello()))
		complete(t, model, req)
		req.System = "changed"
		complete(t, model, req)
		complete(t, model, req)
		if n := len(server.Requests()); n != 5 {
			t.Errorf("%s: %d requests for four replies, want one more", p, n)
		}
	}
}

func TestUnfinishedReplyIsCutOff(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		for _, ending := range []modeltest.Reply{{CutOff: true}, {Length: true}, {Error: "Overloaded"}, {Error: "insufficient credits"}} {
			ending.Text, ending.Calls = "Half an", []llm.ToolCall{modeltest.Call("shell", "{}")}
			server, fallback := modeltest.Start(t, ending), modeltest.Start(t)
			reply, err := chain(t, server.Client(), server.Model(p), fallback.Model(p)).Complete(t.Context(), hello(), func(string) {})
			if !errors.Is(err, llm.ErrCutOff) || reply.Message.Text != "Half an" || reply.Message.Calls != nil || reply.Usage.Prompt() == 0 {
				t.Errorf("%+v gave %+v, %v", ending, reply, err)
			}
			if n := len(server.Requests()) + len(fallback.Requests()); n != 1 {
				t.Errorf("asked %d times although text had been shown", n)
			}
		}
	})
}

func TestRejections(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		server := modeltest.StartScript(t, modeltest.Replies(), modeltest.Options{Key: "right", Models: []string{"real"}, ContextWindow: 500})
		_, err := connect(t, server, p).Complete(t.Context(), conversation(user(strings.Repeat("word ", 500))), nil)
		if failsClearly(t, err, "too long"); !errors.Is(err, llm.ErrContextFull) || errors.Is(err, llm.ErrCutOff) {
			t.Errorf("a long prompt gave %v", err)
		}
		m := server.Model(p)
		m.Name = "imagined"
		_, err = chain(t, server.Client(), m).Complete(t.Context(), hello(), nil)
		failsClearly(t, err, `does not know the model "imagined"`)
		if n := len(server.Requests()); n != 2 {
			t.Errorf("%d requests, want no retries", n)
		}
		if p != modeltest.Ollama {
			m.APIKey = secret.New(testKey)
			_, err = chain(t, server.Client(), m).Complete(t.Context(), hello(), nil)
			failsClearly(t, err, "rejected the API key")
		}
	})
}

func TestCancellingEndsAHungReply(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		server := modeltest.Start(t, modeltest.Reply{Text: "So", Hang: true}, modeltest.Reply{Hang: true})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		reply, err := connect(t, server, p).Complete(ctx, hello(), func(string) { cancel() })
		if !errors.Is(err, context.Canceled) || reply.Message.Text != "So" {
			t.Errorf("got %+v, %v", reply, err)
		}
		ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if _, err := connect(t, server, p).Complete(ctx, hello(), nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func echo(r modeltest.Request) modeltest.Reply { return modeltest.Text(r.Last().Text) }

func TestConnectionIsReused(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		stream := streamOf(t, p, richReply())
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, stream)
			_ = http.NewResponseController(w).Flush()
			time.Sleep(2 * time.Millisecond) // Over a network the response ends a little after the reply.
		}))
		defer server.Close()
		model := chain(t, server.Client(), config.Model{Provider: p.Settings().Provider, Protocol: p.Settings().Protocol, Name: "m", APIURL: server.URL, APIKey: secret.New(testKey)})
		opened := 0
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
			if !c.Reused {
				opened++
			}
		}})
		for range 20 {
			if _, err := model.Complete(ctx, hello(), nil); err != nil {
				t.Fatal(err)
			}
		}
		// A busy machine may miss the short wait for the end of a response.
		if opened > 5 {
			t.Errorf("20 requests opened %d connections", opened)
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		model := connect(t, modeltest.StartScript(t, echo, modeltest.Options{}), p)
		var group sync.WaitGroup
		for word := range strings.FieldsSeq("one two three four five six") {
			group.Go(func() {
				if reply, err := model.Complete(t.Context(), conversation(user(word)), nil); err != nil || reply.Message.Text != word {
					t.Errorf("%s gave %+v, %v", word, reply, err)
				}
			})
		}
		group.Wait()
	})
}

func TestOllamaIsToldTheContextSize(t *testing.T) {
	server := modeltest.StartScript(t, echo, modeltest.Options{})
	m := server.Model(modeltest.Ollama)
	complete(t, chain(t, server.Client(), m), hello())
	m.ContextWindow = 100_000
	complete(t, chain(t, server.Client(), m), hello())
	contains(t, string(server.Requests()[0].Body), `"num_ctx":32768`, `"truncate":false`)
	contains(t, string(server.Requests()[1].Body), `"num_ctx":100000`)
}

func TestRejectedFieldsAreNegotiatedOnce(t *testing.T) {
	for _, c := range []struct {
		protocol              modeltest.Protocol
		provider, field, says string
		required              bool
	}{
		{modeltest.OpenAI, "openai", `"temperature":0.7`, "Unsupported value: 'temperature' does not support 0.7 with this model.", false},
		{modeltest.Responses, "openai", `"temperature":0.7`, "Unsupported parameter: 'temperature' is not supported with this model.", false},
		{modeltest.Responses, "openai", `"include"`, "Encrypted content is not supported with this model.", false},
		{modeltest.Anthropic, "anthropic", `"temperature":0.7`, "`temperature` is deprecated for this model.", false},
		{modeltest.Anthropic, "anthropic", `"max_tokens":32000`, "max_tokens: 32000 > 8192, which is the maximum", false},
		{modeltest.OpenAI, "custom", `"stream_options"`, "Unknown parameter: 'stream_options'.", false},
		{modeltest.OpenAI, "together", `"max_tokens"`, "'max_tokens' is not supported with this model.", false},
		{modeltest.OpenAI, "openai", `"reasoning_effort":"none"`, "To use function tools, set reasoning_effort to 'none'.", true},
	} {
		server := modeltest.StartScript(t, func(r modeltest.Request) modeltest.Reply {
			if strings.Contains(string(r.Body), c.field) != c.required {
				return modeltest.Reply{Status: 400, Error: c.says}
			}
			return echo(r)
		}, modeltest.Options{})
		m := server.Model(c.protocol)
		m.Provider, m.Temperature = c.provider, new(0.7)
		model := chain(t, server.Client(), m)
		complete(t, model, hello())
		complete(t, model, hello())
		if n := len(server.Requests()); n != 3 {
			t.Errorf("%s: %d requests, want 3", c.says, n)
		}
	}
}

func TestUsageAndCost(t *testing.T) {
	counted := llm.Usage{Input: 1000, CacheRead: 10_000, CacheWrite: 400, Output: 100}
	reported := llm.Usage{Input: 1000, Output: 100, MicroUSD: 77, Priced: true}
	for _, c := range []struct {
		provider, model string
		price           *float64
		sent, want      llm.Usage
	}{
		{"anthropic", "claude-haiku-4-5-20251001", nil, counted, llm.Usage{Input: 1000, CacheRead: 10_000, CacheWrite: 400, Output: 100, MicroUSD: 3000, Priced: true}},
		{"openai", "gpt-4o-2024-08-06", nil, llm.Usage{Input: 100, CacheRead: 100, Output: 10}, llm.Usage{Input: 100, CacheRead: 100, Output: 10, MicroUSD: 475, Priced: true}},
		{"openai", "gpt-5-pro", nil, counted, counted},
		{"custom", "gpt-4o", nil, counted, counted},
		{"custom", "mine", new(2.0), llm.Usage{Input: 10, Output: 5}, llm.Usage{Input: 10, Output: 5, MicroUSD: 30, Priced: true}},
		{"openrouter", "anthropic/claude-sonnet-5", nil, reported, reported},
		{"ollama", "qwen3", nil, llm.Usage{Input: 9, Output: 3}, llm.Usage{Input: 9, Output: 3, Priced: true}},
		{"ollama", "gpt-oss:120b-cloud", nil, llm.Usage{Input: 9, Output: 3}, llm.Usage{Input: 9, Output: 3}},
		{"custom", "silent", nil, llm.Usage{}, llm.Usage{Input: 19, Output: 2}},
		{"custom", "negative", nil, llm.Usage{Input: -900, Output: -900}, llm.Usage{Input: 19, Output: 2}},
	} {
		server := modeltest.Start(t, modeltest.Reply{Text: "Hi there", Usage: &c.sent})
		m := server.Model(modeltest.OpenAI)
		m.Protocol = map[string]string{"openai": "chat"}[c.provider]
		m.Provider, m.Name, m.InputPrice, m.OutputPrice = c.provider, c.model, c.price, c.price
		if got := complete(t, chain(t, server.Client(), m), hello()).Usage; got != c.want {
			t.Errorf("%s %s: %+v, want %+v", c.provider, c.model, got, c.want)
		}
	}
}
