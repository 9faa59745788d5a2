package checkpoint

import (
	"context"
	"os"
	"slices"
	"time"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Recording notes what one turn's actions change, and nothing that happens between them.
type Recording struct {
	c      *Checkpoints
	change store.Change
	edits  edits
	// release is nil until the first action.
	release func()

	// These are of the latest action.
	span    store.Span
	mark    workspace.Mark
	started time.Time
}

// Record prepares a turn's recording, which the caller closes. It does no I/O.
func (c *Checkpoints) Record(change store.Change) *Recording {
	return &Recording{c: c, change: change, edits: edits{}}
}

func claimName(turn string) string { return "turn " + turn }

// IsAlive reports whether a turn that has changed something is still running.
func (c *Checkpoints) IsAlive(turn string) bool {
	alive, _ := c.main.Claimed(claimName(turn))
	return alive
}

// Begin takes the checkpoint of the scope that an action may change. [Recording.End] must follow the action.
func (r *Recording) Begin(ctx context.Context, scope workspace.Scope) error {
	held := 0
	if r.release == nil {
		held = 1
	}
	// Without settling, this action's changes would also count as those of one that another process died in.
	settle := func(db store.Checkpoints) error { return r.c.settle(db) }
	return r.c.withSnapshot(ctx, held, scope, settle, func(s *snapshot) error {
		if held == 0 {
			return r.begin(s)
		}
		release, err := r.c.main.Claim(claimName(r.change.Turn))
		if err != nil {
			return err
		}
		if err := r.begin(s); err != nil {
			release()
			return err
		}
		r.release = release
		return nil
	})
}

func (r *Recording) begin(s *snapshot) error { return r.beginAt(s, time.Now()) }

func (r *Recording) beginAt(s *snapshot, at time.Time) error {
	span := store.Span{Turn: r.change.Turn, Time: at, Before: s.id, Scope: s.scope}
	if err := s.db.BeginSpan(r.change, &span, s.stored()); err != nil {
		return err
	}
	r.span, r.mark, r.started = span, s.mark, span.Time
	// Files are dated by a clock that lags the system's. The log has just been written by that one.
	if info, err := os.Stat(store.CheckpointsPath(r.c.workspace.StateDir) + "-wal"); err == nil {
		r.started = info.ModTime()
	}
	return nil
}

// Outcome is what the owner should know of an action's checkpoint.
type Outcome struct {
	// Uncovered are the paths that it touched and undo does not cover.
	Uncovered []string
	// Dropped is how many old turns had to make room.
	Dropped int
}

// End notes what the action has changed. It cannot be cancelled: the later it is done, the more of the
// owner's own edits can count as the turn's.
func (r *Recording) End() (outcome Outcome, err error) {
	err = r.c.with(context.Background(), 0, func(db store.Checkpoints) error {
		if err := r.end(db, never); err != nil {
			return err
		}
		outcome.Uncovered = r.span.Uncovered
		outcome.Dropped, err = r.c.prune(db)
		return err
	})
	return outcome, err
}

// Renew ends a background job's action and begins its next, at one checkpoint so that nothing falls between.
func (r *Recording) Renew() (outcome Outcome, err error) {
	err = r.c.with(context.Background(), 0, func(db store.Checkpoints) error {
		started := time.Now()
		now, err := r.c.take(context.Background(), blank(db, r.span.Scope))
		if err != nil {
			return err
		}
		ended := *now
		if err := r.store(db, &ended, never); err != nil {
			return err
		}
		outcome.Uncovered = r.span.Uncovered
		if err := r.beginAt(now, started); err != nil {
			return err
		}
		outcome.Dropped, err = r.c.prune(db)
		return err
	})
	return outcome, err
}

// Close ends the turn.
func (r *Recording) Close() {
	if r.release != nil {
		r.release()
		r.c.letGo()
		r.release = nil
	}
}

// end stores the span. editedSince picks the differences that came about after the action.
func (r *Recording) end(db store.Checkpoints, editedSince func(difference) bool) error {
	s, err := r.c.take(context.Background(), blank(db, r.span.Scope))
	if err == nil && r.removeLeftovers(db, s.manifest) {
		s, err = r.c.take(context.Background(), blank(db, r.span.Scope))
	}
	if err != nil {
		return err
	}
	return r.store(db, s, editedSince)
}

func (r *Recording) store(db store.Checkpoints, s *snapshot, editedSince func(difference) bool) error {
	before, after, err := loadUnlike(s, r.span.Before, s.id)
	if err != nil {
		return err
	}
	changed := differences(before, after)
	isOwn := r.ownership(changed, s.opaque)
	others, err := r.writtenByOthers(db)
	if err != nil {
		return err
	}
	var corrections []difference
	for _, d := range changed {
		if runs := others[d.path]; !isOwn(d.path) || len(runs) == 1 && same(runs[0].before, d.before) && same(runs[0].after, d.after) {
			corrections = append(corrections, difference{path: d.path, after: d.before})
		} else if editedSince(d) {
			corrections = append(corrections, difference{path: d.path, after: unknownFrom(d.before)})
		}
	}
	if len(corrections) > 0 {
		if err := s.correct(corrections); err != nil {
			return err
		}
		after = after.with(corrections)
		changed = differences(before, after)
	}
	r.span.Uncovered = slices.DeleteFunc(r.uncovered(before, after, s.opaque), func(path string) bool { return !isOwn(path) })
	r.edits.add(changed)
	return db.EndSpan(r.span, s.stored(), len(changed) > 0, len(r.edits))
}

// ownership tells the paths that the action may have changed from those that only somebody else can have.
func (r *Recording) ownership(changed []difference, opaque []string) (isOwn func(path string) bool) {
	journal := r.c.workspace.ChangesOfAction(r.span.Time, r.span.Turn)
	if journal == nil {
		return func(string) bool { return true }
	}
	// A folder that is not entered is one thing, and all in it comes or goes when that changes.
	whole := slices.Clone(opaque)
	for _, d := range changed {
		if !d.before.kept() || !d.after.kept() {
			whole = append(whole, d.path)
		}
	}
	touched := workspace.TreesOf(slices.DeleteFunc(whole, func(path string) bool { return !journal.HasWithin(path) }))
	return func(path string) bool { return touched.Has(path) || journal.Cover(path) }
}

// correct puts the after sides of some differences in place.
func (s *snapshot) correct(corrections []difference) (err error) {
	if s.isPart {
		if s.manifest, err = load(s, s.id, workspace.Whole); err != nil {
			return err
		}
	}
	s.manifest, s.isPart = s.manifest.with(corrections), false
	s.encode()
	return nil
}

// uncovered returns the paths without a copy that the action has touched, given the pieces that differ.
func (r *Recording) uncovered(before, after manifest, opaque []string) (paths []string) {
	w := r.c.workspace
	pairs(before, after, func(d difference) {
		// The hook guard opens a locked folder of hooks in order to look into it.
		isUnlocked := !d.before.kept() && d.before.Mode.IsDir() && d.before.Mode&0o400 == 0 && d.after != nil && d.after.kept()
		switch {
		case d.before.kept() && d.after.kept(), d.after.isUnknown(), isUnlocked:
		case !same(d.before, d.after), d.before.Stamp != d.after.Stamp && w.ChangedSince(d.path, r.started):
			paths = append(paths, d.path)
		}
	})
	reported, _, isKnown := w.Watcher.Since(r.mark)
	for _, path := range opaque {
		isQuiet := isKnown && !reported.Meets(path) && workspace.IsDir(w.Absolute(path))
		if !isQuiet && !after.find(path).isUnknown() && w.ChangedSince(path, r.started) {
			paths = append(paths, path)
		}
	}
	slices.SortFunc(paths, workspace.ComparePaths)
	return slices.Compact(paths)
}

func never(difference) bool { return false }

// unknownFrom stands for what an action left of a file that somebody has edited since. A new one is all theirs.
func unknownFrom(before *entry) *entry {
	if before == nil {
		return nil
	}
	return &entry{Node: workspace.Node{Path: before.Path, Mode: unknownMode, Closed: true}}
}

// writtenByOthers returns what other turns' file tools have done meanwhile.
func (r *Recording) writtenByOthers(db store.Checkpoints) (edits, error) {
	others, err := db.SpansAfter(r.span.ID)
	if err != nil {
		return nil, err
	}
	return editsIn(db, slices.DeleteFunc(others, func(other store.Span) bool { return other.Scope == nil || other.Turn == r.span.Turn }))
}

// endAbandoned ends the span of a turn whose process has died, or returns [store.ErrClaimed].
func (c *Checkpoints) endAbandoned(db store.Checkpoints, span store.Span, own []string) error {
	release, err := c.main.Claim(claimName(span.Turn))
	if err != nil {
		return err
	}
	defer release()
	r := &Recording{c: c, span: span, started: span.Time}
	if r.edits, err = editsOf(db, span.Turn); err != nil {
		return err
	}
	if span.Scope != nil { // A half-written file has a name that no scope foresees.
		found, _ := c.workspace.Survey(workspace.Whole)
		r.removeLeftovers(db, unread(found.Nodes))
	}
	died := c.workspace.CommandDied(span.Turn)
	if died.IsZero() { // The power may have failed, and the journal have lost its end.
		c.workspace.DropCommandJournal(span.Turn)
	}
	return r.end(db, func(d difference) bool {
		return !died.IsZero() && d.after != nil && !d.after.Mode.IsDir() && !slices.Contains(own, d.path) && c.workspace.ChangedSince(d.path, died.Add(1))
	})
}

// removeLeftovers removes the half-written files of killed writers, and reports whether there were any.
// While another action is under way they may be in use, and are left for a later one to remove.
func (r *Recording) removeLeftovers(db store.Checkpoints, m manifest) (removed bool) {
	if !slices.ContainsFunc(m, func(e entry) bool { return e.isLeftover() }) {
		return false
	}
	open, err := db.OpenSpans()
	if err != nil || slices.ContainsFunc(open, func(other store.Span) bool { return other.ID != r.span.ID }) {
		return false
	}
	for _, e := range m {
		if e.isLeftover() && r.c.workspace.RemoveNode(e.Path) == nil {
			removed = true
		}
	}
	return removed
}
