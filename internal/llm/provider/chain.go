package provider

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/llm/anthropic"
	"baihu/internal/llm/ollama"
	"baihu/internal/llm/openai"
	"baihu/internal/llm/wire"
)

const (
	maxAttempts  = 4
	firstBackoff = 250 * time.Millisecond
	// The longest Retry-After worth waiting for, without and with a fallback to turn to.
	longestWait      = time.Minute
	longestWaitAhead = 5 * time.Second
	// restPeriod spares each step of a turn from waiting for the same failure.
	restPeriod = 30 * time.Second
)

// Chain is a model with retries and fallbacks. It is safe for concurrent use.
type Chain struct {
	links []*link
}

type link struct {
	config   config.Model
	preset   Preset
	model    llm.Model
	tariff   tariff
	failedAt atomic.Pointer[time.Time]
}

// New chains resolved models, of which the first is asked first.
func New(models []config.Model, clientFor func(config.Model) *http.Client) (*Chain, error) {
	if len(models) == 0 {
		return nil, errors.New("no model is configured")
	}
	chain := &Chain{}
	for _, m := range models {
		preset, service, err := connect(m, clientFor(m))
		if err != nil {
			return nil, err
		}
		if m.Name == "" {
			return nil, hint.With(fmt.Errorf("no model is named for %s", preset.Title), "name one with --model or in config.toml")
		}
		host := preset.at(service.URL)
		l := &link{config: m, preset: preset, tariff: tariffOf(host.Name, m)}
		switch preset.Name {
		case "anthropic":
			l.model = anthropic.Client{Service: service}
		case Ollama:
			l.model = ollama.Client{Service: service}
		default:
			l.model = openai.Client{Service: service, Dialect: host.dialectFor(m.Name)}
		}
		chain.links = append(chain.links, l)
	}
	return chain, nil
}

// Primary is the model that is asked first.
func (c *Chain) Primary() config.Model { return c.links[0].config }

// ContextWindow is the primary model's, in tokens. A fallback with a smaller one says when it is full.
func (c *Chain) ContextWindow() int { return c.Primary().ContextWindow }

// Complete implements [llm.Model]. The usage includes the cost and output of failed attempts.
func (c *Chain) Complete(ctx context.Context, req llm.Request, onText func(string)) (reply llm.Reply, err error) {
	if req.Notify == nil {
		req.Notify = func(string) {}
	}
	var failures error
	links := c.order()
	for i, l := range links {
		patience := longestWaitAhead
		if i == len(links)-1 {
			patience = longestWait
		}
		if i > 0 {
			req.Notify(fmt.Sprintf("%v; falling back to %s (%s)", err, l.preset.Title, l.config.Name))
		}
		reply, err = persist(ctx, req.Notify, l, patience, func() (llm.Reply, error) {
			lost := reply.Usage
			reply, err = l.attempt(ctx, req, onText)
			reply.Usage.Output += lost.Output
			reply.Usage.MicroUSD += lost.MicroUSD
			return reply, err
		})
		if final(ctx, reply, err) {
			return reply, err
		}
		l.failedAt.Store(new(time.Now()))
		if failures == nil {
			failures = err
		} else {
			failures = fmt.Errorf("%w; then %s", failures, err.Error())
		}
	}
	return reply, failures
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

// final reports whether an outcome must go to the caller: asking again would repeat text that has
// been shown, or the request itself is the trouble.
func final(ctx context.Context, reply llm.Reply, err error) bool {
	if err == nil || ctx.Err() != nil || reply.Message.Text != "" {
		return true
	}
	f, ok := errors.AsType[*wire.Failure](err)
	return ok && (f.Kind == wire.ContextFull || f.Kind == wire.OutputLimit || f.Kind == wire.Refused)
}

// persist repeats an attempt for as long as its failure may pass.
func persist(ctx context.Context, notify func(string), l *link, patience time.Duration, attempt func() (llm.Reply, error)) (llm.Reply, error) {
	for n := 1; ; n++ {
		reply, err := attempt()
		f, ok := errors.AsType[*wire.Failure](err)
		switch {
		case final(ctx, reply, err) || !ok || !f.Transient() || n == maxAttempts:
			return reply, err
		case f.RetryAfter > patience:
			return reply, fmt.Errorf("%w; %s asks for a wait of %v", err, l.preset.Title, f.RetryAfter.Round(time.Second))
		}
		spread := firstBackoff << (n - 1)
		wait := max(f.RetryAfter, spread/2) + rand.N(spread)
		notify(fmt.Sprintf("%v; retrying in %.1fs", err, wait.Seconds()))
		if !backoff.Sleep(ctx, wait) {
			return reply, ctx.Err()
		}
	}
}

func (l *link) attempt(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	reply, err := l.model.Complete(ctx, req, onText)
	reply.Provider, reply.Model = l.preset.Name, l.config.Name
	reply.Usage = l.tariff.price(measured(req, reply, err))
	if f, ok := errors.AsType[*wire.Failure](err); ok {
		f.AfterText = reply.Message.Text != ""
	}
	return reply, l.preset.advise(err, l.config.Name)
}
