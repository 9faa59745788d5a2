package checkpoint

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"baihu/internal/gitrepo"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// planner works out an undo by taking a turn's spans back in thought, the last one first.
type planner struct {
	db         store.Checkpoints
	workspace  *workspace.Workspace
	onConflict OnConflict
	spans      []scopedSpan
	edits      edits
	// copyless are the entries without a copy that the turn began with, and that it or a later one touched.
	copyless []entry
	// scope is all that the undo depends on, and now is the workspace within it.
	scope workspace.Scope
	now   manifest
	// opened are the paths that the turn had locked, and the undo has unlocked.
	opened []string
}

// scopedSpan is a span with the part of its manifests that its undo depends on.
type scopedSpan struct {
	store.Span
	needs workspace.Scope
}

// plan is what an undo is to do and to leave. Its steps lead from what is now to what is wanted.
type plan struct {
	steps []difference
	moves []move
	// locked are the paths that the turn made unreadable, with the modes that would open them.
	locked map[string]fs.FileMode
	// reached are the paths that have been taken back so far, and ahead those that an earlier undo took further.
	reached, ahead map[string]bool
	// conflicts stop an undo that has not been told what to do with them.
	conflicts bool
	Left
}

func (p *planner) load(turn string) error {
	spans, err := p.db.Spans(turn)
	if err != nil {
		return err
	}
	p.scope, p.edits = workspace.ScopeOf(), edits{}
	for _, span := range spans {
		changed, err := differencesOf(p.db, span)
		if err != nil {
			return err
		}
		p.edits.add(changed)
		needs := workspace.ScopeOf(pathsOf(changed)...)
		// What is in a locked folder is not known yet, and which files are too large depends on all the others.
		if slices.ContainsFunc(changed, func(d difference) bool { return d.after != nil && d.after.Closed }) && span.Scope == nil {
			needs = workspace.Whole
		}
		p.spans, p.scope = append(p.spans, scopedSpan{span, needs}), p.scope.With(needs)
	}
	return p.loadCopyless()
}

func pathsOf(all []difference) []string {
	paths := make([]string, len(all))
	for i, d := range all {
		paths[i] = d.path
	}
	return paths
}

func (p *planner) plan() (*plan, error) {
	result, wanted := &plan{locked: map[string]fs.FileMode{}, reached: map[string]bool{}, ahead: map[string]bool{}}, p.now
	for path, runs := range p.edits {
		now := p.now.find(path)
		result.ahead[path] = !same(now, runs[len(runs)-1].after) && slices.ContainsFunc(runs, func(run difference) bool { return same(now, run.before) })
	}
	for _, span := range slices.Backward(p.spans) {
		before, after, err := loadBoth(p.db, span.Span, span.needs)
		if err != nil {
			return nil, err
		}
		s := spanPlanner{p, result, before, after, wanted}
		s.seeIntoOpened()
		wanted = wanted.with(s.steps())
	}
	result.steps = differences(p.now, wanted)
	p.spareLastCopies(result)
	return result, nil
}

// spanPlanner works out the undo of one span, from the workspace before it, after it, and as it is to be so far.
type spanPlanner struct {
	*planner
	result              *plan
	before, after, have manifest
}

// seeIntoOpened takes what is found in an unlocked path for the span's doing: nobody could have edited it since.
func (s *spanPlanner) seeIntoOpened() {
	for _, opened := range s.opened {
		if e := s.after.find(opened); !e.kept() && !same(e, s.before.find(opened)) {
			s.after = overlay(s.after, s.have, func(path string) bool { return workspace.Within(opened, path) })
		}
	}
}

func (s *spanPlanner) steps() (steps []difference) {
	movedOn := s.movedOn()
	for _, d := range differences(s.before, s.after) {
		want, have, gitDir := d.before, s.have.find(d.path), workspace.GitDirOf(d.path+"/")
		// What the owner wrote between two actions is in no other change, so even force stops there once.
		force := s.onConflict == Overwrite && (!s.result.reached[d.path] || gitDir != "")
		s.noteLocked(d.after, have)
		switch {
		case same(want, have):
			delete(s.result.ahead, d.path)
		case s.result.ahead[d.path], s.hidden(d.path):
		case !want.kept(), !have.kept() && want == nil && have.Closed:
			s.result.Uncovered = addOnce(s.result.Uncovered, d.path)
		case have.isTooLarge(), d.after.isUnknown() && !force:
			s.result.Kept, s.result.conflicts = addOnce(s.result.Kept, d.path), s.result.conflicts || have.isTooLarge()
		case movedOn[gitDir] && !force:
			s.result.Kept, s.result.conflicts = addOnce(s.result.Kept, gitDir), true
		case movedOn[gitDir] && want == nil && strings.HasPrefix(d.path, gitDir+"/objects/"):
		case !force && s.editedSince(d, have):
			s.result.Kept, s.result.conflicts = addOnce(s.result.Kept, d.path), true
		default:
			steps, s.result.reached[d.path] = append(steps, difference{d.path, have, want}), true
		}
	}
	return steps
}

// addOnce keeps paths sorted.
func addOnce(paths []string, path string) []string {
	if i, found := slices.BinarySearch(paths, path); !found {
		return slices.Insert(paths, i, path)
	}
	return paths
}

// isTooLarge reports whether the entry is a readable file without a copy, which nothing may overwrite.
func (e *entry) isTooLarge() bool {
	return e != nil && e.Closed && e.Mode.IsRegular() && e.Mode&0o400 != 0
}

func (s *spanPlanner) noteLocked(after, have *entry) {
	if after.kept() || after.isUnknown() || !same(after, have) {
		return
	}
	access := fs.FileMode(0o400)
	if after.Mode.IsDir() {
		access = 0o500
	}
	if after.Mode&access != access {
		s.result.locked[after.Path] = after.Mode | access
	}
}

// movedOn finds the repositories that have changed since. Each is one thing: a later commit or branch may
// rest on any part of it. An index whose file times alone were refreshed, as by `git status`, has not changed.
func (s *spanPlanner) movedOn() map[string]bool {
	movedOn := map[string]bool{}
	for _, d := range differences(s.after, s.have) {
		switch gitDir := workspace.GitDirOf(d.path); {
		case gitDir == "" || s.after.find(gitDir) == nil && s.before.find(gitDir) == nil:
		case d.path != gitDir+"/index":
			movedOn[gitDir] = true
		case s.index(d.before).SameStaged(s.index(d.after)):
			*d.before = *d.after
		}
	}
	return movedOn
}

func (s *spanPlanner) index(e *entry) *gitrepo.Index {
	var content bytes.Buffer
	if e == nil || !e.Mode.IsRegular() || copyContent(s.db, e, &content) != nil {
		return nil
	}
	return gitrepo.ParseIndex(content.Bytes())
}

// hidden reports whether a path is in a folder that was not entered before the span, or is not now, so
// that its absence from a manifest says nothing.
func (s *spanPlanner) hidden(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		for _, e := range []*entry{s.before.find(dir), s.have.find(dir)} {
			if e != nil && e.Mode.IsDir() && e.Closed {
				return true
			}
		}
	}
	return false
}

// editedSince reports whether putting a path back would overwrite a later edit.
func (s *spanPlanner) editedSince(d difference, have *entry) bool {
	if !same(d.after, have) {
		return true
	}
	for dir := path.Dir(d.path); dir != "."; dir = path.Dir(dir) {
		if now := s.have.find(dir); now != nil && !now.Mode.IsDir() && !same(now, s.after.find(dir)) {
			return true
		}
	}
	return false
}
