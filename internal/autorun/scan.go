package autorun

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// scanner finds the places in a workspace where the owner's tools look for things to run. It reads
// names only, and reads a directory again only if it has changed since this or an earlier process did.
type scanner struct {
	root    string
	watcher *workspace.Watcher
	// saved is the file that keeps the listings between processes, and program says who may trust them.
	saved   string
	program []byte

	mu  sync.Mutex
	top *listing
	// mark is the watcher's from before the last scan, which came to count directories.
	mark  workspace.Mark
	count int64
	// unsaved counts the directories that were read for good since the listings were loaded or saved.
	unsaved atomic.Int64
}

// listing is what matters about one directory.
type listing struct {
	name string
	// stamp is zero if the directory could change again without its time doing so.
	stamp workspace.Stamp
	// subdirs are in the order of their names.
	subdirs []*listing
	place
}

// place is what the owner's tools would find in a directory.
type place struct {
	// autorun holds the names of autorun files, and of pointers to git or settings folders.
	autorun  []string
	isGitDir bool
}

func (p place) isOfNote() bool { return p.isGitDir || len(p.autorun) > 0 }

// places are the directories of note, relative to the workspace.
type places map[string]place

// all scans the whole tree, or what has been reported of it. It unlocks directories that were made unreadable after since.
func (s *scanner) all(since time.Time) places {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.top == nil {
		s.program = programStamp()
		s.top = s.load()
	}
	reported, mark, isKnown := s.watcher.Since(s.mark)
	if s.mark = mark; !isKnown {
		s.refreshAll(".", s.top, since)
	}
	refreshed := map[*listing]bool{}
	for _, path := range reported {
		s.refreshTree(path, since, refreshed)
	}
	found := places{}
	s.count = s.top.collect(make([]string, 0, 64), found)
	s.saveIfWorthIt(s.count)
	return found
}

// watchIfLarge has changes reported from now on, if the last scan had many directories to look at.
func (s *scanner) watchIfLarge() {
	const many = 256
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count >= many {
		s.watcher.Start()
	}
}

// refreshTree brings up to date the directory that holds path, unless it has just been, and all that is at path.
func (s *scanner) refreshTree(path string, since time.Time, refreshed map[*listing]bool) {
	dir, name := filepath.Split(path)
	parent := s.top
	for step := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		parent = parent.subdir(step)
	}
	if !refreshed[parent] {
		refreshed[parent] = true
		s.refresh(filepath.Clean(dir), parent, since)
	}
	if sub := parent.known(name); sub != nil {
		s.refreshAll(path, sub, since)
	}
}

// refreshAll brings a listing up to date, and those below it.
func (s *scanner) refreshAll(dir string, top *listing, since time.Time) {
	var (
		workers sync.WaitGroup
		spare   = make(chan struct{}, runtime.GOMAXPROCS(0))
		visit   func(dir string, l *listing)
	)
	visit = func(dir string, l *listing) {
		s.refresh(dir, l, since)
		for _, sub := range l.subdirs {
			path := dir + string(filepath.Separator) + sub.name
			if len(sub.subdirs) == 0 && sub.stamp != (workspace.Stamp{}) {
				visit(path, sub) // Most likely it is quicker to look at than to hand over.
				continue
			}
			select {
			case spare <- struct{}{}:
				workers.Go(func() { visit(path, sub); <-spare })
			default:
				visit(path, sub)
			}
		}
	}
	visit(dir, top)
	workers.Wait()
}

// collect adds the places at and below a listing that names lead to, and returns how many directories are below it.
func (l *listing) collect(names []string, found places) (count int64) {
	if names = append(names, l.name); l.isOfNote() {
		found[filepath.Join(names...)] = l.place
	}
	for _, sub := range l.subdirs {
		count += 1 + sub.collect(names, found)
	}
	return count
}

// known returns nil for a subdirectory that is not.
func (l *listing) known(name string) *listing {
	if i, found := slices.BinarySearchFunc(l.subdirs, name, func(sub *listing, name string) int { return strings.Compare(sub.name, name) }); found {
		return l.subdirs[i]
	}
	return nil
}

// subdir returns an empty listing for one that is not known.
func (l *listing) subdir(name string) *listing {
	if sub := l.known(name); sub != nil {
		return sub
	}
	return &listing{name: name}
}

// refresh brings a listing up to date, but not those below it.
func (s *scanner) refresh(dir string, l *listing, since time.Time) {
	path := s.root + string(filepath.Separator) + dir
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		*l = listing{name: l.name}
		return
	}
	changed, reliable := workspace.ChangeTime(info)
	// Moving a folder leaves the times of those below it, so that the time alone could be another's.
	stamp := workspace.Stamp{Inode: workspace.Inode(info), Changed: changed.UnixNano()}
	if l.stamp == stamp && stamp != (workspace.Stamp{}) {
		return
	}
	settled := reliable && time.Since(changed) > workspace.CoarsestClock
	entries, err := workspace.HostFiles{}.ReadDir(path)
	if changed.Nanosecond() == 0 {
		since = since.Add(-workspace.CoarsestClock)
	}
	if errors.Is(err, fs.ErrPermission) && changed.After(since) {
		// Git can enter a directory that cannot be listed.
		s.unlock(dir)
		entries, err = workspace.HostFiles{}.ReadDir(path)
	}
	if *l = l.withEntries(entries); settled && err == nil {
		l.stamp = stamp
		s.unsaved.Add(1)
	}
}

// unlock gives the owner full use of a directory again.
func (s *scanner) unlock(dir string) {
	if root, err := os.OpenRoot(s.root); err == nil {
		defer root.Close()
		if info, err := root.Lstat(dir); err == nil && info.IsDir() {
			_ = root.Chmod(dir, info.Mode().Perm()|0o700)
		}
	}
}

// withEntries returns the listing of a directory that now holds entries, which are in the order of their names.
func (l *listing) withEntries(entries []fs.DirEntry) listing {
	now := listing{name: l.name}
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case entry.IsDir():
			now.subdirs = append(now.subdirs, l.subdir(name))
		case policy.IsAutorunFile(l.name, name), strings.EqualFold(name, ".git"),
			entry.Type() == fs.ModeSymlink && policy.ToolSettings(name) != nil:
			now.autorun = append(now.autorun, name)
		}
	}
	now.isGitDir = looksLikeGitDir(l.name, func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return strings.EqualFold(entry.Name(), name) })
	})
	return now
}

// looksLikeGitDir goes by a folder's name and the names in it.
func looksLikeGitDir(name string, has func(name string) bool) bool {
	return has("objects") && has("refs") || has("commondir") || strings.EqualFold(name, ".git")
}
