package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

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

// Some names the first few of a list of paths.
func Some(paths []string) string {
	const shown = 10
	if len(paths) <= shown {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:shown], ", "), len(paths)-shown)
}

// ErrBusy says that a turn is changing the workspace.
var ErrBusy = errors.New("a turn is changing this workspace now; stop it or wait for it to end")

// Report says what an undo did.
type Report struct {
	Undone store.Change `json:"undone"`
	// Restored is how many paths were put back.
	Restored int `json:"restored"`
	// Kept have later edits, and Uncovered were left out of the checkpoint. Both are as they were.
	Kept      []string `json:"kept,omitempty"`
	Uncovered []string `json:"uncovered,omitempty"`
}

// Request asks for an undo.
type Request struct {
	Which
	OnConflict OnConflict
	// As is the undo's own change.
	As store.Change
	// Record is called before the first file is put back, and its error stops the undo.
	Record func(undone store.Change) error
}

// Undo takes a change back, and records that as a change of its own.
func (c *Checkpoints) Undo(ctx context.Context, request Request) (report Report, err error) {
	err = c.with(0, func(db store.Checkpoints) error {
		changes, err := c.settled(db)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(changes, func(change store.Change) bool { return change.Open }) {
			return ErrBusy
		}
		if report.Undone, err = request.pick(changes); err != nil {
			return err
		}
		if err := c.undo(ctx, db, request, &report); err != nil {
			return err
		}
		// Taking an undo back puts in force again what that had taken back, and so on down.
		for turn, undone := report.Undone.Turn, true; turn != "" && err == nil; undone = !undone {
			err = db.SetUndone(turn, undone)
			i := slices.IndexFunc(changes, func(change store.Change) bool { return change.Turn == turn })
			if turn = ""; i >= 0 {
				turn = changes[i].Undoes
			}
		}
		return err
	})
	return report, err
}

func (c *Checkpoints) undo(ctx context.Context, db store.Checkpoints, request Request, report *Report) error {
	p := planner{onConflict: request.OnConflict, report: report}
	scope, err := p.load(db, report.Undone.Turn)
	if err != nil {
		return err
	}
	now, err := c.take(ctx, db, scope)
	if err == nil {
		err = now.save(nil)
	}
	if err != nil {
		return err
	}
	p.now = now.manifest
	p.forgiveRefreshes(db)
	if p.plan(); len(report.Kept) > 0 && request.OnConflict == Stop {
		return ConflictError{report.Kept}
	}
	if err := request.Record(report.Undone); err != nil {
		return err
	}
	if now, err = c.unlock(ctx, db, &p, now); err != nil {
		return err
	}
	request.As.Undoes = report.Undone.Turn
	recording, err := c.begin(now, request.As)
	if err != nil {
		return err
	}
	steps := p.plan()
	report.Restored = len(steps)
	err = c.apply(db, steps)
	_, endErr := recording.end(db)
	return errors.Join(err, endErr)
}

