package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"baihu/internal/llm"
)

// responses has the errors of OpenAI's other protocol.
type responses struct{ openAI }

type inputItem struct {
	Type, ID, Name, Arguments string
	Role                      llm.Role
	CallID                    string `json:"call_id"`
	Content, Output           parts
	Summary                   []any
	Encrypted                 string `json:"encrypted_content"`
}

// inputItems is a request's input, for which a string may stand.
type inputItems []inputItem

func (items *inputItems) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]inputItem)(items))
	}
	*items = inputItems{{Role: llm.User}}
	return json.Unmarshal(data, &(*items)[0].Content)
}

type part struct {
	Type, Text string
	ImageURL   string `json:"image_url"`
}

// parts is an item's content, for which a string may stand.
type parts []part

func (p *parts) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(p))
	}
	*p = parts{{Type: "string"}}
	return json.Unmarshal(data, &(*p)[0].Text)
}

func (p parts) addTo(m *llm.Message) error {
	for _, piece := range p {
		if piece.Type != "string" && !strings.HasPrefix(piece.Type, map[bool]string{true: "output_", false: "input_"}[m.Role == llm.Assistant]) {
			return fmt.Errorf("invalid value %q for content of the role %s", piece.Type, m.Role)
		}
		if m.Text += piece.Text; piece.Type == "input_image" {
			image, err := imageAt(piece.ImageURL)
			if err != nil {
				return err
			}
			m.Images = append(m.Images, image)
		}
	}
	return nil
}

// seal stands for encrypted reasoning. It can be read, so that a test can see where reasoning went.
func seal(thinking string) string { return signature(thinking) + " " + thinking }

func (d responses) parse(r *Request) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		Store               *bool
		Include             []string
		Temperature         float64
		MaxOutputTokens     *int `json:"max_output_tokens"`
		Reasoning           struct{ Effort, Summary string }
		Tools, Input        json.RawMessage
	}
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return err
	}
	r.Model, r.Stream, r.System = body.Model, body.Stream, body.Instructions
	r.wantsReasoning = slices.Contains(body.Include, "reasoning.encrypted_content")
	if body.MaxOutputTokens != nil && *body.MaxOutputTokens < 16 {
		return errors.New("max_output_tokens: expected a value >= 16")
	}
	var tools []struct {
		Name, Description string
		Parameters        json.RawMessage
	}
	if err := json.Unmarshal(body.Tools, &tools); body.Tools != nil && err != nil {
		return err
	}
	for _, tool := range tools {
		r.Tools = append(r.Tools, llm.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.Parameters})
	}
	var items inputItems
	if err := json.Unmarshal(body.Input, &items); err != nil {
		return fmt.Errorf("input: %w", err)
	}
	for i, item := range items {
		var err error
		if item.Type == "reasoning" {
			err = d.checkReasoning(item, items[i+1:], body.Store == nil || *body.Store)
		} else {
			err = d.add(r, item)
		}
		if err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	return nil
}

func (responses) checkReasoning(item inputItem, following inputItems, stored bool) error {
	_, thinking, _ := strings.Cut(item.Encrypted, " ")
	switch {
	case item.Summary == nil:
		return errors.New("missing required parameter: summary")
	case item.Encrypted == "" && !stored:
		return fmt.Errorf("item with id %q not found. Items are not persisted when store is set to false", item.ID)
	case item.Encrypted != "" && item.Encrypted != seal(thinking):
		return errors.New("the encrypted content could not be verified")
	case len(following) == 0 || following[0].Role == llm.User:
		return errors.New("an item of type reasoning was provided without its required following item")
	}
	return nil
}

// add joins the items of one reply into one message.
func (responses) add(r *Request, item inputItem) error {
	m := llm.Message{Role: item.Role}
	switch item.Type {
	case "function_call":
		m.Role = llm.Assistant
	case "function_call_output":
		m.Role, m.CallID, item.Content = llm.Tool, item.CallID, item.Output
	case "message", "":
	default:
		return fmt.Errorf("invalid value %q for type", item.Type)
	}
	if m.Role == "system" || m.Role == "developer" {
		err := item.Content.addTo(&m)
		r.System += m.Text
		return err
	}
	if len(r.Messages) == 0 || m.Role != llm.Assistant || r.Last().Role != llm.Assistant {
		r.Messages = append(r.Messages, m)
	}
	last := &r.Messages[len(r.Messages)-1]
	if item.Type == "function_call" {
		last.Calls = append(last.Calls, llm.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
	}
	return item.Content.addTo(last)
}

func (responses) event(w io.Writer, item object) {
	if item["type"] == nil {
		item["type"] = "error"
	}
	stream := w.(*numbered)
	item["sequence_number"] = stream.events
	stream.events++
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", item["type"], encode(item))
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func (responses) output(r Request, reply Reply) []object {
	items := []object{}
	if reply.Thinking != "" {
		items = append(items, object{"type": "reasoning", "id": "rs_test", "summary": []object{}})
		if r.wantsReasoning {
			items[0]["encrypted_content"] = seal(reply.Thinking)
		}
	}
	if reply.Text != "" {
		items = append(items, object{"type": "message", "id": "msg_test", "role": "assistant", "status": "completed", "content": []object{outputText(reply.Text)}})
	}
	for _, call := range reply.Calls {
		items = append(items, object{"type": "function_call", "id": "fc_" + call.ID, "status": "completed", "call_id": call.ID, "name": call.Name, "arguments": call.Arguments})
	}
	return items
}

func (responses) envelope(r Request, status string, output []object) object {
	return object{"id": "resp_test", "object": "response", "created_at": r.Time.Unix(), "model": r.Model, "status": status, "output": output, "error": nil}
}

func (d responses) content(w io.Writer, r Request, reply Reply) {
	d.event(w, object{"type": "response.created", "response": d.envelope(r, "in_progress", []object{})})
	for i, item := range d.output(r, reply) {
		send := func(kind string, fields object) {
			fields["type"], fields["output_index"], fields["item_id"] = "response."+kind, i, item["id"]
			d.event(w, fields)
		}
		start := maps.Clone(item)
		delete(start, "encrypted_content")
		switch item["type"] {
		case "message":
			start["content"], start["status"] = []object{}, "in_progress"
			send("output_item.added", object{"item": start})
			send("content_part.added", object{"content_index": 0, "part": outputText("")})
			for _, piece := range pieces(reply.Text) {
				send("output_text.delta", object{"content_index": 0, "delta": piece})
			}
			send("output_text.done", object{"content_index": 0, "text": reply.Text})
			send("content_part.done", object{"content_index": 0, "part": outputText(reply.Text)})
		case "function_call":
			start["arguments"], start["status"] = "", "in_progress"
			send("output_item.added", object{"item": start})
			for _, piece := range pieces(item["arguments"].(string)) {
				send("function_call_arguments.delta", object{"delta": piece})
			}
			send("function_call_arguments.done", object{"arguments": item["arguments"]})
		default:
			send("output_item.added", object{"item": start})
		}
		send("output_item.done", object{"item": item})
	}
}

func (d responses) ending(w io.Writer, r Request, reply Reply) {
	d.event(w, object{"type": stopReason(reply, "response.incomplete", "response.completed", "response.completed"), "response": d.whole(r, reply)})
}

func (d responses) whole(r Request, reply Reply) object {
	body, u := d.envelope(r, "completed", d.output(r, reply)), *reply.Usage
	if reply.Length {
		body["status"], body["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	body["usage"] = object{
		"input_tokens": u.Prompt(), "output_tokens": u.Output, "total_tokens": u.Prompt() + u.Output,
		"input_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
	}
	return body
}
