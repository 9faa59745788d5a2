// Package modeltest is a scripted model server for tests and benchmarks. The product never links it.
//
// One server on loopback speaks four protocols, streamed or not: OpenAI's two at /v1/responses,
// /v1/chat/completions and /v1/models, Anthropic's at /v1/messages, and Ollama's at /api/chat,
// /api/tags and /api/show. It answers at once. Like the real services it rejects a wrong key, an
// unknown model, an over-long prompt, bad roles and IDs, unpaired calls and results, empty
// content, and on Anthropic's protocol a missing version or max_tokens, more than four cache marks
// and altered thinking. A rejected request is recorded but does not reach the script.
//
// A script is a list of replies:
//
//	server := modeltest.Start(t,
//		modeltest.Calls(modeltest.Call("shell", `{"command":"ls"}`)),
//		modeltest.Text("Done."))
//	model := server.Model(modeltest.Anthropic) // or server.TOML(…) for a whole config.toml
//
// or a function of the request, which needs no [testing.T]:
//
//	server := modeltest.New(func(r modeltest.Request) modeltest.Reply {
//		return modeltest.Text("You said: " + r.Last().Text)
//	}, modeltest.Options{Key: "the only key accepted"})
//	defer server.Close()
//
// [Reply] has the ways to fail, [Unreliable] picks among them at random, and [Server.Requests] returns what was asked.
package modeltest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"baihu/internal/config"
	"baihu/internal/llm"
	"baihu/internal/secret"
)

// Protocol is a wire protocol.
type Protocol string

// The protocols.
const (
	OpenAI    Protocol = "openai"
	Responses Protocol = "responses"
	Anthropic Protocol = "anthropic"
	Ollama    Protocol = "ollama"
)

// Protocols lists them all, for a suite to range over.
func Protocols() []Protocol { return []Protocol{OpenAI, Anthropic, Ollama, Responses} }

// Settings returns the provider that speaks a protocol, with the api_protocol that chooses it.
func (p Protocol) Settings() config.Model {
	switch p {
	case OpenAI:
		return config.Model{Provider: "openai", Protocol: "chat"}
	case Responses:
		return config.Model{Provider: "openai", Protocol: "responses"}
	}
	return config.Model{Provider: string(p)}
}

// What [Server.Model] and [Server.TOML] use unless [Options] says otherwise.
const (
	DefaultModel = "test-model"
	DefaultKey   = "sk-test-0123456789abcdef"
)

// Options make a server stricter.
type Options struct {
	// Key is the only key accepted. If it is empty, any is. Ollama's protocol never needs one.
	Key string
	// Models are the only models accepted and listed. If it is nil, any is accepted and
	// DefaultModel is listed. A name with "embed" in it is described as unable to chat, and one
	// with "notools" as unable to call tools. One with "binds" ties its thinking to the conversation.
	// One with "blind" rejects pictures.
	Models []string
	// ContextWindow is the longest prompt accepted, at four bytes of request to a token.
	ContextWindow int
	// ChatOnly leaves the Responses protocol out, as many compatible servers do.
	ChatOnly bool
	// Unrecorded keeps no requests, for a long run.
	Unrecorded bool
}

// Request is what a client asked, in the same form for every protocol.
type Request struct {
	llm.Request
	Protocol Protocol
	Model    string
	// Key is the credential that was presented.
	Key    string
	Stream bool
	Header http.Header
	Body   []byte
	Time   time.Time
	// Sent is the time that came with the newest message that has one. Messages are given without it.
	Sent string
	// Rejected is why the server refused the request, or "".
	Rejected string

	wantsUsage, wantsReasoning bool
}

// Last returns the newest message.
func (r Request) Last() llm.Message { return r.Messages[len(r.Messages)-1] }

