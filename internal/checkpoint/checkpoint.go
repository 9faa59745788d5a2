// Package checkpoint records a workspace before and after each turn that changes it, and takes a
// turn back (R2). It keeps its own copies, outside the workspace, and never uses the owner's git.
package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"baihu/internal/hint"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Limits bound what is stored for one workspace.
type Limits struct{ FileBytes, TotalBytes int64 }

// Checkpoints is the history of one workspace. It is safe for concurrent use, also by several processes.
type Checkpoints struct {
	workspace *workspace.Workspace
	// claims says which turns are alive.
	claims *store.Store
	limits Limits

	mu sync.Mutex
	// db is open for as long as users is above zero.
	db    store.Checkpoints
	users int
}

// New returns a workspace's checkpoints. It does no I/O.
func New(w *workspace.Workspace, claims *store.Store, limits Limits) *Checkpoints {
	return &Checkpoints{workspace: w, claims: claims, limits: limits}
}

// with runs use while nothing else can. held is added to the number of users of the open database.
func (c *Checkpoints) with(held int, use func(store.Checkpoints) error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users == 0 {
		if c.db, err = store.OpenCheckpoints(c.workspace.StateDir); err != nil {
			return err
		}
	}
	lock := flock.New(filepath.Join(c.workspace.StateDir, "checkpoints.lock"))
	if err = lock.Lock(); err == nil {
		err = errors.Join(use(c.db), lock.Close())
	}
	if errors.Is(err, errDamaged) {
		err = hint.With(fmt.Errorf("%s: %w", store.CheckpointsPath(c.workspace.StateDir), errDamaged), "move it away; the turns so far can then no longer be undone")
	}
	if err == nil || held < 0 {
		c.users += held
	}
	if c.users == 0 {
		c.db.Close()
	}
	return err
}

// settle completes the changes that a crash left open.
func (c *Checkpoints) settle(db store.Checkpoints) error {
	open, err := db.OpenChanges()
	for _, change := range open {
		if err := c.endAbandoned(db, change); err != nil && !errors.Is(err, store.ErrClaimed) {
			return err
		}
	}
	return err
}

// settled lists the changes, newest first, after completing those that a crash left open.
func (c *Checkpoints) settled(db store.Checkpoints) ([]store.Change, error) {
	if err := c.settle(db); err != nil {
		return nil, err
	}
	return db.Changes()
}

// Settle completes the changes that a crash left open, before the owner edits anything more.
func (c *Checkpoints) Settle() error {
	_, err := c.Changes()
	return err
}

// Changes lists the turns that have changed the workspace, newest first.
func (c *Checkpoints) Changes() (changes []store.Change, err error) {
	if _, err := os.Stat(store.CheckpointsPath(c.workspace.StateDir)); err != nil {
		return nil, nil
	}
	err = c.with(0, func(db store.Checkpoints) error {
		changes, err = c.settled(db)
		return err
	})
	return slices.DeleteFunc(changes, func(change store.Change) bool { return change.Open }), err
}
