package provider_test

import (
	"encoding/json"
	"flag"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baihu/internal/config"
	"baihu/internal/llm"
	"baihu/internal/modeltest"
	"baihu/internal/secret"
)

func anyMessage(t *rapid.T) llm.Message {
	ids := rapid.SampledFrom([]string{"call_0", "abcdefghi", "functions.add:0", strings.Repeat("long", 20)})
	m := llm.Message{
		Role: rapid.SampledFrom([]llm.Role{llm.User, llm.Assistant, llm.Tool}).Draw(t, "role"),
		Text: rapid.SampledFrom([]string{"", " \n", "words"}).Draw(t, "text"),
	}
	switch m.Role {
	case llm.Tool:
		m.CallID, m.Failed = ids.Draw(t, "answers"), rapid.Bool().Draw(t, "failed")
	case llm.Assistant:
		for _, id := range rapid.SliceOfNDistinct(ids, 0, 3, rapid.ID).Draw(t, "calls") {
			m.Calls = append(m.Calls, llm.ToolCall{
				ID: id, Name: rapid.SampledFrom([]string{"shell", "", "functions.shell"}).Draw(t, "name"),
				Arguments: rapid.SampledFrom([]string{"", `{"a":1}`, `{"a":`, "null", "[1]"}).Draw(t, "arguments"),
			})
		}
	}
	return m
}

func TestAnyHistoryIsValidAndKeepsItsPrefix(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	for _, name := range []string{"openai", "anthropic", "ollama", "responses", "mistral"} {
		server := modeltest.StartScript(t, echo, modeltest.Options{})
		model := connect(t, server, modeltest.Protocol(name))
		understood := func(messages []llm.Message) []llm.Message {
			complete(t, model, conversation(messages...))
			all := server.Requests()
			return all[len(all)-1].Messages
		}
		rapid.Check(t, func(t *rapid.T) {
			messages := append(rapid.SliceOfN(rapid.Custom(anyMessage), 0, 8).Draw(t, "history"), user("go on"))
			before, _ := json.Marshal(messages)
			first := understood(messages)
			if after, _ := json.Marshal(messages); !slices.Equal(before, after) {
				t.Fatal("the caller's history was changed")
			}
			later := understood(slices.Concat(messages, []llm.Message{{Role: llm.Assistant, Text: "yes"}}, messages))
			if !reflect.DeepEqual(first, later[:len(first)]) {
				t.Fatalf("the prefix changed from %+v to %+v", first, later)
			}
			for i, m := range later {
				if m.Role == llm.User && i > 0 && (later[i-1].Role == llm.User || name == "mistral" && later[i-1].Role == llm.Tool) {
					t.Fatalf("%s got a user message after %+v", name, later[i-1])
				}
				if name == "mistral" && m.Role == llm.Tool && (len(m.CallID) != 9 || strings.Contains(m.CallID, "_")) {
					t.Fatalf("Mistral got the ID %q", m.CallID)
				}
			}
		})
	}
}

func TestRequestGrowsOnlyAtItsEnd(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		server := modeltest.StartScript(t, func(modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Thinking: "hm", Calls: []llm.ToolCall{{ID: "same.id", Name: "shell", Arguments: `{"b":1,"a":2}`}}}
		}, modeltest.Options{})
		req, previous := hello(), ""
		for step := range 6 {
			req = answered(t, req, complete(t, connect(t, server, p), req))
			// The marks move along, and are no part of what is cached.
			body := strings.ReplaceAll(string(server.Requests()[step].Body), `,"cache_control":{"type":"ephemeral"}`, "")
			if !strings.HasPrefix(body, strings.TrimSuffix(previous, "]}\n")) {
				t.Fatalf("%s does not continue %s", body, previous)
			}
			previous = body
		}
	})
}

