// Package lease owns what outlives a turn, such as an MCP server. Each thing is started under terms, which
// stand for all of the configuration that it depends on, and lasts through reloads for as long as they do.
package lease

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"
)

// Thing is something that runs until it is stopped.
type Thing interface {
	// Stop returns once it has ended.
	Stop()
}

// Terms stand for settings without holding them.
type Terms [sha256.Size]byte

// TermsOf takes plain values: a pointer in them would count by its address.
func TermsOf(settings ...any) Terms { return sha256.Sum256(fmt.Appendf(nil, "%#v", settings)) }

// Key names a thing.
type Key struct {
	// Name is that of the terms, which several variants may share.
	Name    string
	Terms   Terms
	Variant string
}

// Pool is the things of one process. Its zero value is ready, and it is safe for concurrent use.
type Pool struct {
	mu      sync.Mutex
	current map[string]Terms
	slots   map[Key]*slot
}

// slot is the place of one key.
type slot struct {
	// starting is held while running is looked for or made. It is a channel so that waiting can be given up.
	starting chan struct{}
	running  *running
	room
}

type running struct {
	key   Key
	thing Thing
	users int
	idle  *time.Timer
	// idleTime is how long it outlasts its last user.
	idleTime time.Duration
}

// Lease is one use of a thing, which the caller releases.
type Lease[T Thing] struct {
	Thing T
	// Fresh is set if it was started for this use.
	Fresh   bool
	pool    *Pool
	running *running
}

// Take uses the thing of a key, and calls start if none is running.
func Take[T Thing](ctx context.Context, p *Pool, key Key, idleTime time.Duration, start func() (T, error)) (*Lease[T], error) {
	s := p.slot(key)
	select {
	case s.starting <- struct{}{}:
		defer func() { <-s.starting }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	p.mu.Lock()
	if r := s.running; r != nil {
		defer p.mu.Unlock()
		r.users++
		return &Lease[T]{Thing: r.thing.(T), pool: p, running: r}, nil
	}
	p.mu.Unlock()
	thing, err := start()
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.room = (room{}); err != nil {
		return nil, err
	}
	r := &running{key: key, thing: thing, users: 1, idleTime: idleTime}
	s.running, r.idle = r, time.AfterFunc(idleTime, func() { p.stopIfUnused(r) })
	return &Lease[T]{Thing: thing, Fresh: true, pool: p, running: r}, nil
}

func (p *Pool) slot(key Key) *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slots == nil {
		p.slots = map[Key]*slot{}
	}
	if p.slots[key] == nil {
		p.slots[key] = &slot{starting: make(chan struct{}, 1)}
	}
	return p.slots[key]
}

// Release lets go. A thing that is broken is stopped, so that the next use starts it anew.
func (l *Lease[T]) Release(broken bool) {
	p, r := l.pool, l.running
	p.mu.Lock()
	r.users--
	r.idle.Reset(r.idleTime)
	s := p.slots[r.key]
	if s.released = time.Now(); broken && s.running == r {
		s.running = nil
	}
	retired := s.running != r || p.current[r.key.Name] != r.key.Terms
	p.mu.Unlock()
	if retired {
		p.stopIfUnused(r)
	}
}

func (p *Pool) stopIfUnused(r *running) {
	p.mu.Lock()
	thing := r.thing
	if r.users > 0 || thing == nil {
		p.mu.Unlock()
		return
	}
	if s := p.slots[r.key]; s != nil && s.running == r {
		s.running = nil
	}
	r.thing = nil
	r.idle.Stop()
	p.mu.Unlock()
	thing.Stop()
}

// SetTerms says which terms are in force, by name. Things under any others are stopped once nobody uses
// them. wait returns when those that were unused have ended.
func (p *Pool) SetTerms(current map[string]Terms) (wait func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = current
	var stopping sync.WaitGroup
	for _, s := range p.slots {
		if r := s.running; r != nil && current[r.key.Name] != r.key.Terms {
			stopping.Go(func() { p.stopIfUnused(r) })
		}
	}
	return stopping.Wait
}

// Close stops everything, and what is in use once it is released.
func (p *Pool) Close() { p.SetTerms(nil)() }

// All lists the things of one type, without using them.
func All[T Thing](p *Pool) (things []T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.slots {
		if s.running == nil {
			continue
		} else if thing, ok := s.running.thing.(T); ok {
			things = append(things, thing)
		}
	}
	return things
}

// Drop forgets a thing that has ended by itself, and whose key is never used again.
func (p *Pool) Drop(thing Thing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, s := range p.slots {
		if r := s.running; r != nil && r.thing == thing && r.users == 0 {
			r.idle.Stop()
			delete(p.slots, key)
		}
	}
}
