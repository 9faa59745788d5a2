package anthropic

import (
	"bufio"
	"cmp"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Block piece `json:"content_block"`
	Delta piece `json:"delta"`
	Usage usage `json:"usage"`
}

// piece is the start of a block, or an addition to a block or to the message.
type piece struct {
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	Input       wire.Arguments `json:"input"`
	PartialJSON string         `json:"partial_json"`
	Thinking    string         `json:"thinking"`
	Signature   string         `json:"signature"`
	Data        string         `json:"data"`
	StopReason  string         `json:"stop_reason"`
}

type usage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
	ByLife     struct {
		Hour int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

type partialBlock struct {
	start           piece
	textBytes       int
	body, signature strings.Builder
}

type stream struct {
	wire.Draft
	blocks     []*partialBlock
	byIndex    map[int]*partialBlock
	stopReason string
	ended      bool
}

func (s *stream) read(r *bufio.Reader) error {
	s.byIndex = map[int]*partialBlock{}
	switch err := wire.Events(r, s.handle); {
	case err != nil:
		return err
	case s.stopReason == "refusal":
		return &wire.Failure{Kind: wire.Refused}
	case s.stopReason == "max_tokens":
		return &wire.Failure{Kind: wire.OutputLimit}
	case s.stopReason == "model_context_window_exceeded":
		return &wire.Failure{Kind: wire.ContextFull}
	case s.stopReason == "pause_turn", strings.HasSuffix(s.stopReason, "_failed"):
		return &wire.Failure{Kind: wire.Interrupted, Message: "the service stopped with " + s.stopReason}
	case !s.ended:
		return wire.EndedEarly()
	}
	return nil
}

func (s *stream) handle(data []byte) error {
	var e event
	if err := wire.Decode(data, &e); err != nil {
		return err
	}
	switch e.Type {
	case "message_start":
		s.count(e.Message.Usage)
	case "content_block_start":
		b := &partialBlock{start: e.Block}
		s.blocks, s.byIndex[e.Index] = append(s.blocks, b), b
		s.extend(b, e.Block)
	case "content_block_delta":
		b := s.byIndex[e.Index]
		if b == nil {
			return &wire.Failure{Kind: wire.Interrupted, Message: "the start of a block is missing"}
		}
		s.extend(b, e.Delta)
	case "message_delta":
		s.stopReason = cmp.Or(e.Delta.StopReason, s.stopReason)
		s.count(e.Usage)
	case "message_stop":
		s.ended = true
		return wire.ErrDone
	case "error":
		return wire.StreamFailure(data)
	}
	return nil
}

// count takes running totals, of which an event may give only some.
func (s *stream) count(u usage) {
	s.Usage = llm.Usage{
		Input: cmp.Or(u.Input, s.Usage.Input), Output: cmp.Or(u.Output, s.Usage.Output),
		CacheRead: cmp.Or(u.CacheRead, s.Usage.CacheRead), CacheWrite: cmp.Or(u.CacheWrite, s.Usage.CacheWrite),
		HourWrite: cmp.Or(u.ByLife.Hour, s.Usage.HourWrite),
	}
}

func (s *stream) extend(b *partialBlock, p piece) {
	s.Say(p.Text)
	b.textBytes += len(p.Text)
	b.body.WriteString(p.Thinking + p.PartialJSON)
	b.signature.WriteString(p.Signature)
}

func (s *stream) reply(origin string) (llm.Reply, error) {
	var calls []llm.ToolCall
	var slots []slot
	thought := false
	for _, b := range s.blocks {
		kept := slot{block{Type: b.start.Type}, b.textBytes}
		switch b.start.Type {
		case "text":
		case "tool_use":
			calls = append(calls, llm.ToolCall{ID: b.start.ID, Name: b.start.Name, Arguments: cmp.Or(b.body.String(), string(b.start.Input))})
		case "thinking":
			kept.Thinking, kept.Signature, thought = new(b.body.String()), b.signature.String(), true
		case "redacted_thinking":
			kept.Data, thought = b.start.Data, true
		default:
			continue
		}
		slots = append(slots, kept)
	}
	if !thought {
		slots = nil
	}
	return s.Finish(calls, origin, slots)
}
