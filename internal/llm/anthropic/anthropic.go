// Package anthropic speaks Anthropic's messages protocol.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"baihu/internal/llm"
	"baihu/internal/llm/schema"
	"baihu/internal/llm/wire"
)

// The protocol demands an output limit. Every current model takes the first, and all the second.
const (
	defaultMaxTokens  = 32000
	smallestMaxTokens = 4096
)

// Newer models reject thinking whose conversation has since changed, as by compaction, unless they
// are asked to drop it. Older ones reject being asked.
const (
	dropStaleThinking = `{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}}`
	bindingBeta       = "thinking-binding-controls-2026-08-01"
)

// Client is an [llm.Model] that makes one attempt at each reply.
type Client struct {
	Service *wire.Service
}

type request struct {
	Model        string          `json:"model"`
	Stream       bool            `json:"stream"`
	MaxTokens    int             `json:"max_tokens"`
	Temperature  *float64        `json:"temperature,omitempty"`
	Thinking     json.RawMessage `json:"thinking,omitempty"`
	OutputConfig outputConfig    `json:"output_config,omitzero"`
	Tools        []tool          `json:"tools,omitempty"`
	System       []block         `json:"system,omitempty"`
	Messages     []message       `json:"messages"`
}

type outputConfig struct {
	Effort string `json:"effort"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
}

// Header is what every request to the service needs.
func Header(service *wire.Service) http.Header {
	return http.Header{"X-Api-Key": {service.Key.Reveal()}, "Anthropic-Version": {"2023-06-01"}}
}

// Prepare does what the first exchange would have to wait for.
func (Client) Prepare() { wire.Prepare(request{}, event{}) }

// Complete implements [llm.Model].
func (c Client) Complete(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	body := request{Model: c.Service.Model, Stream: true, Messages: messages(c.Service.History(req.Messages, wire.PlainID))}
	for _, spec := range req.Tools {
		body.Tools = append(body.Tools, tool{spec.Name, spec.Description, schema.Of(spec)})
	}
	if !wire.Blank(req.System) {
		body.System = []block{{Type: "text", Text: req.System}}
	}
	s := stream{Draft: wire.NewDraft(req, onText)}
	header := Header(c.Service)
	err := c.Service.Do(ctx, wire.Exchange{
		Path:   "messages",
		Header: header,
		Body: func(objections wire.Fields) any {
			body.mark(map[bool]string{true: hourMark, false: cacheMark}[req.Attended && !objections.Has(wire.CacheLife)])
			body.Temperature = c.Service.TemperatureUnless(objections)
			body.MaxTokens = cmp.Or(c.Service.MaxOutputTokens, defaultMaxTokens)
			if objections.Has(wire.MaxTokens) {
				body.MaxTokens = cmp.Or(c.Service.MaxOutputTokens, smallestMaxTokens)
			}
			body.Thinking, body.OutputConfig.Effort = nil, c.Service.EffortUnless(objections)
			switch body.OutputConfig.Effort {
			case "none":
				body.Thinking, body.OutputConfig.Effort = json.RawMessage(`{"type":"disabled"}`), ""
			case "minimal":
				body.OutputConfig.Effort = "low"
			}
			if objections.Has(wire.BoundThinking) {
				body.Thinking = json.RawMessage(dropStaleThinking)
				header.Set("Anthropic-Beta", bindingBeta)
			}
			return body
		},
		Negotiable: wire.Temperature | wire.MaxTokens | wire.Effort | wire.BoundThinking | wire.CacheLife,
		Read:       s.read,
		Notify:     req.Notify,
	})
	if err != nil {
		return s.Partial(), err
	}
	return s.reply(c.Service.Origin())
}
