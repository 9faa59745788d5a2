package anthropic

import (
	"encoding/json"
	"slices"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

const (
	cacheMark = `{"type":"ephemeral"}`
	hourMark  = `{"type":"ephemeral","ttl":"1h"}`
)

type message struct {
	Role    llm.Role `json:"role"`
	Content []block  `json:"content"`
}

type block struct {
	Type   string       `json:"type"`
	Text   string       `json:"text,omitempty"`
	Source *imageSource `json:"source,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string `json:"tool_use_id,omitempty"`
	// Content is a string or a []block.
	Content any  `json:"content,omitempty"`
	IsError bool `json:"is_error,omitempty"`

	// Thinking is a pointer because a signed block with no text must still carry the field.
	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`

	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// slot is one block of a reply, as native data. Thinking is kept whole. Text and calls only hold
// their place, so that the message stays their one copy and what is redacted there stays redacted.
type slot struct {
	block
	TextBytes int `json:"text_bytes,omitempty"`
}

func messages(history []llm.Message) []message {
	var out []message
	for _, m := range history {
		if m.Role == llm.Assistant {
			out = append(out, message{llm.Assistant, assistantBlocks(m)})
			continue
		}
		if len(out) == 0 || out[len(out)-1].Role != llm.User {
			out = append(out, message{Role: llm.User})
		}
		last := &out[len(out)-1]
		last.Content = append(last.Content, userBlocks(m)...)
	}
	return out
}

// mark sets the four marks that a request may have. The last writes the cache. The one before is where the previous
// request wrote it, which the service would not find by itself behind many parallel calls. lasting goes on the system
// prompt and on the person's latest message, which is where their next turn will start from.
func (r *request) mark(lasting string) {
	if r.System != nil {
		r.System[0].CacheControl = json.RawMessage(lasting)
	}
	marks, current := 0, cacheMark
	for _, m := range slices.Backward(r.Messages) {
		if m.Role != llm.User {
			continue
		}
		last := &m.Content[len(m.Content)-1]
		beginsTurn := current == cacheMark && lasting != cacheMark && last.Type != "tool_result"
		if beginsTurn {
			current = lasting // A longer life may not follow a shorter.
		}
		if last.CacheControl = nil; marks < 2 || beginsTurn {
			last.CacheControl, marks = json.RawMessage(current), marks+1
		}
	}
}

func userBlocks(m llm.Message) (blocks []block) {
	for _, image := range m.Images {
		kind := "image"
		if image.MediaType == llm.PDF {
			kind = "document"
		}
		blocks = append(blocks, block{Type: kind, Source: &imageSource{"base64", image.MediaType, image.Data}})
	}
	if blocks = appendText(blocks, m.Text); m.Role != llm.Tool {
		return blocks
	}
	result := block{Type: "tool_result", ToolUseID: m.CallID, Content: m.Text, IsError: m.Failed}
	switch {
	case len(m.Images) == 0:
	case m.Failed:
		// The service takes only text in a result that is marked as an error.
		result.Content, result.IsError = appendText(blocks, "(the call failed)"), false
	default:
		result.Content = blocks
	}
	return []block{result}
}

func assistantBlocks(m llm.Message) (blocks []block) {
	slots := wire.ReadNative[[]slot](m)
	textBytes := 0
	for _, s := range slots {
		textBytes += s.TextBytes
	}
	rest := wire.NewRemainder(m, textBytes)
	for _, s := range slots {
		switch s.Type {
		case "text":
			blocks = appendText(blocks, rest.NextText(s.TextBytes))
		case "tool_use":
			blocks = appendCalls(blocks, rest.NextCall())
		default:
			blocks = append(blocks, s.block)
		}
	}
	return appendCalls(appendText(blocks, rest.Text), rest.Calls)
}

func appendText(blocks []block, text string) []block {
	if wire.Blank(text) {
		return blocks
	}
	return append(blocks, block{Type: "text", Text: text})
}

func appendCalls(blocks []block, calls []llm.ToolCall) []block {
	for _, call := range calls {
		blocks = append(blocks, block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: json.RawMessage(call.Arguments)})
	}
	return blocks
}
