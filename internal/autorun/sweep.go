package autorun

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"baihu/internal/atomicfile"
	"baihu/internal/workspace"
)

// sweep is one comparison of the workspace with a baseline.
type sweep struct {
	*Guard
	b *baseline
	// died, unless it is zero, is when a crash ended the last command.
	died time.Time
	by   Source
	// onlyJobs is set if all that commands have changed is in the journals.
	onlyJobs bool
	// endsWatch is set if no crash can have cut a journal short.
	endsWatch bool

	found places
	book  book
}

// suspect is a watched file that has changed, with what may stay of it.
type suspect struct {
	path     string
	kind     itemKind
	it, safe item
}

// maxPasses allows for a job that moves or locks a folder between the look at it and the taking back.
const maxPasses = 4

func (s *sweep) run(record func([]Held) error) (held []Held, err error) {
	for passes := 1; ; passes++ {
		more, stuck, passErr := s.pass(record, passes == maxPasses)
		held = slices.DeleteFunc(held, func(h Held) bool { return slices.ContainsFunc(more, func(m Held) bool { return m.ID == h.ID }) })
		held, err = append(held, more...), errors.Join(err, passErr)
		if stuck == nil || passes == maxPasses {
			s.b.Unaccounted = false // After an error the baseline is not stored.
			return held, errors.Join(err, stuck)
		}
	}
}

// pass looks at the workspace once. stuck says what could not be copied or taken back.
func (s *sweep) pass(record func([]Held) error, isLast bool) (held []Held, stuck, _ error) {
	var bookErr error
	s.book, bookErr = s.readBook()
	s.found = s.scanner.all(s.b.Taken)
	jobs := sync.OnceValue(s.journals)
	tipsErr := s.noteTips(s.found, func(gitDir string) bool { return !s.onlyJobs || s.jobsMayHaveCommitted(jobs(), gitDir) })
	s.followMoves(s.b, s.found)
	had := maps.Clone(s.b.Items)
	planted := s.planted()
	copied, stuck := s.keepCopies(planted)
	if !isLast { // In the end, a full disk keeps no hook in place.
		planted = copied
	}
	held = s.hold(planted)
	changed, instructionErr := s.changedInstructions()
	held = append(held, changed...)
	// What is held is safe, and on record, before it is taken out.
	failures := []error{bookErr, tipsErr, instructionErr}
	if len(held) > 0 {
		failures = append(failures, s.writeBook(&s.book), record(held))
	}
	for _, p := range planted {
		// It has only come to be a hook, as when a repository is made around it, so undo should put it back.
		if !s.ChangedSince(filepath.ToSlash(p.path), s.b.Taken) {
			failures = append(failures, s.AddToJournal(s.by.Turn, p.path))
		}
		// If a job has just removed or moved its folder, that must not come back.
		_, err := os.Lstat(s.Absolute(filepath.Dir(p.path)))
		if !errors.Is(err, fs.ErrNotExist) {
			err = s.putItem(p.path, p.safe)
		}
		if err != nil {
			stuck = errors.Join(stuck, fmt.Errorf("cannot take back the change to %s: %w", p.path, err))
		}
	}
	for path, it := range had {
		if it.Kind == executable && !it.Opaque && !s.readItem(path).equal(it) {
			s.book.displace(versionOf(path, it))
		}
	}
	s.hideFromGit(held, planted)
	return held, stuck, errors.Join(append(failures, s.writeBook(&s.book))...)
}

