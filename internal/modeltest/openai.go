package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"baihu/internal/llm"
)

type openAI struct{}

func (openAI) parse(r *Request) error {
	var body struct {
		Model   string
		Stream  bool
		Options struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
		Tools    functionTools
		Messages []struct {
			Role      llm.Role
			Content   blocks
			CallID    string `json:"tool_call_id"`
			ToolCalls []struct {
				ID, Type string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.Stream, r.wantsUsage, r.Tools = body.Model, body.Stream, body.Options.IncludeUsage, body.Tools.specs()
	if body.Tools != nil && len(body.Tools) == 0 {
		return errors.New("tools: the array must not be empty")
	}
	for _, in := range body.Messages {
		m := llm.Message{Role: in.Role, Text: in.Content.text(), CallID: in.CallID}
		if in.Role == "system" || in.Role == "developer" {
			r.System += m.Text
			continue
		}
		for _, part := range in.Content {
			if part.Type == "image_url" {
				image, err := imageAt(part.ImageURL.URL)
				if err != nil {
					return err
				}
				m.Images = append(m.Images, image)
			}
		}
		for _, call := range in.ToolCalls {
			if call.Type != "function" {
				return errors.New("tool_calls: type must be function")
			}
			m.Calls = append(m.Calls, llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		r.Messages = append(r.Messages, m)
	}
	return nil
}

func (openAI) complaint(status int, message string) object {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	code := map[int]any{401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}[status]
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": code}}
}

func (openAI) event(w io.Writer, item object) { fmt.Fprintf(w, "data: %s\n\n", encode(item)) }

func (openAI) envelope(r Request, kind string, choices ...object) object {
	return object{"id": "chatcmpl-test", "object": kind, "created": r.Time.Unix(), "model": r.Model, "choices": append([]object{}, choices...)}
}

func (o openAI) delta(w io.Writer, r Request, delta object, finishReason any) {
	o.event(w, o.envelope(r, "chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finishReason}))
}

func (o openAI) content(w io.Writer, r Request, reply Reply) {
	o.delta(w, r, object{"role": "assistant", "content": ""}, nil)
	for _, piece := range pieces(reply.Thinking) {
		o.delta(w, r, object{"reasoning_content": piece}, nil)
	}
	for _, piece := range pieces(reply.Text) {
		o.delta(w, r, object{"content": piece}, nil)
	}
	for i, call := range reply.Calls {
		start := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		o.delta(w, r, object{"tool_calls": []object{start}}, nil)
		for _, piece := range pieces(call.Arguments) {
			o.delta(w, r, object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
}

func (o openAI) ending(w io.Writer, r Request, reply Reply) {
	o.delta(w, r, object{}, stopReason(reply, "length", "tool_calls", "stop"))
	if r.wantsUsage {
		last := o.envelope(r, "chat.completion.chunk")
		last["usage"] = o.usage(*reply.Usage)
		o.event(w, last)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (o openAI) whole(r Request, reply Reply) object {
	message := object{"role": "assistant", "content": reply.Text}
	var calls []object
	for _, call := range reply.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	if reply.Thinking != "" {
		message["reasoning_content"] = reply.Thinking
	}
	body := o.envelope(r, "chat.completion", object{"index": 0, "message": message, "finish_reason": stopReason(reply, "length", "tool_calls", "stop")})
	body["usage"] = o.usage(*reply.Usage)
	return body
}

func (openAI) usage(u llm.Usage) object {
	usage := object{
		"prompt_tokens": u.Prompt(), "completion_tokens": u.Output, "total_tokens": u.Prompt() + u.Output,
		"prompt_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
	}
	if u.Priced {
		usage["cost"] = float64(u.MicroUSD) / 1e6
	}
	return usage
}

func (s *Server) listOpenAI(w http.ResponseWriter, r *http.Request) {
	if s.wrongKey(cmp.Or(r.Header.Get("X-Api-Key"), bearer(r))) {
		writeJSON(w, http.StatusUnauthorized, openAI{}.complaint(http.StatusUnauthorized, "Incorrect API key provided"))
		return
	}
	list := []object{}
	for _, name := range s.models() {
		list = append(list, object{"id": name, "object": "model", "created": 0, "owned_by": "modeltest"})
	}
	writeJSON(w, http.StatusOK, object{"object": "list", "data": list})
}
