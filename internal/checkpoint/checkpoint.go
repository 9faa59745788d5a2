// Package checkpoint records a workspace before and after each action that changes it, and takes a
// turn back (R2). It keeps its own copies, outside the workspace, and never uses the owner's git.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"baihu/internal/hint"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Limits bound what is stored for one workspace.
type Limits struct{ FileBytes, TotalBytes int64 }

// Checkpoints is the history of one workspace. It is safe for concurrent use, also by several processes.
type Checkpoints struct {
	workspace *workspace.Workspace
	// main says which turns are alive, and what they were asked.
	main   *store.Store
	limits Limits

	// busy is held while the database is in use. It is a channel so that waiting can be given up.
	busy chan struct{}
	// db is open for as long as users is above zero.
	db    store.Checkpoints
	users int

	// copying is held, before busy, for a checkpoint of the whole workspace. copied and toCopy say how far it is.
	copying        chan struct{}
	copied, toCopy atomic.Int64
	// tracker is nil if the next such checkpoint has to scan.
	tracker atomic.Pointer[tracker]
	// isLasting is set once the process has shown that it takes more than one.
	isLasting atomic.Bool
}

// New returns a workspace's checkpoints. It does no I/O.
func New(w *workspace.Workspace, main *store.Store, limits Limits) *Checkpoints {
	return &Checkpoints{workspace: w, main: main, limits: limits, busy: make(chan struct{}, 1), copying: make(chan struct{}, 1)}
}

// with runs use while nothing else can. held is added to the number of users of the open database.
func (c *Checkpoints) with(ctx context.Context, held int, use func(store.Checkpoints) error) (err error) {
	select {
	case c.busy <- struct{}{}:
		defer func() { <-c.busy }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if c.workspace.Replaced() {
		return workspace.ErrReplaced
	}
	unlock, err := c.workspace.Lock(ctx, "checkpoints.lock")
	if err != nil {
		return err
	}
	defer unlock()
	if c.users == 0 {
		if c.db, err = store.OpenCheckpoints(c.workspace.StateDir); err != nil {
			return err
		}
	}
	if err = use(c.db); errors.Is(err, errDamaged) {
		err = hint.With(fmt.Errorf("%s: %w", store.CheckpointsPath(c.workspace.StateDir), errDamaged), "move it away; the turns so far can then no longer be undone")
	}
	if err == nil {
		c.users += held
	}
	if c.users == 0 {
		c.db.Close()
	}
	return err
}

// letGo gives up a hold on the database. It waits for no other user: the last one closes it.
func (c *Checkpoints) letGo() {
	drop := func() {
		if c.users--; c.users == 0 {
			c.db.Close()
		}
		<-c.busy
	}
	select {
	case c.busy <- struct{}{}:
		drop()
	default:
		go func() { c.busy <- struct{}{}; drop() }()
	}
}

// settle completes the spans that a crash left open. own are the paths that baihu has changed since.
func (c *Checkpoints) settle(db store.Checkpoints, own ...string) error {
	open, err := db.OpenSpans()
	for _, span := range open {
		if err := c.endAbandoned(db, span, own); err != nil && !errors.Is(err, store.ErrClaimed) {
			return err
		}
	}
	return err
}

// settled lists the changes of the turns that have ended, newest first, after completing those that a crash left open.
func (c *Checkpoints) settled(db store.Checkpoints) ([]store.Change, error) {
	if err := c.settle(db); err != nil {
		return nil, err
	}
	changes, err := db.Changes()
	return slices.DeleteFunc(changes, func(change store.Change) bool { return change.Files == 0 || c.IsAlive(change.Turn) }), err
}

// ifAny is [Checkpoints.with] for a workspace that has checkpoints.
func (c *Checkpoints) ifAny(ctx context.Context, use func(store.Checkpoints) error) error {
	if _, err := os.Stat(store.CheckpointsPath(c.workspace.StateDir)); err != nil {
		return nil
	}
	return c.with(ctx, 0, use)
}

// Settle completes the changes that a crash left open. own are the paths that baihu has changed since.
func (c *Checkpoints) Settle(ctx context.Context, own ...string) error {
	return c.ifAny(ctx, func(db store.Checkpoints) error { return c.settle(db, own...) })
}

// Changes lists the turns that have changed the workspace, newest first.
func (c *Checkpoints) Changes(ctx context.Context) (changes []store.Change, err error) {
	err = c.ifAny(ctx, func(db store.Checkpoints) error {
		changes, err = c.settled(db)
		return err
	})
	for i := 0; i < len(changes) && err == nil; i++ {
		err = c.addRequest(&changes[i])
	}
	return changes, err
}

// addRequest looks the request up, so that erasing a conversation leaves no copy of it here.
func (c *Checkpoints) addRequest(change *store.Change) (err error) {
	if change.Undoes == "" {
		change.Request, err = c.main.RequestOf(change.Conversation, change.Turn, change.Time)
	}
	return err
}
