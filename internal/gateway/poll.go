package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"net/http"
	"sync"
	"time"

	"baihu/internal/agent"
	"baihu/internal/inbox"
)

const (
	// parkedFor is how long events are collected for a client that has not come back for them.
	parkedFor = 30 * time.Second
	maxParked = 256
)

// polls are the event streams that are between two requests, by the client and a cursor.
type polls struct {
	mu     sync.Mutex
	parked map[string]*eventStream
}

// park returns the cursor. If there is no room that leads nowhere, and the client starts anew.
func (p *polls) park(s *eventStream) string {
	cursor := rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.parked) >= maxParked {
		s.close()
		return cursor
	} else if p.parked == nil {
		p.parked = map[string]*eventStream{}
	}
	client := s.x.client
	p.parked[client+cursor] = s
	time.AfterFunc(parkedFor, func() {
		if left := p.take(client, cursor); left != nil {
			left.close()
		}
	})
	return cursor
}

// take works once for a cursor, so that a lost response cannot leave a gap.
func (p *polls) take(client, cursor string) *eventStream {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.parked[client+cursor]
	delete(p.parked, client+cursor)
	return s
}

type polledEvent struct {
	Name string `json:"name"`
	Data any    `json:"data"`
}

// poll gives the wide stream in whole responses, which also pass a proxy that holds a stream back.
func (g *Gateway) poll(x *exchange) (err error) {
	query, events := x.r.URL.Query(), []polledEvent{}
	collect := func(name, _ string, value any) error {
		events = append(events, polledEvent{name, value})
		return nil
	}
	s := g.polls.take(x.client, query.Get("cursor"))
	if s != nil && s.name == query.Get("conversation") {
		s.x, s.send = x, collect
		err = g.awaitEvents(s, query.Get("wait") != "false")
	} else {
		if s != nil {
			s.close()
		}
		s = &eventStream{x: x, store: g.store, name: query.Get("conversation"), send: collect}
		if err = g.start(s, g.inbox.SubscribeWidely); err == nil {
			err = s.forwardWaiting()
		}
	}
	if err != nil {
		s.close()
		return err
	}
	return x.send(http.StatusOK, struct {
		Events []polledEvent `json:"events"`
		Cursor string        `json:"cursor"`
	}{events, g.polls.park(s)})
}

func (g *Gateway) awaitEvents(s *eventStream, wait bool) error {
	ctx, release := g.whileAllowed(s.x)
	defer release()
	quiet := time.NewTimer(0)
	defer quiet.Stop()
	if wait {
		quiet.Reset(keepAliveInterval)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.events.Ready:
		return s.forwardWaiting()
	case <-quiet.C:
		// A terminal may have added messages.
		return cmp.Or(s.forwardWaiting(), s.messagesUpTo(math.MaxInt64))
	}
}

func (s *eventStream) forwardWaiting() error {
	select {
	case <-s.events.Ready:
	default:
	}
	batch, ended := s.events.Take()
	switch {
	case errors.Is(ended, io.EOF):
		return agent.ErrShutdown
	case errors.Is(ended, inbox.ErrFellBehind):
		return problem{http.StatusConflict, "fell_behind", ended.Error()}
	}
	return s.forward(batch)
}
