// Package checkpoint records a workspace before and after each turn that changes it, and takes a
// turn back (R2). It keeps its own copies, outside the workspace, and never uses the owner's git.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"baihu/internal/atomicfile"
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

// Recording is a turn that may be changing the workspace.
type Recording struct {
	c       *Checkpoints
	change  store.Change
	before  manifest
	started time.Time
	release func()
}

// Begin takes the checkpoint that a turn can be undone to. The caller ends the recording.
func (c *Checkpoints) Begin(ctx context.Context, change store.Change) (r *Recording, err error) {
	err = c.with(+1, func(db store.Checkpoints) error {
		// Otherwise this turn's changes would also count as those of one that another process died in.
		if _, err := c.settled(db); err != nil {
			return err
		}
		s, err := c.take(ctx, db)
		if err == nil {
			r, err = c.begin(s, change)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("nothing was changed, since no checkpoint could be taken for undo: %w", err)
	}
	return r, nil
}

func (c *Checkpoints) begin(s *snapshot, change store.Change) (*Recording, error) {
	release, err := c.claims.Claim("turn " + change.Turn)
	if err != nil {
		return nil, err
	}
	change.Open, change.Time = true, time.Now()
	if err := s.save(&change); err != nil {
		release()
		return nil, err
	}
	r := &Recording{c: c, change: change, before: s.manifest, started: change.Time, release: release}
	// Files are dated by a clock that lags the system's. The log has just been written by that one.
	if info, err := os.Stat(store.CheckpointsPath(c.workspace.StateDir) + "-wal"); err == nil {
		r.started = info.ModTime()
	}
	return r, nil
}

// End notes what the turn has changed, and returns the paths that it touched and undo does not cover.
func (r *Recording) End() (uncovered []string, err error) {
	err = r.c.with(-1, func(db store.Checkpoints) error {
		after, err := r.end(db)
		if err != nil {
			return err
		}
		pairs(r.before, after, func(d difference) {
			if (!d.before.kept() || !d.after.kept()) && (!same(d.before, d.after) || r.c.workspace.ChangedSince(d.path, r.started)) {
				uncovered = append(uncovered, d.path)
			}
		})
		return r.c.prune(db)
	})
	return uncovered, err
}

// end is not cancelled: the later it is done, the more of the owner's own edits count as the turn's.
func (r *Recording) end(db store.Checkpoints) (manifest, error) {
	defer r.release()
	s, err := r.c.take(context.Background(), db)
	if err == nil && r.removeLeftovers(db, s.manifest) {
		s, err = r.c.take(context.Background(), db)
	}
	if err != nil {
		return nil, err
	}
	r.change.Open, r.change.Files = false, len(differences(r.before, s.manifest))
	return s.manifest, s.save(&r.change)
}

// removeLeftovers removes the half-written files of killed writers, and reports whether there were any.
// While another turn is open they may be in use, and are left for that one to remove.
func (r *Recording) removeLeftovers(db store.Checkpoints, m manifest) (removed bool) {
	isLeftover := func(e entry) bool { return e.Mode.IsRegular() && atomicfile.IsTemporary(path.Base(e.Path)) }
	if !slices.ContainsFunc(m, isLeftover) {
		return false
	}
	changes, err := db.Changes()
	if err != nil || slices.ContainsFunc(changes, func(other store.Change) bool { return other.Open && other.Turn != r.change.Turn }) {
		return false
	}
	for _, e := range m {
		if isLeftover(e) && r.c.workspace.RemoveNode(e.Path) == nil {
			removed = true
		}
	}
	return removed
}

// settled lists the changes, newest first, after completing those that a crash left open.
func (c *Checkpoints) settled(db store.Checkpoints) ([]store.Change, error) {
	changes, err := db.Changes()
	if err != nil || !slices.ContainsFunc(changes, func(change store.Change) bool { return change.Open }) {
		return changes, err
	}
	for _, change := range changes {
		if !change.Open {
			continue
		}
		r := &Recording{c: c, change: change}
		if r.before, err = load(db, change.Before); err != nil {
			return nil, err
		}
		if r.release, err = c.claims.Claim("turn " + change.Turn); err == nil {
			_, err = r.end(db)
		}
		if err != nil && !errors.Is(err, store.ErrClaimed) {
			return nil, err
		}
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
