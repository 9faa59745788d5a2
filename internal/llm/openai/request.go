package openai

import (
	"encoding/json"
	"fmt"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

// foreignSignature is what Google accepts on a call that another model made.
const foreignSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

type request struct {
	Model               string              `json:"model"`
	Stream              bool                `json:"stream"`
	StreamOptions       json.RawMessage     `json:"stream_options,omitempty"`
	Temperature         *float64            `json:"temperature,omitempty"`
	MaxTokens           int                 `json:"max_tokens,omitempty"`
	MaxCompletionTokens int                 `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string              `json:"reasoning_effort,omitempty"`
	Tools               []wire.FunctionTool `json:"tools,omitempty"`
	Messages            []message           `json:"messages"`
}

type message struct {
	Role string `json:"role"`
	// Content is a string or a []part.
	Content    any        `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	thoughts
}

// thoughts are the fields of a reply that its service wants back.
type thoughts struct {
	ReasoningContent *string           `json:"reasoning_content,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage   `json:"extra_content,omitempty"`
}

// native is the stored form of everything that goes back.
type native struct {
	thoughts
	// CallExtras is the extra_content of calls, by position.
	CallExtras map[int]json.RawMessage `json:"call_extras,omitempty"`
}

type part struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	ImageURL     *imageURL       `json:"image_url,omitempty"`
	File         wire.File       `json:"file,omitzero"`
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

type imageURL struct {
	URL string `json:"url"`
}

type toolCall struct {
	ID           string          `json:"id"`
	Type         string          `json:"type"`
	Function     function        `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

type function struct {
	Name      string         `json:"name"`
	Arguments wire.Arguments `json:"arguments"`
}

func (c Client) request(messages []message, tools []llm.ToolSpec, objections wire.Fields) request {
	r := request{
		Model: c.Service.Model, Stream: true, Temperature: c.Service.TemperatureUnless(objections),
		ReasoningEffort: c.Service.EffortUnless(objections), Tools: wire.FunctionTools(tools), Messages: messages,
	}
	if !c.Dialect.NoStreamOptions && !objections.Has(wire.StreamOptions) {
		r.StreamOptions = json.RawMessage(`{"include_usage":true}`)
	}
	if c.Dialect.CompletionTokens || objections.Has(wire.MaxTokens) {
		r.MaxCompletionTokens = c.Service.MaxOutputTokens
	} else {
		r.MaxTokens = c.Service.MaxOutputTokens
	}
	// Some OpenAI models take tools on this protocol only with their reasoning switched off.
	if objections.Has(wire.Reasoning) {
		r.ReasoningEffort = "none"
	}
	// Through a router, Claude cannot be asked to drop only the thinking that has gone stale.
	if objections.Has(wire.BoundThinking) {
		for i := range messages {
			messages[i].thoughts = thoughts{}
		}
	}
	return r
}

func (c Client) messages(req llm.Request) []message {
	accepts := c.Dialect.CallIDs
	if accepts == nil {
		accepts = wire.ShortID
	}
	history := picturesAfterResults(c.Service.History(req.Messages, accepts))
	messages := make([]message, 0, len(history)+1)
	if req.System != "" {
		messages = append(messages, message{Role: "system", Content: c.content(llm.Message{Text: req.System}, true)})
	}
	for i, m := range history {
		if m.Role == llm.Assistant {
			messages = append(messages, c.assistant(m))
			continue
		}
		if c.Dialect.NoUserAfterTool && m.Role == llm.User && i > 0 && history[i-1].Role == llm.Tool {
			messages = append(messages, message{Role: "assistant", Content: "(interrupted)"})
		}
		messages = append(messages, message{Role: string(m.Role), Content: c.content(m, i == len(history)-1), ToolCallID: m.CallID})
	}
	return messages
}

// picturesAfterResults moves the pictures of results, which this protocol has no place for, into a
// user message after them.
func picturesAfterResults(history []llm.Message) []llm.Message {
	out := make([]llm.Message, 0, len(history)+1)
	moved := llm.Message{Role: llm.User}
	for i, m := range history {
		switch {
		case m.Role == llm.Tool && len(m.Images) > 0:
			moved.Text += fmt.Sprintf("[%d picture(s) from the result of call %s, not from the user]\n", len(m.Images), m.CallID)
			moved.Images, m.Images = append(moved.Images, m.Images...), nil
		case m.Role == llm.User && moved.Images != nil:
			m.Text, m.Images = moved.Text+m.Text, append(moved.Images, m.Images...)
			moved = llm.Message{Role: llm.User}
		}
		out = append(out, m)
		if moved.Images != nil && (i == len(history)-1 || history[i+1].Role == llm.Assistant) {
			moved.Text = strings.TrimSpace(moved.Text)
			out, moved = append(out, moved), llm.Message{Role: llm.User}
		}
	}
	return out
}

func (c Client) content(m llm.Message, endsPrefix bool) any {
	if len(m.Images) == 0 && !c.Dialect.CacheMarks {
		return m.Text
	}
	var parts []part
	for _, image := range m.Images {
		if image.MediaType == llm.PDF {
			parts = append(parts, part{Type: "file", File: wire.FileOf(image)})
			continue
		}
		parts = append(parts, part{Type: "image_url", ImageURL: &imageURL{wire.DataURL(image)}})
	}
	if m.Text != "" {
		text := part{Type: "text", Text: m.Text}
		if c.Dialect.CacheMarks && endsPrefix {
			text.CacheControl = json.RawMessage(`{"type":"ephemeral"}`)
		}
		parts = append(parts, text)
	}
	return parts
}

func (c Client) assistant(m llm.Message) message {
	stored := wire.ReadNative[native](m)
	out := message{Role: "assistant", thoughts: stored.thoughts}
	if m.Text != "" {
		out.Content = m.Text
	}
	for i, call := range m.Calls {
		out.ToolCalls = append(out.ToolCalls, toolCall{call.ID, "function", function{call.Name, wire.Arguments(call.Arguments)}, stored.CallExtras[i]})
	}
	if c.Dialect.SignedCalls && len(m.Calls) > 0 && len(stored.CallExtras) == 0 {
		out.ToolCalls[0].ExtraContent = json.RawMessage(foreignSignature)
	}
	if c.Dialect.ReasonedCalls && len(m.Calls) > 0 && out.ReasoningContent == nil {
		// A space, since some of these services count an empty string as missing.
		out.ReasoningContent = new(" ")
	}
	return out
}
