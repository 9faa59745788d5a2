package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"baihu/internal/policy"
)

// scanner finds the places in a workspace where the owner's tools look for things to run. It reads
// names only, and reads a directory again only if it has changed.
type scanner struct {
	root string

	mu       sync.Mutex
	listings map[string]*listing
}

// listing is what matters about one directory.
type listing struct {
	changed time.Time
	// settled is unset if the directory could change again without its time doing so.
	settled bool
	subdirs []string
	// autorun holds the names of autorun files, and of pointers to git or settings folders.
	autorun  []string
	isGitDir bool
}

// coarsestClock is the longest tick among file systems' clocks.
const coarsestClock = 2 * time.Second

// places are directories, relative to the workspace, with something of note in them.
type places map[string]*listing

// all scans the whole tree. It unlocks directories that were made unreadable after since.
func (s *scanner) all(since time.Time) places {
	s.mu.Lock()
	defer s.mu.Unlock()
	var (
		mu       sync.Mutex
		workers  sync.WaitGroup
		spare    = make(chan struct{}, runtime.GOMAXPROCS(0))
		listings = make(map[string]*listing, len(s.listings))
		found    = places{}
		visit    func(dir string)
	)
	visit = func(dir string) {
		l := s.list(dir, since)
		mu.Lock()
		listings[dir] = l
		found.add(dir, l)
		mu.Unlock()
		for _, name := range l.subdirs {
			sub := filepath.Join(dir, name)
			select {
			case spare <- struct{}{}:
				workers.Go(func() { visit(sub); <-spare })
			default:
				visit(sub)
			}
		}
	}
	visit(".")
	workers.Wait()
	s.listings = listings
	return found
}

// likely scans only the top, its hidden folders and the known places, whatever the tree's size.
func (s *scanner) likely(known places, since time.Time) places {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := places{}
	top := s.list(".", since)
	found.add(".", top)
	for _, name := range top.subdirs {
		if strings.HasPrefix(name, ".") {
			found.add(name, s.list(name, since))
		}
	}
	for dir := range known {
		if found[dir] == nil {
			found.add(dir, s.list(dir, since))
		}
	}
	return found
}

func (p places) add(dir string, l *listing) {
	if l.isGitDir || len(l.autorun) > 0 {
		p[dir] = l
	}
}

func (s *scanner) list(dir string, since time.Time) *listing {
	path := filepath.Join(s.root, dir)
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return &listing{}
	}
	changed, reliable := changeTime(info)
	if known := s.listings[dir]; known != nil && known.settled && known.changed.Equal(changed) {
		return known
	}
	l := &listing{changed: changed, settled: reliable && time.Since(changed) > coarsestClock}
	entries, err := hostFiles{}.ReadDir(path)
	if errors.Is(err, fs.ErrPermission) && changed.After(since) {
		// Git can enter a directory that cannot be listed.
		s.unlock(dir)
		entries, err = hostFiles{}.ReadDir(path)
	}
	l.settled = l.settled && err == nil
	l.classify(filepath.Base(dir), entries)
	return l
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

func (l *listing) classify(dirName string, entries []fs.DirEntry) {
	var objects, refs bool
	for _, entry := range entries {
		name := entry.Name()
		// Git takes any folder with these for a repository, whatever it is called.
		objects = objects || strings.EqualFold(name, "objects")
		refs = refs || strings.EqualFold(name, "refs")
		l.isGitDir = l.isGitDir || strings.EqualFold(name, "commondir")
		switch {
		case entry.IsDir():
			l.subdirs = append(l.subdirs, name)
		case policy.IsAutorunFile(dirName, name), strings.EqualFold(name, ".git"),
			entry.Type() == fs.ModeSymlink && policy.ToolSettings(name) != nil:
			l.autorun = append(l.autorun, name)
		}
	}
	l.isGitDir = l.isGitDir || objects && refs || strings.EqualFold(dirName, ".git")
}
