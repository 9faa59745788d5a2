package checkpoint

import (
	"slices"
	"strings"
	"time"

	"baihu/internal/workspace"
)

// What has no copy in a checkpoint cannot be brought back. Once it has gone, anything that the turn added
// may be all that is left of it, as after gzip or mv. So an undo moves it back, or else removes nothing.

// move takes something that has no copy back to its place.
type move struct{ from, to string }

// loadCopyless looks at later turns too: one may have packed a file, and the next removed it.
func (p *planner) loadCopyless() error {
	later, err := p.db.SpansAfter(p.spans[0].ID - 1)
	if err != nil {
		return err
	}
	var touched, own []string
	for _, span := range later {
		if touched = append(touched, span.Uncovered...); span.Turn == p.spans[0].Turn {
			own = append(own, span.Uncovered...)
		}
	}
	for path, runs := range p.edits {
		if !runs[0].before.kept() {
			touched, own = append(touched, path), append(own, path)
		}
	}
	scope, seen := workspace.ScopeOf(touched...), map[string]bool{}
	for i := 0; i < len(p.spans) && len(scope) > 0; i++ {
		before, err := load(p.db, p.spans[i].Before, scope)
		if err != nil {
			return err
		}
		for _, e := range before {
			// A folder that another turn removed is rebuildable, and no reason to keep what this one added.
			if !seen[e.Path] && e.Closed && (e.Mode.IsRegular() || slices.Contains(own, e.Path)) {
				p.copyless, p.scope = append(p.copyless, e), p.scope.With(workspace.ScopeOf(e.Path))
			}
			seen[e.Path] = true
		}
	}
	return nil
}

func (p *planner) spareLastCopies(result *plan) {
	var isLost bool
	for _, e := range p.copyless {
		now := p.now.find(e.Path)
		if now != nil && now.Mode.Type() == e.Mode.Type() && now.Size >= e.Size {
			continue
		}
		result.Uncovered = slices.DeleteFunc(result.Uncovered, func(path string) bool { return path == e.Path })
		if now != nil || !p.moveBack(result, e) {
			result.Lost, isLost = addOnce(result.Lost, e.Path), isLost || !workspace.IsCache(e.Node)
		}
	}
	if len(p.copyless) == 0 {
		return
	}
	restored := map[string]bool{"": true}
	for _, step := range result.steps {
		if step.after != nil {
			restored[step.after.hashes] = true
		}
	}
	for _, step := range result.steps {
		gitDir := workspace.GitDirOf(step.path)
		switch {
		case step.after != nil || restored[step.before.hashes] || !isLost && !p.isOlderThanTurn(step.path):
		case gitDir == "":
			result.Spared = addOnce(result.Spared, step.path)
		case strings.HasPrefix(step.path, gitDir+"/objects/") || strings.HasPrefix(step.path, gitDir+"/lfs/"):
			result.Spared = addOnce(result.Spared, gitDir)
		}
	}
	result.steps = slices.DeleteFunc(result.steps, func(step difference) bool {
		_, itself := slices.BinarySearch(result.Spared, step.path)
		_, repository := slices.BinarySearch(result.Spared, workspace.GitDirOf(step.path))
		return itself || repository
	})
}

// isOlderThanTurn tells a file that was moved out of a folder without a copy from one that the turn made.
func (p *planner) isOlderThanTurn(path string) bool {
	born := workspace.Identify(p.workspace.Absolute(path)).Born
	return born != 0 && time.Unix(0, born).Before(p.spans[0].Time.Add(-workspace.ClockTick))
}

// moveBack looks for the very file or folder among what the turn added.
func (p *planner) moveBack(result *plan, lost entry) bool {
	added := slices.Clone(result.Uncovered)
	for _, step := range result.steps {
		if step.after == nil && step.before.Mode.Type() == lost.Mode.Type() && step.before.Size == lost.Size {
			added = append(added, step.path)
		}
	}
	i := slices.IndexFunc(added, func(path string) bool { return p.workspace.IsMoved(lost.Node, path) })
	if i < 0 {
		return false
	}
	from := added[i]
	result.moves = append(result.moves, move{from, lost.Path})
	result.steps = slices.DeleteFunc(result.steps, func(step difference) bool { return workspace.Within(from, step.path) })
	result.Uncovered = slices.DeleteFunc(result.Uncovered, func(path string) bool { return workspace.Within(from, path) })
	return true
}
