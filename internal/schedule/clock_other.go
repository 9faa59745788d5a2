//go:build !linux

package schedule

import (
	"context"
	"time"
)

// glance is how often the time of day is read. Go's timers stand still during a suspend, and do not
// follow the clock when it is set.
const glance = 30 * time.Second

type wallClock struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func newWallClock(ctx context.Context) (Clock, error) { return &wallClock{ctx, func() {}}, nil }

func (*wallClock) Now() time.Time { return time.Now().Round(0) }

func (c *wallClock) Alarm(at time.Time) (<-chan struct{}, error) {
	if c.cancel(); at.IsZero() {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(c.ctx)
	c.cancel = cancel
	go func() {
		defer cancel()
		for last := c.Now(); last.Before(at) && !c.Now().Before(last); {
			last = c.Now()
			select {
			case <-time.After(min(at.Sub(last), glance)):
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx.Done(), nil
}
