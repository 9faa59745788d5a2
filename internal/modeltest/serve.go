package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"baihu/internal/llm"
)

// object is a JSON object on its way out.
type object = map[string]any

// dialect is one protocol's side of the server. It shares no code with the clients that it checks.
type dialect interface {
	// parse fills in the request from its body, or says why the real service would not.
	parse(r *Request) error
	// complaint is the body of an error.
	complaint(status int, message string) object
	// whole is a reply that is not streamed.
	whole(r Request, reply Reply) object
	// content and ending are the two halves of a streamed reply.
	content(w io.Writer, r Request, reply Reply)
	ending(w io.Writer, r Request, reply Reply)
	// event writes one item of a stream.
	event(w io.Writer, item object)
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.chat(OpenAI, openAI{}))
	if !s.options.ChatOnly {
		mux.Handle("POST /v1/responses", s.chat(Responses, responses{}))
	}
	mux.Handle("POST /v1/messages", s.chat(Anthropic, anthropic{}))
	mux.Handle("POST /api/chat", s.chat(Ollama, ollama{}))
	mux.HandleFunc("GET /v1/models", s.listOpenAI)
	mux.HandleFunc("GET /api/tags", s.listOllama)
	mux.HandleFunc("POST /api/show", s.showOllama)
	return mux
}

func (s *Server) chat(protocol Protocol, d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, incoming *http.Request) {
		r := Request{Protocol: protocol, Header: incoming.Header, Time: time.Now(), Key: bearer(incoming)}
		if protocol == Anthropic {
			r.Key = cmp.Or(incoming.Header.Get("X-Api-Key"), r.Key)
		}
		r.Body, _ = io.ReadAll(incoming.Body)
		reply := s.admit(&r, d)
		r.Rejected = reply.Error
		if !s.options.Unrecorded {
			s.mutex.Lock()
			s.requests = append(s.requests, r)
			s.mutex.Unlock()
		}
		if r.Rejected == "" {
			reply = s.complete(r, s.script(r))
		}
		respond(w, d, r, reply)
		if reply.Hang {
			select {
			case <-incoming.Context().Done():
			case <-s.closing:
			}
		}
	}
}

// admit returns the error that the real service would give, if any.
func (s *Server) admit(r *Request, d dialect) Reply {
	err := d.parse(r)
	r.takeTimes()
	if err == nil {
		err = checkConversation(*r)
	}
	size, window := len(r.Body)/4, s.options.ContextWindow
	switch {
	case r.Protocol != Ollama && s.wrongKey(r.Key), r.Protocol == Anthropic && r.Key == "":
		return Reply{Status: http.StatusUnauthorized, Error: "Incorrect API key provided: " + r.Key}
	case err != nil:
		return Reply{Status: http.StatusBadRequest, Error: err.Error()}
	case r.Model == "", s.options.Models != nil && !slices.Contains(s.options.Models, r.Model):
		return Reply{Status: http.StatusNotFound, Error: map[Protocol]string{
			OpenAI:    "The model `" + r.Model + "` does not exist or you do not have access to it.",
			Responses: "The requested model '" + r.Model + "' does not exist.",
			Anthropic: "model: " + r.Model,
			Ollama:    "model '" + r.Model + "' not found",
		}[r.Protocol]}
	case r.Protocol == Ollama && len(r.Tools) > 0 && !slices.Contains(capabilities(r.Model), "tools"):
		return Reply{Status: http.StatusBadRequest, Error: r.Model + " does not support tools"}
	case strings.Contains(r.Model, "blind") && slices.ContainsFunc(r.Messages, func(m llm.Message) bool { return m.Images != nil }):
		return Reply{Status: http.StatusBadRequest, Error: "unknown variant `image_url`, expected `text`"}
	case window > 0 && size > window:
		return Reply{Status: http.StatusBadRequest, Error: map[Protocol]string{
			OpenAI:    fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, size),
			Responses: "Your input exceeds the context window of this model. Please adjust your input and try again.",
			Anthropic: fmt.Sprintf("prompt is too long: %d tokens > %d maximum", size, window),
			Ollama:    "the input length exceeds the context length",
		}[r.Protocol]}
	}
	return Reply{}
}

func (s *Server) wrongKey(key string) bool { return s.options.Key != "" && key != s.options.Key }

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// complete fills in what a script may leave out.
func (s *Server) complete(r Request, reply Reply) Reply {
	size := len(reply.Text) + len(reply.Thinking)
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("call_%d", s.lastID.Add(1)))
		size += len(call.Name) + len(call.Arguments)
	}
	if reply.Usage == nil {
		reply.Usage = &llm.Usage{Input: int64(len(r.Body) / 4), Output: int64(size/4 + 1)}
	}
	return reply
}

func respond(w http.ResponseWriter, d dialect, r Request, reply Reply) {
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	switch {
	case reply.Status != 0:
		writeJSON(w, reply.Status, d.complaint(reply.Status, cmp.Or(reply.Error, http.StatusText(reply.Status))))
	case reply.Hang && (!r.Stream || reply.Text == "" && reply.Calls == nil):
	case !r.Stream:
		writeJSON(w, http.StatusOK, d.whole(r, reply))
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		if r.Protocol == Ollama {
			w.Header().Set("Content-Type", "application/x-ndjson")
		}
		stream := &numbered{Writer: w}
		d.content(stream, r, reply)
		if reply.Error != "" {
			d.event(stream, d.complaint(http.StatusInternalServerError, reply.Error))
		} else if !reply.CutOff && !reply.Hang {
			d.ending(stream, r, reply)
		}
		_ = http.NewResponseController(w).Flush()
	}
}

// numbered is a stream that counts its events, for the protocol that numbers them.
type numbered struct {
	io.Writer
	events int
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body))
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// pieces divides text as a stream would.
func pieces(text string) (all []string) {
	for piece := range slices.Chunk([]rune(text), 16) {
		all = append(all, string(piece))
	}
	return all
}

// asJSON is a call's arguments for the protocols that embed them. Broken ones go as a string.
func asJSON(arguments string) any {
	if arguments = cmp.Or(arguments, "{}"); json.Valid([]byte(arguments)) {
		return json.RawMessage(arguments)
	}
	return arguments
}

// stopReason picks a protocol's word for why a reply ended.
func stopReason(reply Reply, length, calls, done string) string {
	switch {
	case reply.Length:
		return length
	case len(reply.Calls) > 0:
		return calls
	}
	return done
}

func (s *Server) models() []string {
	if s.options.Models == nil {
		return []string{DefaultModel}
	}
	return s.options.Models
}

var sentLine = regexp.MustCompile(`(?m)\n\n\[Sent (\w+day \d{4}-.*)\]$`)

func (r *Request) takeTimes() {
	for i, m := range r.Messages {
		if at := sentLine.FindStringSubmatchIndex(m.Text); m.Role == llm.User && at != nil {
			r.Sent, r.Messages[i].Text = m.Text[at[2]:at[3]], m.Text[:at[0]]+m.Text[at[1]:]
		}
	}
}
