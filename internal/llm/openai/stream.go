package openai

import (
	"bufio"
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

// chunk is one event of a stream, or the whole of a reply that was not streamed.
type chunk struct {
	Choices []struct {
		Delta        *delta          `json:"delta"`
		Message      *delta          `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Usage        *usage          `json:"usage"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *usage          `json:"usage"`
	Error json.RawMessage `json:"error"`
}

type delta struct {
	Content   content        `json:"content"`
	Refusal   string         `json:"refusal"`
	ToolCalls []callFragment `json:"tool_calls"`
	thoughts
}

// content is a string, or at Mistral a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []part
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, p := range parts {
		if p.Type == "text" {
			text.WriteString(p.Text)
		}
	}
	*c = content(text.String())
	return err
}

type usage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Total      int64 `json:"total_tokens"`
	Details    struct {
		Cached     int64 `json:"cached_tokens"`
		CacheWrite int64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	DeepSeekCached int64 `json:"prompt_cache_hit_tokens"`
	MoonshotCached int64 `json:"cached_tokens"`
	// Cost is dollars at OpenRouter, and other things elsewhere.
	Cost        json.RawMessage `json:"cost"`
	OwnKey      bool            `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

func (u *usage) neutral() llm.Usage {
	cached := max(u.Details.Cached, u.DeepSeekCached, u.MoonshotCached)
	out := llm.Usage{
		Input: u.Prompt - cached - u.Details.CacheWrite, CacheRead: cached, CacheWrite: u.Details.CacheWrite,
		// Google and xAI count thinking in the total only.
		Output: max(u.Completion, u.Total-u.Prompt),
	}
	dollars, err := strconv.ParseFloat(string(u.Cost), 64)
	if u.OwnKey {
		dollars += u.CostDetails.Upstream
	}
	if err == nil && dollars >= 0 && dollars < 1e6 {
		out.MicroUSD, out.Priced = int64(math.Round(dollars*1e6)), true
	}
	return out
}

type stream struct {
	wire.Draft
	calls        callAssembler
	details      detailAssembler
	reasoning    *strings.Builder
	extraContent json.RawMessage
	refusal      strings.Builder
	finishReason string
	ended        bool
}

func (s *stream) read(r *bufio.Reader) error {
	err := wire.EventsOrDocument(r, s.handle)
	switch reason := strings.ToLower(s.finishReason); {
	case err != nil:
		return err
	case s.refusal.Len() > 0, strings.HasPrefix(reason, "content_filter"), reason == "sensitive", reason == "safety":
		return &wire.Failure{Kind: wire.Refused, Message: cmp.Or(s.refusal.String(), "its content filter stopped the reply")}
	case reason == "length", reason == "max_tokens", reason == "model_length":
		return &wire.Failure{Kind: wire.OutputLimit}
	case reason == "model_context_window_exceeded":
		return &wire.Failure{Kind: wire.ContextFull}
	case strings.Contains(reason, "error"), strings.Contains(reason, "malformed"), reason == "abort", reason == "insufficient_system_resource":
		return &wire.Failure{Kind: wire.Interrupted, Message: "the service stopped with " + reason}
	case reason == "" && (!s.ended || s.calls.midCall()):
		return wire.EndedEarly()
	}
	return nil
}

func (s *stream) handle(data []byte) error {
	if string(data) == "[DONE]" {
		s.ended = true
		return wire.ErrDone
	}
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return err
	}
	if c.Usage != nil {
		s.Usage = c.Usage.neutral()
	}
	if wire.Present(c.Error) {
		return wire.StreamFailure(data)
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	if choice.Usage != nil {
		s.Usage = choice.Usage.neutral()
	}
	if wire.Present(choice.Error) {
		return wire.StreamFailure(choice.Error)
	}
	s.finishReason = cmp.Or(choice.FinishReason, s.finishReason)
	if choice.Delta != nil {
		s.add(choice.Delta, s.calls.add)
	} else if choice.Message != nil {
		s.add(choice.Message, s.calls.addWhole)
		s.finishReason = cmp.Or(s.finishReason, "stop")
	}
	return nil
}

func (s *stream) add(d *delta, addCall func(callFragment)) {
	s.Say(string(d.Content))
	s.refusal.WriteString(d.Refusal)
	if d.ReasoningContent != nil {
		if s.reasoning == nil {
			s.reasoning = new(strings.Builder)
		}
		s.reasoning.WriteString(*d.ReasoningContent)
	}
	for _, detail := range d.ReasoningDetails {
		s.details.add(detail)
	}
	if wire.Present(d.ExtraContent) {
		s.extraContent = d.ExtraContent
	}
	for _, fragment := range d.ToolCalls {
		addCall(fragment)
	}
}

func (s *stream) reply(origin string) (llm.Reply, error) {
	calls, extras := s.calls.finish()
	stored := native{thoughts{ReasoningDetails: s.details.finish(), ExtraContent: s.extraContent}, extras}
	if s.reasoning != nil {
		stored.ReasoningContent = new(s.reasoning.String())
	}
	return s.Finish(calls, origin, stored)
}
