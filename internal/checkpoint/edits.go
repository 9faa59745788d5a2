package checkpoint

import (
	"maps"
	"slices"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// edits is what a turn has done to each path. A path has several only if somebody else changed it in between.
type edits map[string][]difference

func (e edits) add(span []difference) {
	for _, d := range span {
		d.before, d.after = d.before.detached(), d.after.detached()
		runs := e[d.path]
		if last := len(runs) - 1; last >= 0 && same(runs[last].after, d.before) {
			d.before, runs = runs[last].before, runs[:last]
		}
		if !same(d.before, d.after) {
			runs = append(runs, d)
		}
		if e[d.path] = runs; len(runs) == 0 {
			delete(e, d.path)
		}
	}
}

// detached returns a copy that does not keep its manifest in memory.
func (e *entry) detached() *entry {
	if e == nil {
		return nil
	}
	return new(*e)
}

func (e edits) sorted() (all []difference) {
	for _, path := range slices.SortedFunc(maps.Keys(e), workspace.ComparePaths) {
		all = append(all, e[path]...)
	}
	return all
}

// editsOf adds up the spans of a turn that have ended.
func editsOf(db store.Checkpoints, turn string) (edits, error) {
	spans, err := db.Spans(turn)
	if err != nil {
		return nil, err
	}
	return editsIn(db, spans)
}

func editsIn(db store.Checkpoints, spans []store.Span) (edits, error) {
	all := edits{}
	for _, span := range spans {
		if span.After == nil {
			continue
		}
		changed, err := differencesOf(db, span)
		if err != nil {
			return nil, err
		}
		all.add(changed)
	}
	return all, nil
}
