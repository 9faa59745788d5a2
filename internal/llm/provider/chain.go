package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"baihu/internal/config"
	"baihu/internal/llm"
	"baihu/internal/llm/wire"
)

// restPeriod spares each step of a turn from waiting for the same failure.
const restPeriod = 30 * time.Second

// Chain is a model with retries, recovery and fallbacks. It is safe for concurrent use.
type Chain struct {
	links []*link
}

// New chains resolved models, of which the first is asked first.
func New(models []config.Model, clientFor func(config.Model) *http.Client) (*Chain, error) {
	if len(models) == 0 {
		return nil, errors.New("no model is configured")
	}
	chain := &Chain{}
	for _, m := range models {
		l, err := newLink(m, clientFor(m))
		if err != nil {
			return nil, err
		}
		chain.links = append(chain.links, l)
	}
	return chain, nil
}

// RememberIn makes what the chain learns of its services outlast it. Call it before the first use.
func (c *Chain) RememberIn(notes Notes) {
	for _, l := range c.links {
		l.memory.notes = notes
	}
}

// Primary is the model that is asked first, with the window that it turned out to have.
func (c *Chain) Primary() config.Model {
	known := c.links[0].memory.recall(false)
	m := c.links[0].routeFor(known).config
	if known.has(smallerWindow) {
		m.ContextWindow = min(m.ContextWindow, known.Window)
	}
	return m
}

// ContextWindow is the primary model's, in tokens. A fallback with a smaller one says when it is full.
func (c *Chain) ContextWindow() int { return c.Primary().ContextWindow }

// Complete implements [llm.Model]. The usage includes the cost and output of failed attempts.
func (c *Chain) Complete(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	if req.Notify == nil {
		req.Notify = func(string) {}
	}
	if req.Passing == nil {
		req.Passing = req.Notify
	}
	var err, failures error
	a := asking{ctx: ctx, req: req, onText: onText}
	links := c.order()
	for i, l := range links {
		if i > 0 {
			req.Passing(fmt.Sprintf("%v; falling back to %s (%s)", err, l.preset.Title, l.configured.config.Name))
		}
		a.link, a.last = l, i == len(links)-1
		if err = a.answer(); a.final(err) {
			return a.reply, err
		}
		// A service that finds one request too large is still there for the next.
		if !failedWith(err, wire.OverAllowance) {
			l.failedAt.Store(new(time.Now()))
		}
		if failures == nil {
			failures = err
		} else {
			failures = fmt.Errorf("%w; then %s", failures, err.Error())
		}
	}
	return a.reply, failures
}

// order puts the links that failed a moment ago last.
func (c *Chain) order() []*link {
	var ready, resting []*link
	for _, l := range c.links {
		if at := l.failedAt.Load(); at != nil && time.Since(*at) < restPeriod {
			resting = append(resting, l)
		} else {
			ready = append(ready, l)
		}
	}
	return append(ready, resting...)
}

// Prepare does what the first request would have to wait for. It contacts nothing.
func (c *Chain) Prepare() { c.links[0].configured.model.Prepare() }
