package modeltest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"baihu/internal/llm"
)

// checkConversation applies the rules that the protocols have in common.
func checkConversation(r Request) error {
	if len(r.Messages) == 0 {
		return errors.New("messages: at least one message is required")
	}
	for _, tool := range r.Tools {
		if !plain(tool.Name) || !isObject(tool.Schema) {
			return fmt.Errorf("tools: %q needs a plain name and an object for a schema", tool.Name)
		}
		var top struct{ AnyOf, OneOf, AllOf json.RawMessage }
		if _ = json.Unmarshal(tool.Schema, &top); r.Protocol != Ollama && len(top.AnyOf)+len(top.OneOf)+len(top.AllOf) > 0 {
			return fmt.Errorf("the schema of %q must not have oneOf, allOf or anyOf at the top level", tool.Name)
		}
	}
	used, unanswered := map[string]bool{}, map[string]bool{}
	for i, m := range r.Messages {
		switch {
		case m.Role != llm.User && m.Role != llm.Assistant && m.Role != llm.Tool:
			return fmt.Errorf("messages.%d: unexpected role %q", i, m.Role)
		case m.Role == llm.Tool && !unanswered[m.CallID]:
			return fmt.Errorf("messages.%d: the result for %q follows no such call", i, m.CallID)
		case m.Role != llm.Tool && len(unanswered) > 0:
			return fmt.Errorf("messages.%d: each call must be followed by its result", i)
		case m.Role == llm.Tool && m.Images != nil && (r.Protocol == OpenAI || m.Failed):
			return fmt.Errorf("messages.%d: this result may hold only text", i)
		case m.Role != llm.Tool && m.Text == "" && len(m.Calls)+len(m.Images) == 0:
			return fmt.Errorf("messages.%d: content must not be empty", i)
		}
		delete(unanswered, m.CallID)
		for _, call := range m.Calls {
			switch {
			case call.ID == "", used[call.ID], r.Protocol == Anthropic && !plain(call.ID), r.Protocol == OpenAI && len(call.ID) > 40:
				return fmt.Errorf("messages.%d: the call ID %q is invalid or repeated", i, call.ID)
			case !plain(call.Name):
				return fmt.Errorf("messages.%d: the call's name %q is invalid", i, call.Name)
			case !isObject([]byte(call.Arguments)):
				return fmt.Errorf("messages.%d: the arguments of a call must be a JSON object", i)
			}
			used[call.ID], unanswered[call.ID] = true, true
		}
	}
	if len(unanswered) > 0 {
		return errors.New("messages: each call must be followed by its result")
	}
	return nil
}

func plain(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

func isObject(data []byte) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal(data, &fields) == nil && fields != nil
}

// block is a part of a message's content, in OpenAI's or Anthropic's protocol.
type block struct {
	Type, Text, ID, Name, Signature string
	Thinking                        *string
	Input                           json.RawMessage
	Content                         blocks
	ToolUseID                       string               `json:"tool_use_id"`
	IsError                         bool                 `json:"is_error"`
	CacheControl                    json.RawMessage      `json:"cache_control"`
	ImageURL                        struct{ URL string } `json:"image_url"`
	Source                          llm.Image
}

// blocks is content, for which a string may stand.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(b))
	}
	*b = blocks{{Type: "text"}}
	return json.Unmarshal(data, &(*b)[0].Text)
}

func (b blocks) text() string {
	var text strings.Builder
	for _, part := range b {
		text.WriteString(part.Text)
	}
	return text.String()
}

func (b blocks) images() (images []llm.Image) {
	for _, part := range b {
		if part.Type == "image" {
			images = append(images, part.Source)
		}
	}
	return images
}

func imageAt(dataURL string) (llm.Image, error) {
	mediaType, encoded, ok := strings.Cut(strings.TrimPrefix(dataURL, "data:"), ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return llm.Image{}, errors.New("image_url: invalid data URL")
	}
	return llm.Image{MediaType: mediaType, Data: data}, nil
}

// functionTools is the list of tools in OpenAI's and Ollama's protocols.
type functionTools []struct {
	Function struct {
		Name, Description string
		Parameters        json.RawMessage
	}
}

func (tools functionTools) specs() (specs []llm.ToolSpec) {
	for _, tool := range tools {
		specs = append(specs, llm.ToolSpec{Name: tool.Function.Name, Description: tool.Function.Description, Schema: tool.Function.Parameters})
	}
	return specs
}
