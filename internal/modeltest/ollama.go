package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"baihu/internal/llm"
)

type ollama struct{}

func (ollama) parse(r *Request) error {
	var body struct {
		Model    string
		Stream   *bool
		Tools    functionTools
		Messages []struct {
			Role      llm.Role
			Content   string
			Images    [][]byte
			CallID    string `json:"tool_call_id"`
			ToolCalls []struct {
				ID       string
				Function struct {
					Name      string
					Arguments json.RawMessage
				}
			} `json:"tool_calls"`
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.Stream, r.Tools = body.Model, body.Stream == nil || *body.Stream, body.Tools.specs()
	for _, in := range body.Messages {
		if in.Role == "system" {
			r.System += in.Content
			continue
		}
		m := llm.Message{Role: in.Role, Text: in.Content, CallID: in.CallID}
		for _, data := range in.Images {
			m.Images = append(m.Images, llm.Image{MediaType: http.DetectContentType(data), Data: data})
		}
		for _, call := range in.ToolCalls {
			m.Calls = append(m.Calls, llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: string(call.Function.Arguments)})
		}
		r.Messages = append(r.Messages, m)
	}
	return nil
}

func (ollama) complaint(_ int, message string) object { return object{"error": message} }

func (ollama) event(w io.Writer, item object) { fmt.Fprintf(w, "%s\n", encode(item)) }

func (ollama) chunk(r Request, part Reply) object {
	message := object{"role": "assistant", "content": part.Text}
	if part.Thinking != "" {
		message["thinking"] = part.Thinking
	}
	var calls []object
	for i, call := range part.Calls {
		calls = append(calls, object{"id": call.ID, "function": object{"index": i, "name": call.Name, "arguments": asJSON(call.Arguments)}})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return object{"model": r.Model, "created_at": r.Time, "message": message, "done": false}
}

func (o ollama) content(w io.Writer, r Request, reply Reply) {
	for _, piece := range pieces(reply.Thinking) {
		o.event(w, o.chunk(r, Reply{Thinking: piece}))
	}
	for _, piece := range pieces(reply.Text) {
		o.event(w, o.chunk(r, Text(piece)))
	}
	if reply.Calls != nil {
		o.event(w, o.chunk(r, Calls(reply.Calls...)))
	}
}

func (o ollama) ending(w io.Writer, r Request, reply Reply) {
	o.event(w, o.whole(r, Reply{Usage: reply.Usage, Length: reply.Length}))
}

func (o ollama) whole(r Request, reply Reply) object {
	last := o.chunk(r, reply)
	last["done"], last["done_reason"] = true, stopReason(reply, "length", "stop", "stop")
	last["prompt_eval_count"], last["eval_count"] = reply.Usage.Prompt(), reply.Usage.Output
	return last
}

func capabilities(model string) []string {
	switch {
	case strings.Contains(model, "embed"):
		return []string{"embedding"}
	case strings.Contains(model, "notools"):
		return []string{"completion"}
	}
	return []string{"completion", "tools"}
}

func (s *Server) listOllama(w http.ResponseWriter, _ *http.Request) {
	list := []object{}
	for _, name := range s.models() {
		list = append(list, object{"name": name, "model": name})
	}
	writeJSON(w, http.StatusOK, object{"models": list})
}

func (s *Server) showOllama(w http.ResponseWriter, r *http.Request) {
	var body struct{ Model string }
	if json.NewDecoder(r.Body).Decode(&body) != nil || !slices.Contains(s.models(), body.Model) {
		writeJSON(w, http.StatusNotFound, object{"error": "model '" + body.Model + "' not found"})
		return
	}
	writeJSON(w, http.StatusOK, object{"capabilities": capabilities(body.Model)})
}
