// Package openai speaks OpenAI's chat completions protocol, and its dialects at other services.
package openai

import (
	"context"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

// Dialect is how a service departs from the common form of the protocol.
type Dialect struct {
	// CallIDs is nil for OpenAI's rule.
	CallIDs wire.IDRule
	// CompletionTokens names the output limit max_completion_tokens.
	CompletionTokens bool
	// NoStreamOptions is for services that report usage unasked and reject being asked.
	NoStreamOptions bool
	// CacheMarks is for services that cache a prompt only where it is marked.
	CacheMarks bool
	// SignedCalls is for services that reject a step with no thought signature.
	SignedCalls bool
	// ReasonedCalls is for services that reject a step with no reasoning_content.
	ReasonedCalls bool
	// NoUserAfterTool is for services that reject a user message directly after a result.
	NoUserAfterTool bool
}

// Client is an [llm.Model] that makes one attempt at each reply.
type Client struct {
	Service *wire.Service
	Dialect Dialect
}

// Complete implements [llm.Model].
func (c Client) Complete(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	messages := c.messages(req)
	s := stream{Draft: wire.NewDraft(req, onText)}
	err := c.Service.Do(ctx, wire.Exchange{
		Path:       "chat/completions",
		Header:     c.Service.Bearer(),
		Body:       func(objections wire.Fields) any { return c.request(messages, req.Tools, objections) },
		Negotiable: wire.Temperature | wire.StreamOptions | wire.MaxTokens | wire.Effort | wire.Reasoning | wire.BoundThinking,
		Read:       s.read,
		Notify:     req.Notify,
	})
	if err != nil {
		return s.Partial(), err
	}
	return s.reply(c.Service.Origin())
}

// Prepare does what the first exchange would have to wait for.
func (Client) Prepare() { wire.Prepare(request{}, chunk{}) }