// Reply is what the server does with a request.
type Reply struct {
	Text string
	// Calls are made in parallel. One with no ID is given one.
	Calls []llm.ToolCall
	// Thinking is sent as a signed block, as reasoning_content, as encrypted reasoning, or as Ollama's thinking.
	Thinking string
	// Usage is worked out from the sizes if it is nil. If it is Priced, OpenAI's protocol gives the cost.
	Usage *llm.Usage

	// Status, if set, makes the reply an HTTP error with Error as its message.
	Status     int
	RetryAfter string
	// Error without a Status is reported in the stream, after the content.
	Error string
	// CutOff ends the stream after the content, without saying that the reply is complete.
	CutOff bool
	// Length ends the reply as if it had reached the output limit.
	Length bool
	// Hang sends any content and then nothing more, until the client leaves or the server closes.
	Hang bool
}

// Text is a reply of plain text.
func Text(text string) Reply { return Reply{Text: text} }

// Calls is a reply of parallel calls.
func Calls(calls ...llm.ToolCall) Reply { return Reply{Calls: calls} }

// Call is a call with arguments in JSON.
func Call(name, arguments string) llm.ToolCall { return llm.ToolCall{Name: name, Arguments: arguments} }

// Script answers requests. It may be called concurrently.
type Script func(Request) Reply

// Replies is a script that gives each reply once, and after that an error that is not retried.
func Replies(replies ...Reply) Script {
	var asked atomic.Int64
	return func(Request) Reply {
		if n := int(asked.Add(1)); n <= len(replies) {
			return replies[n-1]
		}
		return Reply{Status: http.StatusBadRequest, Error: fmt.Sprintf("the script has only %d replies", len(replies))}
	}
}

// Server is a running scripted server.
type Server struct {
	// URL is http://127.0.0.1:PORT, which serves as api_url on every protocol.
	URL string

	script  Script
	options Options
	server  *httptest.Server
	closing chan struct{}
	close   sync.Once
	lastID  atomic.Int64

	mutex    sync.Mutex
	requests []Request
}

// New starts a server, which the caller closes.
func New(script Script, options Options) *Server {
	s := &Server{script: script, options: options, closing: make(chan struct{})}
	s.server = httptest.NewServer(s.routes())
	s.URL = s.server.URL
	return s
}

// Start starts a server that gives these replies and closes with the test.
func Start(t testing.TB, replies ...Reply) *Server {
	return StartScript(t, Replies(replies...), Options{})
}

// StartScript starts a server that closes with the test.
func StartScript(t testing.TB, script Script, options Options) *Server {
	s := New(script, options)
	t.Cleanup(s.Close)
	return s
}

// Close stops the server, and any reply that hangs.
func (s *Server) Close() {
	s.close.Do(func() { close(s.closing) })
	s.server.Close()
}

// Address is the server's host:port, as allow_private wants it.
func (s *Server) Address() string { return s.server.Listener.Addr().String() }

// Client returns an HTTP client for the server.
func (s *Server) Client() *http.Client { return s.server.Client() }

// InProcess returns a client that reaches the server with no network, for a test on a fake clock.
func (s *Server) InProcess() *http.Client {
	return &http.Client{Transport: direct{s.server.Config.Handler}}
}

type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

// Requests returns the chat requests so far, rejected ones included.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// Model is the configuration that reaches this server on a protocol.
func (s *Server) Model(protocol Protocol) config.Model {
	m := protocol.Settings()
	m.Name, m.APIURL = DefaultModel, s.URL
	if len(s.options.Models) > 0 {
		m.Name = s.options.Models[0]
	}
	if protocol != Ollama {
		m.APIKey = secret.New(cmp.Or(s.options.Key, DefaultKey))
	}
	return m
}

// TOML is a config.toml that reaches this server on a protocol. More sections may be appended.
func (s *Server) TOML(protocol Protocol) string {
	m := s.Model(protocol)
	text := fmt.Sprintf("default_provider = %q\ndefault_model = %q\napi_url = %q\n", m.Provider, m.Name, m.APIURL)
	if m.Protocol != "" {
		text += fmt.Sprintf("api_protocol = %q\n", m.Protocol)
	}
	if m.APIKey.IsSet() {
		text += fmt.Sprintf("api_key = %q\n", m.APIKey.Reveal())
	}
	return text + fmt.Sprintf("\n[network]\nallow_private = [%q]\n", s.Address())
}
