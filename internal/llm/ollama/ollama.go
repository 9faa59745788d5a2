// Package ollama speaks Ollama's own protocol, which unlike its OpenAI one can set the size of
// the context.
package ollama

import (
	"context"
	"encoding/json"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

// Client is an [llm.Model] that makes one attempt at each reply.
type Client struct {
	Service *wire.Service
}

type request struct {
	Model  string `json:"model"`
	Stream bool   `json:"stream"`
	// Truncate and Shift stay false, so that a full context is an error and not a silent loss.
	Truncate bool                `json:"truncate"`
	Shift    bool                `json:"shift"`
	Options  options             `json:"options"`
	Tools    []wire.FunctionTool `json:"tools,omitempty"`
	Messages []message           `json:"messages"`
}

type options struct {
	NumCtx      int      `json:"num_ctx"`
	NumPredict  int      `json:"num_predict,omitempty"`
	Temperature *float64 `json:"temperature,omitempty"`
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	Images     [][]byte   `json:"images,omitempty"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolName   string     `json:"tool_name,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	native
}

type native struct {
	Thinking string `json:"thinking,omitempty"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Function function `json:"function"`
}

type function struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// Complete implements [llm.Model].
func (c Client) Complete(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	body := request{
		Model: c.Service.Model, Stream: true, Tools: wire.FunctionTools(req.Tools), Messages: c.messages(req),
		Options: options{c.Service.ContextWindow, c.Service.MaxOutputTokens, c.Service.Temperature},
	}
	s := stream{Draft: wire.Draft{OnText: onText}}
	err := c.Service.Do(ctx, wire.Exchange{
		Path:   "api/chat",
		Header: c.Service.Bearer(),
		Body:   func(wire.Fields) any { return body },
		Read:   s.read,
	})
	if err != nil {
		return s.Partial(), err
	}
	return s.Finish(s.calls, c.Service.Origin(), native{s.thinking.String()})
}

func (c Client) messages(req llm.Request) (messages []message) {
	if req.System != "" {
		messages = append(messages, message{Role: "system", Content: req.System})
	}
	toolOf := map[string]string{}
	for _, m := range c.Service.History(req.Messages, wire.ShortID) {
		out := message{Role: string(m.Role), Content: m.Text, ToolName: toolOf[m.CallID], ToolCallID: m.CallID, native: wire.ReadNative[native](m)}
		for _, image := range m.Images {
			out.Images = append(out.Images, image.Data)
		}
		for _, call := range m.Calls {
			toolOf[call.ID] = call.Name
			out.ToolCalls = append(out.ToolCalls, toolCall{call.ID, function{call.Name, json.RawMessage(call.Arguments)}})
		}
		messages = append(messages, out)
	}
	return messages
}

// Installed is a model that the server has.
type Installed struct {
	Name string `json:"name"`
	// RemoteHost is set for a model that runs in Ollama's cloud.
	RemoteHost string `json:"remote_host"`
}

// Models lists the installed models, newest first.
func (c Client) Models(ctx context.Context) ([]Installed, error) {
	var list struct {
		Models []Installed `json:"models"`
	}
	err := c.Service.Fetch(ctx, "api/tags", nil, &list)
	return list.Models, err
}

// Capabilities says what a model can do, such as "completion" and "tools". Old servers give none.
func (c Client) Capabilities(ctx context.Context, model string) ([]string, error) {
	var shown struct {
		Capabilities []string `json:"capabilities"`
	}
	err := c.Service.Fetch(ctx, "api/show", map[string]string{"model": model}, &shown)
	return shown.Capabilities, err
}
