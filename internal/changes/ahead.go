package changes

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// Ahead takes the slow part of a checkpoint while the model thinks. It waits for a sign that one will be
// needed, a command or a write, so that nothing is copied for somebody who only chats.
type Ahead struct {
	ctx  context.Context
	stop context.CancelFunc

	begun, running atomic.Bool
	// worked is when the last sign came.
	worked atomic.Pointer[time.Time]
}

// NewAhead does nothing yet.
func NewAhead() *Ahead {
	ctx, stop := context.WithCancel(context.Background())
	return &Ahead{ctx: ctx, stop: stop}
}

// Close stops what goes on between turns. Those that are under way can finish.
func (k Keeper) Close() {
	if k.Ahead != nil {
		k.Ahead.stop()
	}
	k.Guard.Watcher.Close()
}

// Expect notes that a command has only read. The next may well change something.
func (t *Turn) Expect() { t.keeper.noteWork(false) }

// noteWork is told whether the work had a checkpoint of the whole workspace.
func (k Keeper) noteWork(hadWhole bool) {
	if a := k.Ahead; a != nil {
		if a.worked.Store(new(time.Now())); !a.begun.Swap(true) && !hadWhole || k.Checkpoints.ScanIsDue() {
			k.prepare()
		}
	}
}

// keepAhead does a scan that is due at the start of a turn, for as long as turns work in the workspace.
func (k Keeper) keepAhead() {
	const lately = time.Hour
	if k.Ahead == nil || !k.Checkpoints.ScanIsDue() {
		return
	}
	if worked := k.Ahead.worked.Load(); worked != nil && time.Since(*worked) < lately {
		k.prepare()
	}
}

func (k Keeper) prepare() {
	if k.Ahead.running.Swap(true) {
		return
	}
	go func() {
		defer k.Ahead.running.Store(false)
		started := time.Now()
		if k.Checkpoints.Prepare(k.Ahead.ctx) == nil { // A failure is met again, and reported, by the action that it stops.
			k.Guard.Places()
		}
		if time.Since(started) > time.Second { // The daemon may have given its memory back already.
			debug.FreeOSMemory()
		}
	}()
}

// showProgress says how a long copy is going, until stop is called.
func (t *Turn) showProgress() (stop func()) {
	const first, later = time.Second, 5 * time.Second
	var (
		mu    sync.Mutex
		timer *time.Timer
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(first, func() {
		mu.Lock()
		defer mu.Unlock()
		if percent, isCopying := t.keeper.Checkpoints.Progress(); timer != nil && isCopying {
			t.notify(fmt.Sprintf("copying the workspace, so that changes can be undone: %d%%", percent))
			timer.Reset(later)
		} else if timer != nil {
			timer.Reset(first)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
