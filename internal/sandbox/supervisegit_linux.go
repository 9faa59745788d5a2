package sandbox

import (
	"path/filepath"
	"strings"

	"baihu/internal/gitrepo"
)

// workTreeOf returns the folder that path is git's index of, if the job cannot see all of it.
func (s *supervisor) workTreeOf(path string) string {
	if r := s.repository; r != nil && path == r.GitDir+"/index" {
		return r.Top
	}
	if top, isIndex := strings.CutSuffix(path, "/.git/index"); isIndex && s.hidden.Load().lieIn(top) {
		return top
	}
	return ""
}

func (s *supervisor) outOfSight(top, name string) bool {
	path := filepath.Join(top, name)
	return !below(s.workspace, path) || s.hidden.Load().coverPath(path)
}

func readIndex(p *place) (*gitrepo.Index, error) {
	data, err := readPlace(p)
	if index := gitrepo.ParseIndex(data); index != nil || err != nil {
		return index, err
	}
	return nil, gitrepo.ErrIndexFormat
}

// openIndex gives git an index that tells it to leave alone the files that it cannot see. It would
// otherwise fail on them, or commit their removal.
func (s *supervisor) openIndex(n *notification, p *place, flags uint64) error {
	index, err := readIndex(p)
	if err != nil {
		return err
	}
	top, skipped := s.workTreeOf(p.path), index.Skipped()
	text, err := index.Skipping(func(name string) bool { return skipped[name] || s.outOfSight(top, name) })
	if err != nil {
		return err
	}
	// Git compares the index's age with that of the files.
	return s.giveText(n, text, p.stat.Mtim, flags)
}

// restoredIndex takes those marks out of a new index before it replaces the old, so that the owner's
// git goes on looking at every file.
func (s *supervisor) restoredIndex(fresh, old *place) ([]byte, error) {
	index, err := readIndex(fresh)
	if err != nil {
		return nil, err
	}
	var skippedByOwner map[string]bool
	if before, err := readIndex(old); err == nil {
		skippedByOwner = before.Skipped()
	}
	top, skipped := s.workTreeOf(old.path), index.Skipped()
	return index.Skipping(func(name string) bool {
		if s.outOfSight(top, name) {
			return skippedByOwner[name]
		}
		return skipped[name]
	})
}
