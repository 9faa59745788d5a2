package sandbox

import (
	"path/filepath"
	"strings"
)

// workTreeOf returns the folder that path is git's index of, if the job cannot see all of it.
func (s *supervisor) workTreeOf(path string) string {
	if top, isIndex := strings.CutSuffix(path, "/.git/index"); isIndex && s.hidden.Load().lieIn(top) {
		return top
	}
	return ""
}

func (s *supervisor) outOfSight(top string, e indexEntry) bool {
	path := filepath.Join(top, e.name)
	return !below(s.workspace, path) || s.hidden.Load().coverPath(path)
}

func readIndex(p *place) (*gitIndex, error) {
	data, err := readPlace(p)
	if err != nil {
		return nil, err
	}
	return parseIndex(data)
}

// openIndex gives git an index that tells it to leave alone the files that it cannot see. It would
// otherwise fail on them, or commit their removal.
func (s *supervisor) openIndex(n *notification, p *place, flags uint64) error {
	index, err := readIndex(p)
	if err != nil {
		return err
	}
	top := s.workTreeOf(p.path)
	for i, e := range index.entries {
		if s.outOfSight(top, e) {
			index.entries[i].extended |= skipWorkTree
		}
	}
	// Git compares the index's age with that of the files.
	return n.giveText(index.encode(), p.stat.Mtim, flags)
}

// restoreIndex takes those marks out of a new index before it replaces the old, so that the owner's
// git goes on looking at every file.
func (s *supervisor) restoreIndex(fresh, old *place) error {
	index, err := readIndex(fresh)
	if err != nil {
		return err
	}
	skippedByOwner := map[string]bool{}
	if before, err := readIndex(old); err == nil {
		for _, e := range before.entries {
			if e.extended&skipWorkTree != 0 {
				skippedByOwner[e.name] = true
			}
		}
	}
	top := s.workTreeOf(old.path)
	for i, e := range index.entries {
		if s.outOfSight(top, e) && !skippedByOwner[e.name] {
			index.entries[i].extended &^= skipWorkTree
		}
	}
	return overwrite(fresh.file, index.encode(), fresh.stat.Mtim)
}
