package modeltest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"baihu/internal/llm"
)

type anthropic struct{}

func signature(thinking string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(thinking))) }

// binding ends the signatures of a model that ties its thinking to how the conversation starts.
func binding(r Request) string {
	if !strings.Contains(r.Model, "binds") || len(r.Messages) == 0 {
		return ""
	}
	return signature(r.System + "\x00" + r.Messages[0].Text)
}

func (a anthropic) parse(r *Request) error {
	var body struct {
		Model     string
		Stream    bool
		MaxTokens int `json:"max_tokens"`
		System    blocks
		Thinking  struct {
			Type    string
			Binding struct {
				OnMismatch string `json:"prefix_mismatch_behavior"`
			} `json:"block_binding"`
		}
		Tools []struct {
			Name, Description string
			InputSchema       json.RawMessage `json:"input_schema"`
			CacheControl      json.RawMessage `json:"cache_control"`
		}
		Messages []struct {
			Role    llm.Role
			Content blocks
		}
	}
	switch err := json.Unmarshal(r.Body, &body); {
	case err != nil:
		return err
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("anthropic-version: header is required")
	case body.MaxTokens < 1:
		return errors.New("max_tokens: field required")
	case body.Thinking.Binding.OnMismatch != "" && (body.Thinking.Type != "adaptive" || r.Header.Get("Anthropic-Beta") != "thinking-binding-controls-2026-08-01"):
		return errors.New("thinking.block_binding: Extra inputs are not permitted")
	}
	r.Model, r.Stream, r.System = body.Model, body.Stream, body.System.text()
	all := slices.Clone(body.System)
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, llm.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema})
		all = append(all, block{Type: "tool", CacheControl: tool.CacheControl})
	}
	for i, in := range body.Messages {
		if in.Role != llm.User && in.Role != llm.Assistant || len(in.Content) == 0 {
			return fmt.Errorf("messages.%d: needs content, and the role user or assistant", i)
		}
		r.Messages = append(r.Messages, a.neutral(in.Role, in.Content)...)
		all = append(all, in.Content...)
	}
	for _, b := range all {
		if b.Type == "thinking" && !strings.HasSuffix(b.Signature, binding(*r)) && body.Thinking.Binding.OnMismatch != "drop_block" {
			return errors.New("invalid `signature` in `thinking` block. The block is bound to a different conversation")
		}
	}
	return a.checkBlocks(all)
}

// neutral gives each result a message of its own, keeping the order so that a misplaced one shows.
func (anthropic) neutral(role llm.Role, content blocks) (messages []llm.Message) {
	for _, b := range content {
		if b.Type == "tool_result" {
			messages = append(messages, llm.Message{Role: llm.Tool, CallID: b.ToolUseID, Text: b.Content.text(), Images: b.Content.images(), Failed: b.IsError})
			continue
		}
		if len(messages) == 0 || messages[len(messages)-1].Role != role {
			messages = append(messages, llm.Message{Role: role})
		}
		m := &messages[len(messages)-1]
		m.Text += b.Text
		switch b.Type {
		case "image":
			m.Images = append(m.Images, b.Source)
		case "tool_use":
			m.Calls = append(m.Calls, llm.ToolCall{ID: b.ID, Name: b.Name, Arguments: string(b.Input)})
		}
	}
	return messages
}

func (anthropic) checkBlocks(all blocks) error {
	marks, brief := 0, false
	for _, b := range all {
		switch {
		case b.Type == "text" && strings.TrimSpace(b.Text) == "":
			return errors.New("text content blocks must contain non-whitespace text")
		case b.Type == "tool_result" && b.IsError && b.Content.text() == "":
			return errors.New("tool_result: content cannot be empty if is_error is true")
		case b.Type == "thinking" && (b.Thinking == nil || !strings.HasPrefix(b.Signature, signature(*b.Thinking))):
			return errors.New("invalid signature in thinking block")
		case brief && bytes.Contains(b.CacheControl, []byte(`"1h"`)):
			return errors.New("a cache_control block of an hour must not come after one of five minutes")
		case b.CacheControl != nil:
			marks, brief = marks+1, !bytes.Contains(b.CacheControl, []byte(`"1h"`))
		}
	}
	if marks > 4 {
		return fmt.Errorf("a maximum of 4 blocks with cache_control may be provided, found %d", marks)
	}
	return nil
}

func (anthropic) complaint(status int, message string) object {
	kind := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
		404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[status]
	return object{"type": "error", "error": object{"type": cmp.Or(kind, "api_error"), "message": message}}
}

func (anthropic) event(w io.Writer, item object) {
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", item["type"], encode(item))
}

func (anthropic) message(r Request, u llm.Usage, content []object, stopReason any) object {
	return object{
		"id": "msg_test", "type": "message", "role": "assistant", "model": r.Model,
		"content": content, "stop_reason": stopReason, "stop_sequence": nil,
		"usage": object{"input_tokens": u.Input, "cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite, "output_tokens": u.Output,
			"cache_creation": object{"ephemeral_1h_input_tokens": u.HourWrite}},
	}
}

func (a anthropic) content(w io.Writer, r Request, reply Reply) {
	opening := *reply.Usage
	opening.Output = min(opening.Output, 1)
	a.event(w, object{"type": "message_start", "message": a.message(r, opening, []object{}, nil)})
	a.event(w, object{"type": "ping"})
	index := 0
	send := func(start object, deltaType, field, text string, last ...object) {
		a.event(w, object{"type": "content_block_start", "index": index, "content_block": start})
		var deltas []object
		for _, piece := range pieces(text) {
			deltas = append(deltas, object{"type": deltaType, field: piece})
		}
		for _, delta := range append(deltas, last...) {
			a.event(w, object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		a.event(w, object{"type": "content_block_stop", "index": index})
		index++
	}
	if reply.Thinking != "" {
		send(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", reply.Thinking,
			object{"type": "signature_delta", "signature": signature(reply.Thinking) + binding(r)})
	}
	if reply.Text != "" {
		send(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	for _, call := range reply.Calls {
		send(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.Arguments)
	}
}

func (a anthropic) ending(w io.Writer, _ Request, reply Reply) {
	a.event(w, object{
		"type": "message_delta", "usage": object{"output_tokens": reply.Usage.Output},
		"delta": object{"stop_reason": stopReason(reply, "max_tokens", "tool_use", "end_turn"), "stop_sequence": nil},
	})
	a.event(w, object{"type": "message_stop"})
}

func (a anthropic) whole(r Request, reply Reply) object {
	content := []object{}
	if reply.Thinking != "" {
		content = append(content, object{"type": "thinking", "thinking": reply.Thinking, "signature": signature(reply.Thinking) + binding(r)})
	}
	if reply.Text != "" {
		content = append(content, object{"type": "text", "text": reply.Text})
	}
	for _, call := range reply.Calls {
		content = append(content, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": asJSON(call.Arguments)})
	}
	return a.message(r, *reply.Usage, content, stopReason(reply, "max_tokens", "tool_use", "end_turn"))
}
