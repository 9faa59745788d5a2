package checkpoint

import (
	"context"
	"os"
	"path"
	"slices"
	"time"

	"baihu/internal/atomicfile"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Recording is a turn that may be changing the workspace, within the scope of its change.
type Recording struct {
	c       *Checkpoints
	change  store.Change
	before  manifest
	started time.Time
	release func()
}

// Begin takes the checkpoint of a scope that a turn can be undone to. The caller ends the recording.
func (c *Checkpoints) Begin(ctx context.Context, change store.Change, scope workspace.Scope) (r *Recording, err error) {
	err = c.with(+1, func(db store.Checkpoints) error {
		// Otherwise this turn's changes would also count as those of one that another process died in.
		if err := c.settle(db); err != nil {
			return err
		}
		s, err := c.take(ctx, db, scope)
		if err == nil {
			r, err = c.begin(s, change)
		}
		return err
	})
	return r, err
}

func (c *Checkpoints) begin(s *snapshot, change store.Change) (*Recording, error) {
	release, err := c.claims.Claim("turn " + change.Turn)
	if err != nil {
		return nil, err
	}
	change.Open, change.Time, change.Scope = true, time.Now(), s.scope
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

// Widen adds to the checkpoint what it lacks of a scope. The turn has not changed that yet.
func (r *Recording) Widen(ctx context.Context, scope workspace.Scope) error {
	covered := workspace.Scope(r.change.Scope)
	if covered.Covers(scope) {
		return nil
	}
	return r.c.with(0, func(db store.Checkpoints) error {
		s, err := r.c.take(ctx, db, scope)
		if err != nil {
			return err
		}
		s.manifest, s.id, s.scope = overlay(s.manifest, r.before, covered.Has), nil, covered.With(scope)
		change := r.change
		change.Scope = s.scope
		if err = s.save(&change); err == nil {
			r.change, r.before = change, s.manifest
		}
		return err
	})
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
	s, err := r.c.take(context.Background(), db, r.change.Scope)
	if err == nil && r.removeLeftovers(db, s.manifest) {
		s, err = r.c.take(context.Background(), db, r.change.Scope)
	}
	if err != nil {
		return nil, err
	}
	r.change.Open, r.change.Files = false, len(differences(r.before, s.manifest))
	return s.manifest, s.save(&r.change)
}

// endAbandoned ends the recording of a turn whose process has died, or returns [store.ErrClaimed].
func (c *Checkpoints) endAbandoned(db store.Checkpoints, change store.Change) (err error) {
	r := &Recording{c: c, change: change}
	if r.release, err = c.claims.Claim("turn " + change.Turn); err != nil {
		return err
	}
	defer r.release()
	before, _, err := db.Manifests(change.Turn)
	if err == nil {
		r.before, err = load(db, before, workspace.Whole)
	}
	if err != nil {
		return err
	}
	if change.Scope != nil { // A half-written file has a name that no scope foresees.
		nodes, _ := c.workspace.Survey(workspace.Whole)
		r.removeLeftovers(db, unread(nodes))
	}
	_, err = r.end(db)
	return err
}

// removeLeftovers removes the half-written files of killed writers, and reports whether there were any.
// While another turn is open they may be in use, and are left for a later one to remove.
func (r *Recording) removeLeftovers(db store.Checkpoints, m manifest) (removed bool) {
	isLeftover := func(e entry) bool { return e.Mode.IsRegular() && atomicfile.IsTemporary(path.Base(e.Path)) }
	if !slices.ContainsFunc(m, isLeftover) {
		return false
	}
	open, err := db.OpenChanges()
	if err != nil || slices.ContainsFunc(open, func(other store.Change) bool { return other.Turn != r.change.Turn }) {
		return false
	}
	for _, e := range m {
		if isLeftover(e) && r.c.workspace.RemoveNode(e.Path) == nil {
			removed = true
		}
	}
	return removed
}
