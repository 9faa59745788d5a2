// Package outbox sends stored messages through channels until they have gone out: in order within a
// chat, side by side across chats, and again after a restart (R3).
package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/store"
)

const (
	firstRetry, longestRetry = time.Second, 5 * time.Minute
	// patience is how long a delivery is retried, counted from its first failure in this process.
	patience = 24 * time.Hour
)

// Sender sends a delivery, starting after the parts that have gone out. It calls sent after each part
// but the last. Its error is retried, unless it is marked by [Permanent] or [Hold].
type Sender func(ctx context.Context, d store.Delivery, sent func(parts int) error) error

// finalError ends the attempts at a delivery, and leaves it in a state.
type finalError struct {
	error
	state store.DeliveryState
}

func (e finalError) Unwrap() error { return e.error }

// Permanent marks a failure that trying again will not mend.
func Permanent(err error) error { return finalError{err, store.Failed} }

// Hold marks a failure that lasts until the chat's user writes again. See [Outbox.Release].
func Hold(err error) error { return finalError{err, store.Held} }

type waitError struct {
	error
	wait time.Duration
}

func (e waitError) Unwrap() error { return e.error }

// RetryAfter marks a failure for which the service has said how long to wait.
func RetryAfter(err error, wait time.Duration) error { return waitError{err, wait} }

// Outbox is safe for concurrent use.
type Outbox struct {
	store *store.Store
	log   *slog.Logger

	mu     sync.Mutex
	routes map[string]*route
}

// route is a channel that is being served.
type route struct {
	ctx     context.Context
	send    Sender
	workers sync.WaitGroup
	// busy holds the chats that have a worker, and whether more has come since it last looked.
	busy map[string]bool
}

// New returns an outbox that sends nothing until a channel is served.
func New(db *store.Store, log *slog.Logger) *Outbox {
	return &Outbox{store: db, log: log, routes: map[string]*route{}}
}

// Post stores a delivery and fills in its ID.
func (o *Outbox) Post(d *store.Delivery) error {
	err := o.store.Post(d)
	if err == nil {
		o.Wake(d.To)
	}
	return err
}

// Serve sends a channel's deliveries until ctx ends.
func (o *Outbox) Serve(ctx context.Context, channel string, send Sender) error {
	ctx, cancel := context.WithCancel(ctx)
	r := &route{ctx: ctx, send: send, busy: map[string]bool{}}
	o.mu.Lock()
	o.routes[channel] = r
	o.mu.Unlock()
	chats, err := o.store.WaitingChats(channel)
	for _, chat := range chats {
		o.Wake(store.Address{Channel: channel, Chat: chat})
	}
	if err == nil {
		<-ctx.Done()
	}
	cancel()
	o.mu.Lock()
	delete(o.routes, channel)
	o.mu.Unlock()
	r.workers.Wait()
	return err
}

// Wake says that a delivery has been stored for a chat.
func (o *Outbox) Wake(to store.Address) {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := o.routes[to.Channel]
	if r == nil {
		return
	}
	if _, working := r.busy[to.Chat]; !working {
		r.workers.Go(func() { o.work(r, to) })
	}
	r.busy[to.Chat] = true
}

// Release sends what was held for a chat.
func (o *Outbox) Release(to store.Address) error {
	found, err := o.store.ReleaseHeld(to)
	if found {
		o.Wake(to)
	}
	return err
}

// Idle reports whether no chat that is being served has anything waiting.
func (o *Outbox) Idle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, r := range o.routes {
		if len(r.busy) > 0 {
			return false
		}
	}
	return true
}

func (o *Outbox) work(r *route, to store.Address) {
	for o.more(r, to.Chat) {
		for r.ctx.Err() == nil {
			d, found, err := o.store.NextDelivery(to)
			if err != nil {
				o.log.Error("the outbox cannot be read", "error", err)
				backoff.Sleep(r.ctx, firstRetry)
				continue
			}
			if !found {
				break
			}
			o.deliver(r, d)
		}
	}
}

func (o *Outbox) more(r *route, chat string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	more := r.busy[chat]
	if r.busy[chat] = false; !more {
		delete(r.busy, chat)
	}
	return more
}

func (o *Outbox) deliver(r *route, d store.Delivery) {
	// A long message meets a rate limit many times, so each part that goes out starts the count afresh.
	failures := 0
	for started := time.Now(); d.State == store.Waiting && r.ctx.Err() == nil; {
		err := r.attempt(d, func(parts int) error {
			d.PartsSent, failures = parts, 0
			return o.store.UpdateDelivery(d)
		})
		if err != nil && r.ctx.Err() != nil {
			return
		}
		d.Attempts++
		if d.State, d.Error = store.Sent, ""; err != nil {
			d.State, d.Error = store.Waiting, err.Error()
			if final, ok := errors.AsType[finalError](err); ok {
				d.State = final.state
			} else if time.Since(started) > patience {
				d.State = store.Failed
			}
			o.log.Warn("a message could not be sent", "channel", d.To.Channel, "delivery", d.ID, "state", d.State, "error", err)
		}
		// To go on without the record would be to send the message again.
		for o.store.UpdateDelivery(d) != nil && backoff.Sleep(r.ctx, firstRetry) {
			o.log.Error("the outbox cannot be written", "delivery", d.ID)
		}
		if failures++; d.State == store.Waiting {
			told, _ := errors.AsType[waitError](err)
			backoff.Sleep(r.ctx, max(told.wait, backoff.Delay(failures, firstRetry, longestRetry)))
		}
	}
}

// attempt keeps a stored message that makes its sender panic from ending every run of the daemon.
func (r *route) attempt(d store.Delivery, sent func(int) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Permanent(fmt.Errorf("baihu met a fault of its own: %v", cause))
		}
	}()
	return r.send(r.ctx, d, sent)
}
