// Package responses speaks OpenAI's Responses protocol, with nothing stored at the service.
package responses

import (
	"context"
	"encoding/json"

	"baihu/internal/llm"
	"baihu/internal/llm/schema"
	"baihu/internal/llm/wire"
)

// Client is an [llm.Model] that makes one attempt at each reply.
type Client struct {
	Service *wire.Service
}

type request struct {
	Model           string    `json:"model"`
	Stream          bool      `json:"stream"`
	Store           bool      `json:"store"`
	Include         []string  `json:"include,omitempty"`
	Temperature     *float64  `json:"temperature,omitempty"`
	MaxOutputTokens int       `json:"max_output_tokens,omitempty"`
	Reasoning       reasoning `json:"reasoning,omitzero"`
	Instructions    string    `json:"instructions,omitempty"`
	Tools           []tool    `json:"tools,omitempty"`
	Input           []item    `json:"input"`
}

type reasoning struct {
	Effort string `json:"effort"`
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict is on unless it is sent as false, and would make every argument required.
	Strict bool `json:"strict"`
}

// Prepare does what the first exchange would have to wait for.
func (Client) Prepare() { wire.Prepare(request{}, event{}) }

// Complete implements [llm.Model].
func (c Client) Complete(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	body := request{
		Model: c.Service.Model, Stream: true, MaxOutputTokens: c.Service.MaxOutputTokens,
		Instructions: req.System, Input: items(c.Service.History(req.Messages, wire.ShortID)),
	}
	for _, spec := range req.Tools {
		body.Tools = append(body.Tools, tool{Type: "function", Name: spec.Name, Description: spec.Description, Parameters: schema.Of(spec)})
	}
	s := stream{Draft: wire.NewDraft(req, onText), outputLimit: int64(body.MaxOutputTokens)}
	err := c.Service.Do(ctx, wire.Exchange{
		Path:   "responses",
		Header: c.Service.Bearer(),
		Body: func(objections wire.Fields) any {
			body.Temperature, body.Reasoning.Effort = c.Service.TemperatureUnless(objections), c.Service.EffortUnless(objections)
			if body.Include = nil; !objections.Has(wire.EncryptedReasoning) {
				body.Include = []string{"reasoning.encrypted_content"}
			}
			return body
		},
		Negotiable: wire.Temperature | wire.Effort | wire.EncryptedReasoning,
		Read:       s.read,
		Notify:     req.Notify,
	})
	if err != nil {
		return s.Partial(), err
	}
	return s.reply(c.Service.Origin())
}
