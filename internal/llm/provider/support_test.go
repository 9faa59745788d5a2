package provider_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/llm/provider"
	"baihu/internal/modeltest"
	"baihu/internal/secret"
)

const testKey = modeltest.DefaultKey

func environment(pairs ...string) func(string) string {
	return func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return ""
	}
}

func resolve(t testing.TB, m config.Model, variables ...string) config.Model {
	t.Helper()
	m, err := provider.Resolve(m, environment(variables...))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func chain(t testing.TB, client *http.Client, models ...config.Model) *provider.Chain {
	t.Helper()
	for i := range models {
		models[i] = resolve(t, models[i])
	}
	c, err := provider.New(models, func(config.Model) *http.Client { return client })
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func connect(t testing.TB, s *modeltest.Server, p modeltest.Protocol) *provider.Chain {
	return chain(t, s.Client(), s.Model(p))
}

func eachProtocol(t *testing.T, test func(*testing.T, modeltest.Protocol)) {
	for _, p := range modeltest.Protocols() {
		t.Run(string(p), func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// inMemory answers without a network, so it can be fed any bytes and run on a fake clock.
type inMemory func(*http.Request) (*http.Response, error)

func (f inMemory) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func offline(t testing.TB, answer inMemory, providers ...string) *provider.Chain {
	var models []config.Model
	for _, name := range providers {
		m := modeltest.Protocol(name).Settings()
		m.Name, m.APIURL, m.APIKey = "m", "http://"+name+".invalid", secret.New(testKey)
		models = append(models, m)
	}
	return chain(t, &http.Client{Transport: answer}, models...)
}

func response(status int, body io.Reader, header ...string) (*http.Response, error) {
	r := &http.Response{StatusCode: status, Body: io.NopCloser(body), Header: http.Header{}}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return r, nil
}

func always(status int, body string, header ...string) inMemory {
	return func(*http.Request) (*http.Response, error) {
		return response(status, strings.NewReader(body), header...)
	}
}

// recording answers with a stream and keeps the body of the last request.
func recording(stream string, sent *string) inMemory {
	return func(r *http.Request) (*http.Response, error) {
		body, _ := io.ReadAll(r.Body)
		*sent = string(body)
		return response(http.StatusOK, strings.NewReader(stream))
	}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// deltas is a complete stream in OpenAI's protocol.
func deltas(all ...string) string {
	var data []string
	for _, delta := range all {
		data = append(data, `{"choices":[{"delta":`+delta+`}]}`)
	}
	return events(append(data, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`, "[DONE]")...)
}

func user(text string) llm.Message { return llm.Message{Role: llm.User, Text: text} }

func conversation(messages ...llm.Message) llm.Request {
	return llm.Request{
		System:   "Be brief.",
		Tools:    []llm.ToolSpec{{Name: "shell", Description: "Runs a command.", Schema: json.RawMessage(`{"type":"object","properties":{}}`)}},
		Messages: messages,
	}
}

func hello() llm.Request { return conversation(user("hello")) }

func complete(t testing.TB, model llm.Model, req llm.Request) llm.Reply {
	t.Helper()
	reply, err := model.Complete(t.Context(), req, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// answered continues a request with a reply, as read back from the database, and its results.
func answered(t testing.TB, req llm.Request, reply llm.Reply) llm.Request {
	t.Helper()
	var stored llm.Message
	data, _ := json.Marshal(reply.Message)
	if err := json.Unmarshal(data, &stored); err != nil {
		t.Fatal(err)
	}
	req.Messages = append(req.Messages, stored)
	for _, call := range stored.Calls {
		req.Messages = append(req.Messages, llm.Message{Role: llm.Tool, CallID: call.ID, Text: "result of " + call.Name})
	}
	return req
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is missing from %s", part, text)
		}
	}
}

// failsClearly checks for one line that names the cause, with advice and without the key.
func failsClearly(t testing.TB, err error, cause string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", cause)
	}
	contains(t, err.Error(), cause)
	if all := err.Error() + hint.Of(err); hint.Of(err) == "" || strings.Contains(all, testKey) || strings.ContainsAny(all, "\n\x1b") {
		t.Errorf("error %q with hint %q", err, hint.Of(err))
	}
}
