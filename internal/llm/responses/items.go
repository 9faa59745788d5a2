package responses

import (
	"encoding/json"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

// item is a message, a call, a result or a piece of reasoning.
type item struct {
	Type string   `json:"type"`
	Role llm.Role `json:"role,omitempty"`
	// Content and Output are a string or a []part.
	Content any `json:"content,omitempty"`
	// Phase tells a remark on the way from the answer. Models do worse without it.
	Phase string `json:"phase,omitempty"`

	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Output    any    `json:"output,omitempty"`

	thought
}

type thought struct {
	ID        string          `json:"id,omitempty"`
	Summary   json.RawMessage `json:"summary,omitempty"`
	Encrypted string          `json:"encrypted_content,omitempty"`
}

type part struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
	wire.File
}

// slot is one item of a reply, as native data. Reasoning is kept whole. Text and calls only hold
// their place, so that the message stays their one copy.
type slot struct {
	Type string `json:"type"`
	thought
	Phase     string `json:"phase,omitempty"`
	TextBytes int    `json:"text_bytes,omitempty"`
}

// native is an object, so that it reads as nothing on the chat protocol at the same address.
type native struct {
	Slots []slot `json:"output,omitempty"`
}

func items(history []llm.Message) (all []item) {
	for _, m := range history {
		switch m.Role {
		case llm.Assistant:
			all = append(all, assistantItems(m)...)
		case llm.Tool:
			all = append(all, item{Type: "function_call_output", CallID: m.CallID, Output: content(m)})
		default:
			all = append(all, item{Type: "message", Role: llm.User, Content: content(m)})
		}
	}
	return all
}

func content(m llm.Message) any {
	if len(m.Images) == 0 {
		return m.Text
	}
	var parts []part
	for _, image := range m.Images {
		if image.MediaType == llm.PDF {
			parts = append(parts, part{Type: "input_file", File: wire.FileOf(image)})
			continue
		}
		parts = append(parts, part{Type: "input_image", ImageURL: wire.DataURL(image), Detail: "auto"})
	}
	if m.Text != "" {
		parts = append(parts, part{Type: "input_text", Text: m.Text})
	}
	return parts
}

func assistantItems(m llm.Message) (all []item) {
	slots := wire.ReadNative[native](m).Slots
	textBytes := 0
	for _, s := range slots {
		textBytes += s.TextBytes
	}
	rest := wire.NewRemainder(m, textBytes)
	for _, s := range slots {
		switch s.Type {
		case "message":
			all = appendText(all, rest.NextText(s.TextBytes), s.Phase)
		case "function_call":
			all = appendCalls(all, rest.NextCall())
		case "reasoning":
			all = append(all, item{Type: s.Type, thought: s.thought})
		}
	}
	all = appendCalls(appendText(all, rest.Text, ""), rest.Calls)
	// The service rejects reasoning that led to nothing.
	for len(all) > 0 && all[len(all)-1].Type == "reasoning" {
		all = all[:len(all)-1]
	}
	return all
}

func appendText(all []item, text, phase string) []item {
	if wire.Blank(text) {
		return all
	}
	return append(all, item{Type: "message", Role: llm.Assistant, Content: text, Phase: phase})
}

func appendCalls(all []item, calls []llm.ToolCall) []item {
	for _, call := range calls {
		all = append(all, item{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: call.Arguments})
	}
	return all
}
