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
	"baihu/internal/llm"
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

func (g *Gateway) streamEvents(x *exchange) error {
	return g.streamFrom(x, x.r.PathValue("name"), g.inbox.Subscribe)
}

// streamAllEvents serves a page with one connection, of the six that a browser allows to a host.
func (g *Gateway) streamAllEvents(x *exchange) error {
	err := g.streamFrom(x, x.r.URL.Query().Get("conversation"), g.inbox.SubscribeWidely)
	if errors.Is(err, errRevoked) {
		return x.event("revoked", "", struct{}{})
	}
	return err
}

// streamFrom loses nothing across a reconnection or a restart, because it replays from the database:
// the only event IDs are those of stored messages, and a reply that is not stored yet is sent again
// from its start.
func (g *Gateway) streamFrom(x *exchange, name string, subscribe func(string) *inbox.Subscription) error {
	after, err := x.number("after", -1, math.MaxInt64)
	if header := x.r.Header.Get("Last-Event-ID"); header != "" {
		if after, err = strconv.ParseInt(header, 10, 64); err != nil {
			err = badRequest("Last-Event-ID must be the ID of a message")
		}
	}
	if err != nil {
		return err
	}
	events := subscribe(name)
	defer events.Close()
	s := &eventStream{x: x, store: g.store, name: name, after: after}
	if err := g.replay(s); err != nil {
		return err
	}
	return g.follow(x, events, s.forward)
}

type eventStream struct {
	x     *exchange
	store *store.Store
	name  string
	// after is the last message that the client has, reply the last of the model's that it was sent, and
	// done the last turn that it knows has ended.
	after, reply, done int64
}

func (g *Gateway) replay(s *eventStream) error {
	// Read first, so that no turn is called done before its messages have been sent.
	turns, err := g.inbox.LatestTurns(s.name)
	if err != nil {
		return err
	}
	if s.after < 0 {
		latest, err := g.store.MessagesBefore(s.name, math.MaxInt64, 1)
		if s.after = 0; err != nil {
			return err
		} else if len(latest) > 0 {
			s.after = latest[0].ID
		}
	}
	if err := s.x.event("ready", strconv.FormatInt(s.after, 10), struct{}{}); err != nil {
		return err
	}
	if err := s.messagesUpTo(math.MaxInt64); err != nil {
		return err
	}
	for _, turn := range turns {
		if err := s.turn(turn); err != nil {
			return err
		}
	}
	return s.x.control.Flush()
}

// messagesUpTo reads the database even for a live event, since another process may have added messages.
func (s *eventStream) messagesUpTo(last int64) error {
	for s.after < last {
		messages, err := s.store.MessagesAfter(s.name, s.after, usualPage)
		if err != nil || len(messages) == 0 {
			return err
		}
		for _, m := range messages {
			if m.ID > last {
				return nil
			}
			if s.after = m.ID; m.Role == llm.Assistant {
				s.reply = m.ID
			}
			if err := s.x.event("message", strconv.FormatInt(m.ID, 10), s.x.message(m)); err != nil {
				return err
			}
		}
	}
	return nil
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
			err = s.messagesUpTo(event.Message.ID)
		case event.Approval != nil:
			err = s.x.event("approval", "", event.Approval)
		case event.Turn.Conversation != s.name:
			event.Turn.Result = nil // It may be long, and is not on the screen.
			err = s.x.event("turn", "", event.Turn)
		case event.Progress == nil:
			err = s.turn(event.Turn)
		case event.Progress.Kind != agent.TextEvent || event.After >= s.reply:
			// Older text is part of a message that the replay has sent whole.
			err = s.x.event(string(event.Progress.Kind), "", event.Progress)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