func TestDialects(t *testing.T) {
	const mark = `"cache_control":{"type":"ephemeral"}`
	req := answered(t, hello(), llm.Reply{Message: llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "functions.shell:0", Name: "shell", Arguments: "{oops"}}}})
	for _, c := range []struct {
		provider, model string
		has, lacks      []string
	}{
		{"anthropic", "", []string{`"Be brief.",` + mark, `"hello",` + mark, `"result of shell",` + mark}, []string{"functions.shell"}},
		{"openrouter", "", []string{`"Be brief.",` + mark, `"result of shell",` + mark}, []string{"functions.shell"}},
		{"custom:https://openrouter.ai/api/v1", "anthropic/claude-x", []string{mark}, nil},
		{"openrouter", "moonshotai/kimi-k2", []string{"functions.shell:0", "{oops"}, []string{mark}},
		{"gemini", "", []string{`"thought_signature":"skip_thought_signature_validator"`}, nil},
		{"deepseek", "", []string{`"reasoning_content":" "`}, nil},
		{"mistral", "", nil, []string{"stream_options", "functions.shell"}},
		{"openai", "", []string{"include_usage"}, []string{mark, "extra_content", "reasoning", "temperature", "max_tokens"}},
	} {
		var sent string
		client := &http.Client{Transport: recording(events(`{"type":"message_stop","choices":[{"finish_reason":"stop"}]}`), &sent)}
		complete(t, chain(t, client, config.Model{Provider: c.provider, Protocol: modeltest.Protocol(c.provider).Settings().Protocol, Name: c.model, APIKey: secret.New(testKey)}), req)
		contains(t, sent, c.has...)
		for _, part := range c.lacks {
			if strings.Contains(sent, part) {
				t.Errorf("%s was sent %s", c.provider, part)
			}
		}
	}
}

func TestNativeDataGoesBackUnchangedAndInOrder(t *testing.T) {
	const call = `"type":"function","function":{"name":"shell","arguments":"{}"}`
	interleaved := events(
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"signature":"S1"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"Één "}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"shell","input":{}}}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"redacted_thinking","data":"R"}}`,
		`{"type":"content_block_start","index":4,"content_block":{"type":"text","text":"two"}}`,
		`{"type":"message_stop"}`)
	for _, c := range []struct{ provider, stream, want string }{
		{"anthropic", interleaved, `[{"type":"thinking","thinking":"","signature":"S1"},{"type":"text","text":"Één "},` +
			`{"type":"tool_use","id":"a","name":"shell","input":{}},{"type":"redacted_thinking","data":"R"},{"type":"text","text":"two"}]`},
		{"gemini", deltas(`{"tool_calls":[{"id":"a",`+call+`,"extra_content":{"google":{"thought_signature":"S","new":1}}},{"id":"b",`+call+`}]}`, `{"extra_content":{"m":2}}`),
			`[{"id":"a",` + call + `,"extra_content":{"google":{"thought_signature":"S","new":1}}},{"id":"b",` + call + `}],"extra_content":{"m":2}`},
		{"deepseek", deltas(`{"reasoning_content":""}`, `{"reasoning_content":null,"tool_calls":[{"id":"a",`+call+`}]}`), `"reasoning_content":""`},
		{"openrouter", deltas(
			`{"reasoning_details":[{"type":"reasoning.text","text":"a","index":0,"new":true}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","text":"b","index":0}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","signature":"S","index":0}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","text":"c","index":0},{"type":"reasoning.encrypted","data":"1"},{"type":"reasoning.encrypted","data":"2"}],"content":"Hi"}`),
			`[{"index":0,"new":true,"signature":"S","text":"ab","type":"reasoning.text"},{"index":0,"text":"c","type":"reasoning.text"},` +
				`{"type":"reasoning.encrypted","data":"1"},{"type":"reasoning.encrypted","data":"2"}]`},
	} {
		var sent string
		model := offline(t, recording(c.stream, &sent), c.provider)
		complete(t, model, answered(t, hello(), complete(t, model, hello())))
		contains(t, sent, c.want)
	}

	var sent string
	model := offline(t, recording(interleaved, &sent), "anthropic")
	reply := complete(t, model, hello())
	reply.Message.Text = "[redacted]"
	complete(t, model, answered(t, hello(), reply))
	if contains(t, sent, `"text":"[redacted]"`, "S1"); strings.Contains(sent, "two") {
		t.Errorf("text that was taken out came back: %s", sent)
	}
}
