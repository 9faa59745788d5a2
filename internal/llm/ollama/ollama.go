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
	Think    any                 `json:"think,omitempty"`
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

// Prepare does what the first exchange would have to wait for.
func (Client) Prepare() { wire.Prepare(request{}, chunk{}) }

// Complete implements [llm.Model].
func (c Client) Complete(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	body := request{
		Model: c.Service.Model, Stream: true, Tools: wire.FunctionTools(req.Tools), Messages: c.messages(req),
		Options: options{c.Service.ContextWindow, c.Service.MaxOutputTokens, c.Service.Temperature},
	}
	s := stream{Draft: wire.NewDraft(req, onText)}
	err := c.Service.Do(ctx, wire.Exchange{
		Path:   "api/chat",
		Header: c.Service.Bearer(),
		Body: func(objections wire.Fields) any {
			body.Think = think(c.Service.EffortUnless(objections))
			return body
		},
		Negotiable: wire.Effort,
		Read:       s.read,
		Notify:     req.Notify,
	})
	if err != nil {
		return s.Partial(), err
	}
	return s.Finish(s.calls, c.Service.Origin(), native{s.thinking.String()})
}

// think is a reasoning effort on Ollama's shorter scale, or nil for the model's own.
func think(effort string) any {
	return map[string]any{"none": false, "minimal": "low", "low": "low", "medium": "medium", "high": "high", "xhigh": "high", "max": "high"}[effort]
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

// Description is what the server knows of a model. Old servers give no capabilities.
type Description struct {
	// Capabilities are words such as "completion", "tools" and "vision".
	Capabilities []string       `json:"capabilities"`
	Info         map[string]any `json:"model_info"`
}

// Window is the longest context that the model was made for, or 0.
func (d Description) Window() int {
	architecture, _ := d.Info["general.architecture"].(string)
	length, _ := d.Info[architecture+".context_length"].(float64)
	return int(length)
}

// Describe asks about a model.
func (c Client) Describe(ctx context.Context, model string) (described Description, err error) {
	err = c.Service.Fetch(ctx, "api/show", map[string]string{"model": model}, &described)
	return described, err
}
