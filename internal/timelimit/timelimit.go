// Package timelimit gives an action a time limit that stands still while it waits for the owner.
package timelimit

import (
	"context"
	"sync"
	"time"
)

type clock struct {
	mu        sync.Mutex
	timer     *time.Timer
	remaining time.Duration
	resumed   time.Time
	pauses    int
}

type key struct{}

// With returns a context that ends with cause once it has run for limit.
func With(parent context.Context, limit time.Duration, cause error) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	c := &clock{timer: time.AfterFunc(limit, func() { cancel(cause) }), remaining: limit, resumed: time.Now()}
	return context.WithValue(ctx, key{}, c), func(cause error) {
		c.pause()
		cancel(cause)
	}
}

// Pause stops the clock of ctx, if it has one, until resume is called.
func Pause(ctx context.Context) (resume func()) {
	c, limited := ctx.Value(key{}).(*clock)
	if !limited {
		return func() {}
	}
	c.pause()
	return c.resume
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.timer.Stop()
		c.remaining -= time.Since(c.resumed)
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses--; c.pauses == 0 {
		c.resumed = time.Now()
		c.timer.Reset(c.remaining)
	}
}
