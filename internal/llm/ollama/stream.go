package ollama

import (
	"bufio"
	"encoding/json"
	"strings"

	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

type chunk struct {
	Message struct {
		Content   string `json:"content"`
		Thinking  string `json:"thinking"`
		ToolCalls []struct {
			ID       string `json:"id"`
			Function struct {
				Name      string         `json:"name"`
				Arguments wire.Arguments `json:"arguments"`
			} `json:"function"`
		} `json:"tool_calls"`
	} `json:"message"`
	Done            bool            `json:"done"`
	DoneReason      string          `json:"done_reason"`
	PromptEvalCount int64           `json:"prompt_eval_count"`
	EvalCount       int64           `json:"eval_count"`
	Error           json.RawMessage `json:"error"`
}

type stream struct {
	wire.Draft
	thinking strings.Builder
	calls    []llm.ToolCall
	ended    bool
}

func (s *stream) read(r *bufio.Reader) error {
	if err := wire.Lines(r, s.handle); err != nil || s.ended {
		return err
	}
	return wire.EndedEarly()
}

func (s *stream) handle(line []byte) error {
	if len(line) == 0 {
		return nil
	}
	var c chunk
	if err := wire.Decode(line, &c); err != nil {
		return err
	}
	if wire.Present(c.Error) {
		return wire.StreamFailure(line)
	}
	s.Say(c.Message.Content)
	s.thinking.WriteString(c.Message.Thinking)
	for _, call := range c.Message.ToolCalls {
		s.calls = append(s.calls, llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: string(call.Function.Arguments)})
	}
	if !c.Done {
		return nil
	}
	s.ended, s.Usage = true, llm.Usage{Input: c.PromptEvalCount, Output: c.EvalCount}
	if c.DoneReason == "length" {
		return &wire.Failure{Kind: wire.OutputLimit}
	}
	return wire.ErrDone
}
