package daemon

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// idleAfter is how long after the last turn memory is given back.
	idleAfter = 3 * time.Second
	// burst is how many turns at once leave more connections to the model than are worth keeping.
	burst = 4
)

// idleTimer runs from the end of the last turn.
type idleTimer struct {
	mu    sync.Mutex
	timer *time.Timer
	// busiest is the most turns that ran at once since memory was last given back.
	busiest int
	stopped bool
	// tidying is held for good once it has stopped.
	tidying sync.Mutex
}

// releaseMemoryWhenIdle does in seconds what Go's runtime would take minutes to.
func (d *Daemon) releaseMemoryWhenIdle() {
	running, _ := d.inbox.Load()
	idle := &d.idle
	idle.mu.Lock()
	defer idle.mu.Unlock()
	idle.busiest = max(idle.busiest, running)
	if idle.timer == nil {
		idle.timer = time.AfterFunc(idleAfter, d.releaseMemory)
	}
	idle.timer.Reset(idleAfter)
}

func (d *Daemon) releaseMemory() {
	d.tidy()
	idle := &d.idle
	idle.mu.Lock()
	defer idle.mu.Unlock()
	if idle.stopped {
		return
	}
	if idle.busiest > burst {
		d.settings.Load().app.Dialer.Client().CloseIdleConnections()
		// Their goroutines take a moment to end.
		idle.timer.Reset(idleAfter / 3)
	}
	idle.busiest = 0
	d.store.ReleaseMemory()
	runtime.GC() // Pooled buffers outlive one collection.
	debug.FreeOSMemory()
}

// tidy comes after work, so that an idle daemon need not wake for it.
func (d *Daemon) tidy() {
	if !d.idle.tidying.TryLock() {
		return
	}
	defer d.idle.tidying.Unlock()
	if err := d.settings.Load().app.Tidy(d.options.Hurry, time.Now()); err != nil {
		d.log.Warn("old state could not be cleared away", "error", err)
	}
}

func (idle *idleTimer) stop() {
	idle.tidying.Lock()
	idle.mu.Lock()
	defer idle.mu.Unlock()
	idle.stopped = true
}
