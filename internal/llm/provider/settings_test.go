package provider_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"baihu/internal/config"
	"baihu/internal/llm"
	"baihu/internal/llm/provider"
	"baihu/internal/modeltest"
	"baihu/internal/secret"
)

func TestOpenAIGetsResponsesWithNothingStored(t *testing.T) {
	var sent string
	stream := events(
		`{"type":"response.output_item.added","output_index":0,"item":{"type":"reasoning","id":"rs_1","encrypted_content":"part"}}`,
		`{"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1","encrypted_content":"whole","summary":[]}}`,
		`{"type":"response.output_item.done","output_index":1,"item":{"type":"message","phase":"commentary","content":[{"text":"One"}]}}`,
		`{"type":"response.output_item.done","output_index":2,"item":{"type":"reasoning","id":"rs_unsealed","summary":[]}}`,
		`{"type":"response.output_item.done","output_index":3,"item":{"type":"message","phase":"final_answer","content":[{"text":"Two"}]}}`,
		`{"type":"response.output_item.done","output_index":4,"item":{"type":"reasoning","id":"rs_last","encrypted_content":"x"}}`,
		`{"type":"response.completed","response":{"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":4},"output_tokens":2}}}`)
	model := chain(t, &http.Client{Transport: recording(stream, &sent)}, config.Model{Provider: "openai", APIKey: secret.New(testKey)})
	reply := complete(t, model, hello())
	if u := reply.Usage; reply.Message.Text != "One\n\nTwo" || u.Input != 5 || u.CacheRead != 4 || u.Output != 2 {
		t.Errorf("got %+v", reply)
	}
	complete(t, model, answered(t, hello(), reply))
	contains(t, sent, `"store":false`, `"strict":false`, `"include":["reasoning.encrypted_content"]`,
		`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"whole"},{"type":"message","role":"assistant","content":"One\n\n","phase":"commentary"},`+
			`{"type":"message","role":"assistant","content":"Two","phase":"final_answer"}]}`)
}

