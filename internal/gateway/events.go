package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"strconv"
	"time"

	"baihu/internal/agent"
	"baihu/internal/inbox"
	"baihu/internal/store"
)

// follow passes events to forward until that returns io.EOF or there are no more.
func (g *Gateway) follow(x *exchange, events *inbox.Subscription, forward func([]inbox.Event) error) error {
	ctx, release := g.whileAllowed(x)
	defer release()
	quiet := time.NewTicker(keepAliveInterval)
	defer quiet.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-quiet.C:
			err = x.stream(": still here\n\n")
		case <-events.Ready:
			batch, ended := events.Take()
			err = cmp.Or(forward(batch), ended)
		}
		if err == nil && x.status != 0 {
			err = x.control.Flush()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// streamEvents loses nothing across a reconnection or a restart, because it replays from the database:
// the only event IDs are those of stored messages, and a reply that is not stored yet is sent again
// from its start.
func (g *Gateway) streamEvents(x *exchange) error {
	name := x.r.PathValue("name")
	after, err := x.number("after", -1, math.MaxInt64)
	if header := x.r.Header.Get("Last-Event-ID"); header != "" {
		if after, err = strconv.ParseInt(header, 10, 64); err != nil {
			err = badRequest("Last-Event-ID must be the ID of a message")
		}
	}
	if err != nil {
		return err
	}
	events := g.inbox.Subscribe(name)
	defer events.Close()
	s := &eventStream{x: x, after: after}
	if err := g.replay(s, name); err != nil {
		return err
	}
	return g.follow(x, events, s.forward)
}

type eventStream struct {
	x *exchange
	// after is the last message that the client has, and done the last turn that it knows has ended.
	after, done int64
}

func (g *Gateway) replay(s *eventStream, name string) error {
	// Read first, so that no turn is called done before its messages have been sent.
	turns, err := g.inbox.LatestTurns(name)
	if err != nil {
		return err
	}
	if s.after < 0 {
		latest, err := g.store.MessagesBefore(name, math.MaxInt64, 1)
		if s.after = 0; err != nil {
			return err
		} else if len(latest) > 0 {
			s.after = latest[0].ID
		}
	}
	if err := s.x.event("ready", strconv.FormatInt(s.after, 10), struct{}{}); err != nil {
		return err
	}
	for more := true; more; {
		messages, err := g.store.MessagesAfter(name, s.after, usualPage)
		for _, message := range messages {
			err = cmp.Or(err, s.message(message))
		}
		if more = len(messages) == usualPage; err != nil {
			return err
		}
	}
	for _, turn := range turns {
		if err := s.turn(turn); err != nil {
			return err
		}
	}
	return s.x.control.Flush()
}

func (s *eventStream) message(m store.Message) error {
	if m.ID <= s.after {
		return nil
	}
	s.after = m.ID
	return s.x.event("message", strconv.FormatInt(m.ID, 10), apiMessageOf(m))
}

func (s *eventStream) turn(turn inbox.Turn) error {
	if turn.ID <= s.done {
		return nil
	}
	if turn.State == inbox.Done {
		s.done = turn.ID
	}
	return s.x.event("turn", "", turn)
}

func (s *eventStream) forward(events []inbox.Event) (err error) {
	for _, event := range events {
		switch {
		case event.Message != nil:
			err = s.message(*event.Message)
		case event.Approval != nil:
			err = s.x.event("approval", "", event.Approval)
		case event.Progress == nil:
			err = s.turn(event.Turn)
		case event.Progress.Kind != agent.TextEvent || event.After >= s.after:
			// Older text is part of a message that the replay has sent whole.
			err = s.x.event(string(event.Progress.Kind), "", event.Progress)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