// planted returns what is new. What turns out to be the owner's is approved, which may lead to more.
func (s *sweep) planted() []suspect {
	for judged := map[string]bool{}; ; {
		var all, unjudged []suspect
		files := s.watched(s.b, s.found)
		for _, path := range slices.Sorted(maps.Keys(files)) {
			if dir := s.Absolute(filepath.Dir(path)); (workspace.HostFiles{}).Resolve(dir) != dir {
				continue // The symlink on the way is judged, and so is where an approved one leads.
			}
			p := suspect{path: path, kind: files[path], it: s.readItem(path)}
			approved := s.b.Items[path]
			if approved.Kind == gitConfig && p.kind == executable {
				approved = item{} // A move has given it another role.
			}
			if p.safe = s.harmless(path, p.kind, p.it, approved); p.safe.equal(p.it) {
				continue
			}
			if all = append(all, p); !judged[path] {
				judged[path], unjudged = true, append(unjudged, p)
			}
		}
		written, broughtBack := s.owners(unjudged)
		if len(written)+len(broughtBack) == 0 {
			return all
		}
		// What a command has brought back vouches for nothing that it leads to, which an earlier one may have changed.
		if s.approveAll(broughtBack); len(written) > 0 {
			before := s.watched(s.b, s.found)
			s.approveAll(written)
			s.adoptOlder(before)
		}
	}
}

func (s *sweep) approveAll(owners []suspect) {
	for _, p := range owners {
		s.approve(s.b, p.path, p.kind, p.it)
	}
	if slices.ContainsFunc(owners, func(p suspect) bool { return p.it.isLink() }) {
		for path, it := range maps.Clone(s.b.Items) {
			s.approve(s.b, path, it.Kind, it) // It may lead elsewhere now.
		}
	}
}

// adoptOlder approves the unchanged files that the owner's edits have newly made watched.
func (s *sweep) adoptOlder(before map[string]itemKind) {
	for path, kind := range s.watched(s.b, s.found) {
		if it := s.readItem(path); before[path] == "" && it.Exists && !s.ChangedSince(filepath.ToSlash(path), s.b.Taken) {
			s.approve(s.b, path, kind, it)
		}
	}
}

// owners picks the versions that the owner wrote after a crash or beside a command, and those that they had in
// that place before or have in git.
func (s *sweep) owners(suspects []suspect) (written, broughtBack []suspect) {
	var unknown []suspect
	journals := sync.OnceValue(s.journals)
	for _, p := range suspects {
		switch v := versionOf(p.path, p.it); {
		case !s.died.IsZero() && p.it.Exists && s.ChangedSince(filepath.ToSlash(p.path), s.died.Add(1)),
			s.isOwnersWork(journals(), p.path, isWatchedByName(p.path) && !p.it.isLink()):
			written = append(written, p)
		case p.it.Opaque || !p.it.Exists:
		case slices.Contains(s.book.Displaced, v):
			broughtBack = append(broughtBack, p)
		// Once held, a version does not become the owner's by being swept into one of their commits.
		case !s.book.holds(v):
			unknown = append(unknown, p)
		}
	}
	return written, append(broughtBack, s.inOwnersCommits(unknown)...)
}

func (g *Guard) putItem(path string, it item) error {
	if _, err := os.Lstat(g.Absolute(path)); errors.Is(err, fs.ErrPermission) {
		g.scanner.unlock(filepath.Dir(path))
	}
	return g.InParent(filepath.ToSlash(path), func(dir *os.Root, name string) error {
		regular := it.Exists && !it.Opaque && !it.isLink()
		if regular && atomicfile.Write(dir, name, it.Content, it.Mode.Perm()) == nil {
			return nil
		}
		// Removing works on a full disk too.
		switch err := dir.Remove(name); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case regular:
			return atomicfile.Write(dir, name, it.Content, it.Mode.Perm())
		case it.isLink():
			return dir.Symlink(string(it.Content), name)
		}
		return nil
	})
}

// backdate makes a file older than git's index, or git would read it to be sure that it is unchanged.
func (g *Guard) backdate(path string) {
	_ = g.InParent(filepath.ToSlash(path), func(dir *os.Root, name string) error {
		return dir.Chtimes(name, time.Time{}, time.Now().Add(-workspace.CoarsestClock))
	})
}
