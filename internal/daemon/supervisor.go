package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"baihu/internal/backoff"
)

// part is something that runs for as long as the daemon does.
type part struct {
	name string
	// identity is the settings that it depends on. It is restarted when they change.
	identity string
	// run calls healthy once it works, and returns when it no longer does or ctx has ended.
	run func(ctx context.Context, healthy func(detail string)) error
}

var errStarting = errors.New("starting")

// supervisor keeps parts running, each on its own, so that one that fails takes no other with it.
type supervisor struct {
	health *health

	mu      sync.Mutex
	running map[string]*runningPart
	stopped bool
}

type runningPart struct {
	part
	cancel  context.CancelFunc
	retired bool
	done    chan struct{}
}

func newSupervisor(h *health) *supervisor {
	return &supervisor{health: h, running: map[string]*runningPart{}}
}

// set makes parts the ones that run. It does not wait: a part starts once the one before it has ended.
func (s *supervisor) set(parts []part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, r := range s.running {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == name && p.identity == r.identity }) {
			r.cancel()
			r.retired = true
		}
	}
	for _, p := range parts {
		before := s.running[p.name]
		if s.stopped || before != nil && !before.retired {
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		r := &runningPart{part: p, cancel: cancel, done: make(chan struct{})}
		if s.running[p.name] = r; before == nil {
			s.health.set(p.name, errStarting, "")
		}
		go func() {
			defer close(r.done)
			if before != nil {
				<-before.done
			}
			s.keepRunning(ctx, p)
		}()
	}
}

func (s *supervisor) keepRunning(ctx context.Context, p part) {
	defer s.health.remove(p.name)
	s.health.set(p.name, errStarting, "")
	run := func() error { return cmp.Or(s.runOnce(ctx, p), errors.New("it ended")) }
	_ = backoff.Retry(ctx, run, func(f backoff.Failure) (time.Duration, bool) { // Only ctx ends it.
		s.health.set(p.name, f.Err, "")
		return f.Wait, true
	})
}

func (s *supervisor) runOnce(ctx context.Context, p part) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.health.log.Error("a part panicked", "part", p.name, "stack", string(debug.Stack()))
			err = fmt.Errorf("it met a fault of its own: %v", cause)
		}
	}()
	return p.run(ctx, func(detail string) { s.health.set(p.name, nil, detail) })
}

func (s *supervisor) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.set(nil)
	for _, r := range s.running {
		<-r.done
	}
}