// unlock opens what the turn made unreadable, so that it can be seen and put right. What is then found
// there counts as the turn's doing, since nobody could have edited it meanwhile.
func (c *Checkpoints) unlock(ctx context.Context, db store.Checkpoints, p *planner, now *snapshot) (_ *snapshot, err error) {
	for err == nil {
		var opened []string
		for _, d := range differences(p.before, p.after) {
			access := fs.FileMode(0o400)
			if d.after != nil && d.after.Mode.IsDir() {
				access = 0o500
			}
			if !d.after.kept() && d.after.Mode&access != access && same(d.after, p.now.find(d.path)) &&
				c.workspace.SetMode(d.path, d.after.Mode|access) == nil {
				opened = append(opened, d.path)
			}
		}
		if len(opened) == 0 {
			break
		}
		if now, err = c.take(ctx, db, now.scope); err != nil {
			break
		}
		p.now = now.manifest
		p.after = overlay(p.after, p.now, func(path string) bool {
			return slices.ContainsFunc(opened, func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") })
		})
	}
	return now, err
}

// planner works out an undo from the workspace before the turn, after it, and now.
type planner struct {
	before, after, now manifest
	onConflict         OnConflict
	report             *Report
}

// load reads as much of a turn's manifests as its undo depends on, and returns that scope.
func (p *planner) load(db store.Checkpoints, name string) (workspace.Scope, error) {
	turn, err := storedTurn(db, name)
	if err != nil {
		return nil, err
	}
	changed, err := turn.differences()
	paths := make([]string, len(changed))
	for i, d := range changed {
		paths[i] = d.path
	}
	scope := workspace.ScopeOf(paths...)
	if err == nil {
		p.before, p.after, err = turn.load(scope)
	}
	// What is in a locked folder is not known yet, and which files are too large depends on all the others.
	if err == nil && slices.ContainsFunc(p.after, func(e entry) bool { return e.Closed }) {
		scope = workspace.Whole
		p.before, p.after, err = turn.load(scope)
	}
	return scope, err
}

// step puts back one path. want is what it was before the turn, and have what it is now.
type step struct {
	path       string
	want, have *entry
}

func (p *planner) plan() (steps []step) {
	p.report.Kept, p.report.Uncovered = nil, nil
	// A repository is one thing: a later commit or branch may rest on any part of it.
	movedOn := map[string]bool{}
	for _, d := range differences(p.after, p.now) {
		if gitDir := workspace.GitDirOf(d.path); gitDir != "" && d.path != gitDir+"/index" {
			movedOn[gitDir] = true
		}
	}
	for _, d := range differences(p.before, p.after) {
		s, gitDir := step{d.path, d.before, p.now.find(d.path)}, workspace.GitDirOf(d.path+"/")
		switch {
		case same(s.want, s.have), p.hidden(d.path):
		case !s.want.kept(), !s.have.kept() && s.want == nil && s.have.Closed:
			p.report.Uncovered = append(p.report.Uncovered, d.path)
		case movedOn[gitDir] && p.onConflict != Overwrite:
			if !slices.Contains(p.report.Kept, gitDir) {
				p.report.Kept = append(p.report.Kept, gitDir)
			}
		case movedOn[gitDir] && s.want == nil && strings.HasPrefix(d.path, gitDir+"/objects/"):
		case p.onConflict != Overwrite && p.wouldLose(d, s):
			p.report.Kept = append(p.report.Kept, d.path)
		default:
			steps = append(steps, s)
		}
	}
	return steps
}

// hidden reports whether a path is in a folder that was not entered before the turn, or is not now, so
// that its absence from a manifest says nothing.
func (p *planner) hidden(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		for _, e := range []*entry{p.before.find(dir), p.now.find(dir)} {
			if e != nil && e.Mode.IsDir() && e.Closed {
				return true
			}
		}
	}
	return false
}

// wouldLose reports whether a step would overwrite a later edit, or a file too large to have a copy.
func (p *planner) wouldLose(d difference, s step) bool {
	if !same(d.after, s.have) || s.have != nil && s.have.Closed && s.have.Mode&0o400 != 0 && s.have.Mode.IsRegular() {
		return true
	}
	for dir := path.Dir(d.path); dir != "."; dir = path.Dir(dir) {
		if now := p.now.find(dir); now != nil && !now.Mode.IsDir() && !same(now, p.after.find(dir)) {
			return true
		}
	}
	return false
}

// apply goes on after a failure, so that as much as possible is put back.
func (c *Checkpoints) apply(db store.Checkpoints, steps []step) error {
	w := c.workspace
	var failures []error
	// A file is replaced in one step, and a folder that stays is not touched.
	stays := func(s step) bool {
		return s.want != nil && s.have != nil && s.want.Mode.Type() == s.have.Mode.Type() && s.want.Mode.Type() != fs.ModeSymlink
	}
	for _, s := range slices.Backward(steps) {
		if s.have == nil || stays(s) {
			continue
		}
		// A folder that the turn made stays if something else has been put in it.
		if err := w.RemoveNode(s.path); s.want != nil || !s.have.Mode.IsDir() {
			failures = append(failures, err)
		}
	}
	for _, s := range steps {
		if s.want != nil && (!stays(s) || !s.want.Mode.IsDir()) {
			failures = append(failures, w.RestoreNode(s.want.Node, func(to io.Writer) error { return copyContent(db, s.want, to) }))
		}
	}
	for _, s := range slices.Backward(steps) {
		if s.want != nil && s.want.Mode.IsDir() {
			failures = append(failures, w.SetMode(s.path, s.want.Mode))
		}
	}
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > 0 {
		return fmt.Errorf("%d paths could not be put back, and the rest were: %w", len(failures), errors.Join(failures[:min(len(failures), 5)]...))
	}
	return nil
}
