package gateway

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"baihu/internal/agent"
	"baihu/internal/inbox"
	"baihu/internal/store"
)

// modelID is the one model that is listed: the whole agent. A request may name any.
const modelID = "baihu"

type modelObject struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

var theModel = modelObject{ID: modelID, Object: "model", OwnedBy: "baihu"}

func (*Gateway) listModels(x *exchange) error {
	return x.send(http.StatusOK, struct {
		Object string        `json:"object"`
		Data   []modelObject `json:"data"`
	}{"list", []modelObject{theModel}})
}

func (*Gateway) getModel(x *exchange) error {
	if x.r.PathValue("model") != modelID {
		return problem{http.StatusNotFound, "model_not_found", "the only model is " + modelID}
	}
	return x.send(http.StatusOK, theModel)
}

type completion struct {
	ID      string           `json:"id"`
	Object  string           `json:"object"`
	Created int64            `json:"created"`
	Model   string           `json:"model"`
	Choices []choice         `json:"choices"`
	Usage   *completionUsage `json:"usage,omitempty"`
}

type choice struct {
	Index        int      `json:"index"`
	Message      *content `json:"message,omitempty"`
	Delta        *content `json:"delta,omitempty"`
	FinishReason *string  `json:"finish_reason"`
}

type content struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

type completionUsage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Total      int64 `json:"total_tokens"`
}

func usageOf(s store.Spending) *completionUsage {
	return &completionUsage{s.InputTokens, s.OutputTokens, s.InputTokens + s.OutputTokens}
}

func (g *Gateway) chatCompletion(x *exchange) error {
	var request chatRequest
	body, err := g.readJSON(x, &request)
	if err != nil {
		return err
	}
	input, thread, err := g.inputOf(x, request)
	if err != nil {
		return err
	}
	var events *inbox.Subscription
	if request.Stream {
		events = g.inbox.Subscribe(input.Conversation)
		defer events.Close()
	}
	id, repeat, err := g.submit(x, inbox.Request{Input: input}, body)
	if err != nil {
		return err
	}
	defer func() {
		// Hanging up is how these clients say stop, and without a key they cannot come back for the answer.
		if x.r.Context().Err() != nil && x.r.Header.Get("Idempotency-Key") == "" {
			g.inbox.Stop(input.Conversation, id)
		}
	}()
	reply := completion{ID: "chatcmpl-" + strconv.FormatInt(id, 10), Created: time.Now().Unix(), Model: cmp.Or(request.Model, modelID)}
	if !repeat {
		// A client that gets no answer goes on from here, and its copy does not say that the message was stopped.
		g.threads.remember(thread, input.Conversation)
	}
	remember := func(shown string) {
		if !repeat {
			g.threads.take(thread)
			g.threads.remember(thread.then("assistant", shown), input.Conversation)
		}
	}
	if request.Stream {
		s := &completionStream{x: x, chunk: reply, withUsage: request.StreamOptions.IncludeUsage}
		return g.streamCompletion(s, events, id, repeat, remember)
	}
	result, err := g.await(x, id)
	if err != nil {
		return err
	}
	text := result.Response + result.Postscript()
	remember(text)
	reply.Object, reply.Usage = "chat.completion", usageOf(result.Usage)
	reply.Choices = []choice{{Message: &content{"assistant", text}, FinishReason: new("stop")}}
	return x.send(http.StatusOK, reply)
}

// completionStream sends the text of every step, with a blank line between steps.
type completionStream struct {
	x         *exchange
	chunk     completion
	withUsage bool
	shown     strings.Builder
	// stepEnded is set if a tool has been called since the last text.
	stepEnded, begun bool
}

func (s *completionStream) send(text string, finishReason *string) error {
	delta := content{Content: text}
	if !s.begun {
		delta.Role, s.begun = "assistant", true
	}
	s.shown.WriteString(text)
	s.chunk.Object, s.chunk.Choices = "chat.completion.chunk", []choice{{Delta: &delta, FinishReason: finishReason}}
	return s.x.event("", "", s.chunk)
}

// forward sends one turn's text as one chunk, and returns io.EOF when the turn is done.
func (s *completionStream) forward(events []inbox.Event, id int64) (end error) {
	var text strings.Builder
	for _, event := range events {
		switch {
		case event.Turn.ID != id:
		case event.Turn.State == inbox.Done:
			end = io.EOF
		case event.Progress == nil:
		case event.Progress.Kind == agent.CallEvent:
			s.stepEnded = s.shown.Len()+text.Len() > 0
		case event.Progress.Kind == agent.TextEvent:
			if s.stepEnded {
				text.WriteString("\n\n")
			}
			text.WriteString(event.Progress.Text)
			s.stepEnded = false
		}
	}
	if text.Len() == 0 {
		return end
	}
	return cmp.Or(s.send(text.String(), nil), end)
}

// streamCompletion holds the status back until there is text, so that an early failure has its own.
func (g *Gateway) streamCompletion(s *completionStream, events *inbox.Subscription, id int64, repeat bool, remember func(string)) error {
	x := s.x
	var err error
	if !repeat {
		err = g.follow(x, events, func(batch []inbox.Event) error { return s.forward(batch, id) })
	}
	var result *inbox.Result
	if err == nil {
		result, err = g.await(x, id)
	}
	if err == nil && s.shown.Len() == 0 {
		err = s.send(result.Response, nil)
	}
	if err == nil && len(result.Notices) > 0 {
		err = s.send(result.Postscript(), nil)
	}
	if err != nil && x.status != 0 && x.r.Context().Err() == nil {
		return x.event("", "", g.explain(x, err).body())
	} else if err != nil {
		return err
	}
	remember(s.shown.String())
	if err = s.send("", new("stop")); err == nil && s.withUsage {
		s.chunk.Choices, s.chunk.Usage = []choice{}, usageOf(result.Usage)
		err = x.event("", "", s.chunk)
	}
	return errors.Join(err, x.stream("data: [DONE]\n\n"))
}
