package responses

import (
	"bufio"
	"cmp"
	"encoding/json"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

// event is one of a stream, or the whole of a reply that was not streamed.
type event struct {
	Type  string `json:"type"`
	Index int    `json:"output_index"`
	// Delta is text in the events that are read.
	Delta    any             `json:"delta"`
	Item     output          `json:"item"`
	Response *outcome        `json:"response"`
	Choices  json.RawMessage `json:"choices"`
	outcome
}

type outcome struct {
	Status     string          `json:"status"`
	Output     []output        `json:"output"`
	Error      json.RawMessage `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   int64 `json:"input_tokens"`
		Output  int64 `json:"output_tokens"`
		Details struct {
			Cached     int64 `json:"cached_tokens"`
			CacheWrite int64 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
}

// output is an item as the service sends it.
type output struct {
	Type    string `json:"type"`
	Phase   string `json:"phase"`
	Content []struct {
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	} `json:"content"`
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Arguments wire.Arguments `json:"arguments"`
	thought
}

type partialItem struct {
	output
	textBytes int
	arguments strings.Builder
	done      bool
}

type stream struct {
	wire.Draft
	outputLimit int64

	items    []*partialItem
	byIndex  map[int]*partialItem
	speaking *partialItem
	refusal  string
	ended    bool
}

func (s *stream) read(r *bufio.Reader) error {
	s.byIndex = map[int]*partialItem{}
	if err := wire.EventsOrDocument(r, s.handle); err != nil || s.ended {
		return err
	}
	return wire.EndedEarly()
}

func (s *stream) handle(data []byte) error {
	if string(data) == "[DONE]" {
		return wire.ErrDone
	}
	var e event
	if err := wire.Decode(data, &e); err != nil {
		return err
	}
	delta, _ := e.Delta.(string)
	switch e.Type {
	case "response.output_item.added":
		// Some servers give every item the same index.
		delete(s.byIndex, e.Index)
		s.at(e.Index).output = e.Item
	case "response.output_text.delta":
		s.say(s.at(e.Index), delta)
	case "response.function_call_arguments.delta":
		s.at(e.Index).arguments.WriteString(delta)
	case "response.output_item.done":
		if s.at(e.Index).done {
			delete(s.byIndex, e.Index)
		}
		s.complete(s.at(e.Index), e.Item)
	case "response.completed", "response.incomplete", "response.failed":
		final := cmp.Or(e.Response, &e.outcome)
		final.Status = cmp.Or(final.Status, strings.TrimPrefix(e.Type, "response."))
		return s.end(final)
	case "error":
		return wire.StreamFailure(data)
	case "":
		if e.Choices != nil {
			return &wire.Failure{Kind: wire.WrongAddress, Message: "it answered in the chat protocol"}
		}
		return s.end(&e.outcome)
	}
	return nil
}

func (s *stream) at(index int) *partialItem {
	if s.byIndex[index] == nil {
		s.byIndex[index] = new(partialItem)
		s.items = append(s.items, s.byIndex[index])
	}
	return s.byIndex[index]
}

func (s *stream) say(p *partialItem, text string) {
	if text == "" {
		return
	}
	if s.speaking != nil && s.speaking != p {
		s.speaking.textBytes += len("\n\n")
		s.Say("\n\n")
	}
	s.speaking, p.textBytes = p, p.textBytes+len(text)
	s.Say(text)
}

// complete takes an item's final form, which alone has all of the encrypted reasoning.
func (s *stream) complete(p *partialItem, final output) {
	streamed := p.textBytes > 0
	if p.output, p.done = final, true; final.Type != "message" {
		return
	}
	for _, piece := range final.Content {
		if s.refusal += piece.Refusal; !streamed {
			s.say(p, piece.Text)
		}
	}
}

func (s *stream) end(o *outcome) error {
	cache := o.Usage.Details
	s.Usage = llm.Usage{Input: o.Usage.Input - cache.Cached - cache.CacheWrite, CacheRead: cache.Cached, CacheWrite: cache.CacheWrite, Output: o.Usage.Output}
	if len(s.items) <= len(o.Output) {
		for i, final := range o.Output {
			if i == len(s.items) {
				s.items = append(s.items, new(partialItem))
			}
			if !s.items[i].done {
				s.complete(s.items[i], final)
			}
		}
	}
	switch {
	case wire.Present(o.Error):
		return wire.StreamFailure(o.Error)
	case s.refusal != "", o.Incomplete.Reason == "content_filter":
		return &wire.Failure{Kind: wire.Refused, Message: cmp.Or(s.refusal, "its content filter stopped the reply")}
	// llama.cpp calls a reply complete even when it stopped at the limit.
	case o.Incomplete.Reason == "max_output_tokens", s.outputLimit > 0 && o.Usage.Output >= s.outputLimit:
		return &wire.Failure{Kind: wire.OutputLimit}
	case o.Status != "completed":
		return &wire.Failure{Kind: wire.Interrupted, Message: "the service stopped with " + cmp.Or(o.Incomplete.Reason, o.Status, "no status")}
	}
	s.ended = true
	return wire.ErrDone
}

func (s *stream) reply(origin string) (llm.Reply, error) {
	var calls []llm.ToolCall
	var slots []slot
	worthKeeping := false
	for _, p := range s.items {
		kept := slot{Type: p.Type, Phase: p.Phase, TextBytes: p.textBytes}
		switch {
		case p.Type == "message":
		case p.Type == "function_call":
			calls = append(calls, llm.ToolCall{ID: p.CallID, Name: p.Name, Arguments: cmp.Or(string(p.Arguments), p.arguments.String())})
		// Without its content, reasoning would be looked for among what the service has stored.
		case p.Type == "reasoning" && p.Encrypted != "":
			if kept.thought = p.thought; !wire.Present(kept.Summary) {
				kept.Summary = json.RawMessage("[]")
			}
		default:
			continue
		}
		slots, worthKeeping = append(slots, kept), worthKeeping || kept.Encrypted != "" || kept.Phase != ""
	}
	if !worthKeeping {
		slots = nil
	}
	return s.Finish(calls, origin, native{slots})
}
