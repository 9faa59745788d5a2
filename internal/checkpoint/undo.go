package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// OnConflict says what to do with a path that has changed again since the turn.
type OnConflict string

// The choices. Whatever is overwritten can be had back by undoing the undo.
const (
	Stop      OnConflict = ""
	Keep      OnConflict = "keep"
	Overwrite OnConflict = "overwrite"
)

// ConflictError says that nothing was undone, because it would have overwritten later edits.
type ConflictError struct{ Paths []string }

func (e ConflictError) Error() string {
	return "nothing was undone, because these have changed since that turn: " + Some(e.Paths)
}

// ErrBusy says that a turn is changing the workspace.
var ErrBusy = errors.New("a turn is changing this workspace now; stop it or wait for it to end")

// Request asks for an undo.
type Request struct {
	Which
	OnConflict OnConflict
	// Preview only reports what would be done.
	Preview bool
	// As is the undo's own change. It gets the conversation of the one that it takes back.
	As store.Change
	// Record is called before the first file is put back, and its error stops the undo.
	Record func(undone store.Change) error
}

// Undo takes a change back, and records that as a change of its own.
func (c *Checkpoints) Undo(ctx context.Context, request Request) (report Report, err error) {
	err = c.with(ctx, 0, func(db store.Checkpoints) error {
		if err := c.checkIdle(db); err != nil {
			return err
		}
		var changes []store.Change
		if changes, report.Undone, err = c.pick(db, request.Which); err != nil {
			return err
		}
		if err := c.undo(ctx, db, request, &report); err != nil || request.Preview {
			return err
		}
		report.Undone.Undone = report.Whole()
		return db.SetUndone(marksAfterUndo(changes, report.Undone, report.Whole()))
	})
	return report, err
}

// CheckIdle returns [ErrBusy] while a turn is changing the workspace. [Checkpoints.Changes] leaves that one out.
func (c *Checkpoints) CheckIdle(ctx context.Context) error { return c.ifAny(ctx, c.checkIdle) }

func (c *Checkpoints) checkIdle(db store.Checkpoints) error {
	changes, err := db.Changes()
	if slices.ContainsFunc(changes, func(change store.Change) bool { return c.IsAlive(change.Turn) && !c.workspace.IsJob(change.Turn) }) {
		return ErrBusy
	}
	return err
}

func (c *Checkpoints) undo(ctx context.Context, db store.Checkpoints, request Request, report *Report) error {
	p := &planner{db: db, workspace: c.workspace, onConflict: request.OnConflict}
	if err := p.load(report.Undone.Turn); err != nil {
		return err
	}
	now, planned, err := c.planFromNow(ctx, p)
	if err != nil {
		return err
	}
	report.Left, report.Paths = planned.Left, planned.paths()
	switch {
	case planned.conflicts && request.OnConflict == Stop:
		return ConflictError{planned.Kept}
	case request.Preview:
		return nil
	}
	if err := request.Record(report.Undone); err != nil {
		return err
	}
	for c.unlock(p, planned) {
		if now, planned, err = c.planFromNow(ctx, p); err != nil {
			return err
		}
	}
	request.As.Undoes, request.As.Conversation = report.Undone.Turn, report.Undone.Conversation
	recording := c.Record(request.As)
	release, err := c.main.Claim(claimName(request.As.Turn))
	if err != nil {
		return err
	}
	defer release()
	if err := recording.begin(now); err != nil {
		return err
	}
	err = errors.Join(c.apply(db, planned), recording.end(db, never))
	report.Left, report.Restored = planned.Left, len(recording.edits)
	report.Paths = summarised(slices.SortedFunc(maps.Keys(recording.edits), workspace.ComparePaths))
	return err
}

func (c *Checkpoints) planFromNow(ctx context.Context, p *planner) (*snapshot, *plan, error) {
	now, err := c.scan(ctx, blank(p.db, p.scope))
	if err == nil {
		err = p.db.Save(now.stored())
	}
	if err != nil {
		return nil, nil, err
	}
	p.now = now.manifest
	planned, err := p.plan()
	return now, planned, err
}

// unlock opens what the turn made unreadable, so that it can be seen and put right.
func (c *Checkpoints) unlock(p *planner, planned *plan) (opened bool) {
	for _, path := range slices.Sorted(maps.Keys(planned.locked)) {
		if !slices.Contains(p.opened, path) && c.workspace.SetMode(path, planned.locked[path]) == nil {
			p.opened, opened = append(p.opened, path), true
		}
	}
	return opened
}

func (p *plan) paths() []string {
	paths := pathsOf(p.steps)
	for _, m := range p.moves {
		paths = append(paths, m.from, m.to)
	}
	slices.SortFunc(paths, workspace.ComparePaths)
	return summarised(paths)
}

// apply goes on after a failure, so that as much as possible is put back.
func (c *Checkpoints) apply(db store.Checkpoints, p *plan) error {
	w := c.workspace
	var failures []error
	for _, m := range p.moves {
		failures = append(failures, w.MoveNode(m.from, m.to))
	}
	// A file is replaced in one step, and a folder that stays is not touched.
	stays := func(have, want *entry) bool {
		return want != nil && have != nil && want.Mode.Type() == have.Mode.Type() && want.Mode.Type() != fs.ModeSymlink
	}
	for _, step := range slices.Backward(p.steps) {
		have, want := step.before, step.after
		if have == nil || stays(have, want) {
			continue
		}
		// A folder that the turn made stays if something else has been put in it.
		if err := w.RemoveNode(step.path); want != nil || !have.Mode.IsDir() {
			failures = append(failures, err)
		}
	}
	for _, step := range p.steps {
		if have, want := step.before, step.after; want != nil && (!stays(have, want) || !want.Mode.IsDir()) {
			failures = append(failures, w.RestoreNode(want.Node, func(to io.Writer) error { return copyContent(db, want, to) }))
		}
	}
	for _, step := range slices.Backward(p.steps) {
		if want := step.after; want != nil && want.Mode.IsDir() {
			failures = append(failures, w.SetMode(step.path, want.Mode))
		}
	}
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > 0 {
		return fmt.Errorf("%d paths could not be put back, and the rest were: %w", len(failures), errors.Join(failures[:min(len(failures), 5)]...))
	}
	return nil
}