func TestEachEndOfAResponseIsNamed(t *testing.T) {
	for stream, want := range map[string]error{
		`{"status":"completed","output":[{"type":"message","content":[{"text":"Hi"}]}]}`:                              nil,
		`{"status":"completed","output":[{"type":"message","content":[{"refusal":"No."}]}]}`:                          llm.ErrRefused,
		events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`):        llm.ErrRefused,
		events(`{"type":"response.incomplete","response":{}}`):                                                        llm.ErrCutOff,
		events(`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"Long"}}}`): llm.ErrContextFull,
		events(`{"type":"error","error":{"code":"context_length_exceeded","message":"Long"}}`):                        llm.ErrContextFull,
	} {
		synctest.Test(t, func(t *testing.T) {
			reply, err := offline(t, always(200, stream), "responses").Complete(t.Context(), hello(), nil)
			if !errors.Is(err, want) || err == nil && reply.Message.Text != "Hi" {
				t.Errorf("%s gave %+v, %v", stream, reply, err)
			}
		})
	}
}

func TestOpenAIAtAnAddressWithOnlyChat(t *testing.T) {
	for _, status := range []int{0, 200, 400, 401, 403, 404, 405, 500, 501} {
		var paths []string
		client := &http.Client{Transport: inMemory(func(r *http.Request) (*http.Response, error) {
			if paths = append(paths, r.URL.Path); r.URL.Path == "/v1/responses" && status != 0 {
				return always(status, `{"error":"no"}`)(r)
			}
			return always(200, deltas(`{"content":"Hi"}`))(r)
		})}
		kept := notes{}
		for range 2 {
			model := chain(t, client, config.Model{Provider: "openai", APIURL: "http://gateway.invalid", APIKey: secret.New(testKey)})
			model.RememberIn(kept)
			complete(t, model, hello())
		}
		if got := strings.Join(paths, " "); got != "/v1/responses /v1/chat/completions /v1/chat/completions" {
			t.Errorf("%d: %s", status, got)
		}
	}
	half := modeltest.StartScript(t, rejecting("unsupported item", func(r modeltest.Request) bool {
		return r.Protocol == modeltest.Responses && len(r.Messages) > 1
	}), modeltest.Options{})
	model := chain(t, half.Client(), config.Model{Provider: "openai", APIURL: half.URL, APIKey: secret.New(testKey)})
	complete(t, model, hello())
	complete(t, model, conversation(user("one"), said("Yes."), user("two")))

	server := modeltest.StartScript(t, echo, modeltest.Options{ChatOnly: true, Models: []string{"blind"}})
	m := server.Model(modeltest.Responses)
	_, err := chain(t, server.Client(), m).Complete(t.Context(), hello(), nil)
	failsClearly(t, err, "no model API")
	m.Protocol = ""
	complete(t, chain(t, server.Client(), m), conversation(showing(noise(2, 2))))
}

func TestReasoningEffort(t *testing.T) {
	for _, c := range []struct {
		protocol             modeltest.Protocol
		effort, sent, denial string
	}{
		{modeltest.Responses, "xhigh", `"reasoning":{"effort":"xhigh"}`, "Unsupported parameter: 'reasoning.effort'"},
		{modeltest.OpenAI, "low", `"reasoning_effort":"low"`, "Unrecognized request argument supplied: reasoning_effort"},
		{modeltest.Anthropic, "minimal", `"output_config":{"effort":"low"}`, "This model does not support the effort parameter."},
		{modeltest.Anthropic, "none", `"thinking":{"type":"disabled"}`, `"thinking.type.disabled" is not supported for this model.`},
		{modeltest.Ollama, "max", `"think":"high"`, `"m" does not support thinking`},
		{modeltest.Ollama, "none", `"think":false`, "invalid think value"},
	} {
		server := modeltest.StartScript(t, rejecting(c.denial, sends(c.sent[:strings.IndexByte(c.sent, ':')])), modeltest.Options{})
		m, req, notices := server.Model(c.protocol), hello(), 0
		m.ReasoningEffort, req.Notify = c.effort, func(string) { notices++ }
		model := chain(t, server.Client(), m)
		complete(t, model, req)
		complete(t, model, req)
		if contains(t, string(server.Requests()[0].Body), c.sent); len(server.Requests()) != 3 || notices != 1 {
			t.Errorf("%s: %d requests and %d notices", c.sent, len(server.Requests()), notices)
		}
	}
}

func TestS6HeadersGoOnlyToTheirService(t *testing.T) {
	const token = "gateway-0123456789"
	eachProtocol(t, func(t *testing.T, p modeltest.Protocol) {
		first, second := modeltest.Start(t, modeltest.Reply{Status: 403, Error: "not " + token}), modeltest.Start(t, modeltest.Reply{Status: 403})
		m := first.Model(p)
		m.Headers = map[string]*secret.Value{"x-auth": new(secret.New("Bearer " + token))}
		_, err := chain(t, first.Client(), m, second.Model(p)).Complete(t.Context(), hello(), nil)
		failsClearly(t, err, "not [redacted]")
		if first.Requests()[0].Header.Get("X-Auth") != "Bearer "+token || second.Requests()[0].Header.Get("X-Auth") != "" {
			t.Error("the header went astray")
		}
	})
	for want, m := range map[string]config.Model{
		`"a b" cannot be sent`: {Provider: "ollama", Headers: map[string]*secret.Value{"a b": new(secret.New("x"))}},
		`"a" cannot be sent`:   {Provider: "ollama", Headers: map[string]*secret.Value{"a": new(secret.New(testKey + "\nb: c"))}},
		"protocol of its own":  {Provider: "ollama", Protocol: "chat"},
	} {
		_, err := provider.Resolve(m, environment())
		failsClearly(t, err, want)
	}
}

func TestARetiredDefaultIsReplaced(t *testing.T) {
	r := restarts(t, modeltest.Anthropic, func(r modeltest.Request) modeltest.Reply {
		// Lists can hold models that are gone.
		if r.Model == "claude-sonnet-5" {
			return modeltest.Reply{Status: 404, Error: "Model not found"}
		}
		return echo(r)
	}, "unheard-of", "claude-fable-5", "claude-haiku-4-5", "claude-sonnet-4-6", "claude-sonnet-5")
	r.model.Name = "claude-sonnet-5-6"
	_, err := r.complete(hello())
	failsClearly(t, err, "does not know the model")

	r.model.Name = ""
	if got := r.recovers(hello(), "no longer offers claude-sonnet-5-6, so claude-sonnet-4-6").Model; got != "claude-sonnet-4-6" {
		t.Errorf("%s was asked", got)
	}
	if m := r.chain().Primary(); m.Name != "claude-sonnet-4-6" || *m.OutputPrice != 15 {
		t.Errorf("the model in force is %+v", m)
	}
}

func lists() map[string]string {
	return map[string]string{
		`{"data":[{"id":"a","context_length":9,"pricing":{"prompt":"0.0000003","completion":"0"},"architecture":{"input_modalities":["image"]}}]}`: `"a","context_window":9,"input_price":0.3,"output_price":0,"vision":true}]`,
		`[{"id":"e","type":"embedding"},{"id":"a","context_window":9,"pricing":{"prompt":1}}]`:                                                     `"a","context_window":9}]`,
		`{"data":[{"id":"a","max_input_tokens":9,"capabilities":{"image_input":{"supported":false}}}]}`:                                            `"a","context_window":9,"vision":false}]`,
		`{"data":[{"id":"models/gemini-3.8-flash","capabilities":[]},{"id":""}]}`:                                                                  `"gemini-3.8-flash","context_window":1048576,"input_price":1.5,"output_price":7.5,"vision":true}]`,
	}
}

func offersIn(t *testing.T, list string) string {
	m := resolve(t, config.Model{Provider: "gemini", APIKey: secret.New(testKey)})
	offers, _ := provider.Offers(t.Context(), m, &http.Client{Transport: always(200, list)})
	text, err := json.Marshal(offers)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEachShapeOfListIsRead(t *testing.T) {
	for list, want := range lists() {
		if got := offersIn(t, list); got != `[{"provider":"gemini","model":`+want {
			t.Errorf("%s gave %s", list, got)
		}
	}
}

func FuzzLists(f *testing.F) {
	for list := range lists() {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) { offersIn(t, list) })
}

func TestASignInThatFailsSaysSo(t *testing.T) {
	for want, answer := range map[string]inMemory{
		"did not accept the code (HTTP 403) Invalid code": always(403, `{"error":{"message":"Invalid code"}}`),
		"gave no key":  always(200, `{}`),
		"cannot reach": func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF },
	} {
		signIn, _ := provider.NewSignIn(config.Model{Provider: "openrouter"}, &http.Client{Transport: answer})
		_, err := signIn.Key(t.Context(), "code")
		failsClearly(t, err, want)
	}
	_, err := provider.NewSignIn(config.Model{Provider: "anthropic"}, nil)
	failsClearly(t, err, "no sign-in for other apps")
}
