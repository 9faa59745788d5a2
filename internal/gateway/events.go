package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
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

func (g *Gateway) streamFrom(x *exchange, name string, subscribe func(string) *inbox.Subscription) error {
	s := &eventStream{x: x, store: g.store, name: name, send: x.event}
	defer s.close()
	if err := g.start(s, subscribe); err != nil {
		return err
	}
	if err := x.control.Flush(); err != nil {
		return err
	}
	return g.follow(x, s.events, s.forward)
}

// eventStream loses nothing across a reconnection or a restart, because it replays from the database:
// the only event IDs are those of stored messages, and a reply that is not stored yet is sent again
// from its start.
type eventStream struct {
	// x is the request that started it.
	x      *exchange
	store  *store.Store
	name   string
	events *inbox.Subscription
	send   func(name, id string, value any) error
	// after is the last message that the client has, reply the last of the model's that it was sent.
	after, reply int64
	// done is the last turn that the replay said had ended, and unfinished the earlier ones that had not.
	done       int64
	unfinished []int64
}

func (s *eventStream) close() {
	if s.events != nil {
		s.events.Close()
	}
}

// start subscribes, and replays what the client lacks.
func (g *Gateway) start(s *eventStream, subscribe func(string) *inbox.Subscription) (err error) {
	s.after, err = s.x.number("after", -1, math.MaxInt64)
	if header := s.x.r.Header.Get("Last-Event-ID"); header != "" {
		if s.after, err = strconv.ParseInt(header, 10, 64); err != nil {
			err = badRequest("Last-Event-ID must be the ID of a message")
		}
	}
	if err != nil {
		return err
	}
	s.events = subscribe(s.name)
	return g.replay(s)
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
	if err := s.send("ready", strconv.FormatInt(s.after, 10), struct{}{}); err != nil {
		return err
	}
	if err := cmp.Or(s.ending(), s.messagesUpTo(math.MaxInt64)); err != nil {
		return err
	}
	for _, turn := range turns {
		if err := s.turn(turn); err != nil {
			return err
		} else if turn.State == inbox.Done {
			s.done = turn.ID
		} else {
			s.unfinished = append(s.unfinished, turn.ID)
		}
	}
	return nil
}

// ending sends that of the client's last message, which may have been stored later than the message.
func (s *eventStream) ending() error {
	if !s.x.wantsParsed() {
		return nil
	}
	endings, err := s.store.Endings(s.name, s.after, s.after)
	if len(endings) == 0 {
		return err
	}
	return s.send("ending", "", endings[0])
}

// messagesUpTo reads the database even for a live event, since another process may have added messages.
func (s *eventStream) messagesUpTo(last int64) error {
	for s.after < last {
		stored, err := s.store.MessagesAfter(s.name, s.after, usualPage)
		if stored = slices.DeleteFunc(stored, func(m store.Message) bool { return m.ID > last }); err != nil || len(stored) == 0 {
			return err
		}
		messages, err := s.x.describe(s.store, s.name, stored)
		if err != nil {
			return err
		}
		for _, m := range messages {
			if s.after = m.ID; m.Role == llm.Assistant {
				s.reply = m.ID
			}
			if err := s.send("message", strconv.FormatInt(m.ID, 10), m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *eventStream) turn(turn inbox.Turn) error {
	if turn.ID <= s.done && !slices.Contains(s.unfinished, turn.ID) {
		return nil
	}
	if turn.State == inbox.Done {
		stored, _, err := s.store.InboxItem(turn.ID)
		if err := cmp.Or(err, s.ending()); err != nil {
			return err
		}
		turn.Message = stored.Message
	}
	return s.send("turn", "", turn)
}

func (s *eventStream) forward(events []inbox.Event) (err error) {
	for _, event := range events {
		switch {
		case event.Message != nil:
			err = s.messagesUpTo(event.Message.ID)
		case event.Approval != nil:
			err = s.send("approval", "", event.Approval)
		case event.Turn.Conversation != s.name:
			event.Turn.Result = nil // It may be long, and is not on the screen.
			err = s.send("turn", "", event.Turn)
		case event.Progress == nil:
			err = s.turn(event.Turn)
		case event.Progress.Kind != agent.TextEvent || event.After >= s.reply:
			// Older text is part of a message that the replay has sent whole.
			err = s.send(string(event.Progress.Kind), "", event.Progress)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
