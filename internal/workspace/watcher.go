package workspace

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Watcher tells which paths have changed, where the system reports that. The kernel queues its reports until
// they are asked for, so it never wakes the process. It is safe for concurrent use.
//
// It hears of every change to a folder's entries. A write to a file escapes it if it goes through a mapping or
// another name: see [Watcher.Mapped] and [Findings].
type Watcher struct {
	root string

	mu sync.Mutex
	// trusted is nil if it may not start.
	trusted func() bool
	// reports is nil while it is not watching. Having failed, it does not try again before retry.
	reports *reports
	retry   time.Time
	// changed has the mark that each path last changed before. Nothing is known of the time before oldest.
	changed     map[string]Mark
	oldest, now Mark
}

// Mark is a moment in a watcher's life. Zero is before any.
type Mark uint64

const (
	maxRemembered = 8192
	retryAfter    = 10 * time.Minute
)

// Allow lets it start whenever trusted says that the hard links which commands make are announced.
func (w *Watcher) Allow(trusted func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trusted = trusted
}

// Start begins to watch, if it can and has not. That is worth it in a large workspace.
func (w *Watcher) Start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reports == nil && w.trusted != nil && time.Now().After(w.retry) && w.trusted() {
		w.restart()
	}
}

func (w *Watcher) restart() {
	w.stop()
	if w.reports = startReports(w.root); w.reports == nil {
		w.retry = time.Now().Add(retryAfter)
	}
	w.now++
	w.changed, w.oldest = map[string]Mark{}, w.now
}

func (w *Watcher) stop() {
	if w.reports != nil {
		w.reports.close()
	}
	w.reports, w.changed = nil, nil
}

// Close ends the watching for good.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trusted = nil
	w.stop()
}

// Since returns the paths at or below which something may have changed since a mark, if that is known. Ask
// before looking at the workspace, and give the mark that is returned the next time.
func (w *Watcher) Since(mark Mark) (_ Trees, now Mark, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reports == nil {
		return nil, 0, false
	}
	if len(w.changed) > maxRemembered {
		w.changed, w.oldest = map[string]Mark{}, w.now
	}
	paths, complete := w.reports.read()
	if !complete {
		if w.restart(); w.reports == nil {
			return nil, 0, false
		}
	} else if len(paths) > 0 {
		w.now++
		for _, path := range paths {
			w.changed[path] = w.now
		}
	}
	if mark < w.oldest {
		return nil, w.now, false
	}
	paths = slices.Collect(maps.Keys(w.reports.unreadable))
	for path, at := range w.changed {
		if at > mark {
			paths = append(paths, path)
		}
	}
	return TreesOf(paths), w.now, true
}

// Mapped returns the files that a process could write through its memory, if that is known.
func (w *Watcher) Mapped() (paths []string, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reports == nil {
		return nil, false
	}
	return w.reports.mapped()
}

// Trees are paths with all that is below them, in the order of a survey. None lies in another.
type Trees []string

// TreesOf reuses paths.
func TreesOf(paths []string) Trees {
	slices.SortFunc(paths, ComparePaths)
	trees := paths[:0]
	for _, path := range paths {
		if len(trees) == 0 || !Within(trees[len(trees)-1], path) {
			trees = append(trees, path)
		}
	}
	return trees
}

// Within reports whether a path is dir or lies below it.
func Within(dir, path string) bool {
	return strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// From returns the trees that have path or come after it.
func (t Trees) From(path string) Trees {
	i, _ := slices.BinarySearchFunc(t, path, ComparePaths)
	if i > 0 && Within(t[i-1], path) {
		i--
	}
	return t[i:]
}

// Has reports whether path is in one of the trees.
func (t Trees) Has(path string) bool {
	rest := t.From(path)
	return len(rest) > 0 && Within(rest[0], path)
}

// Meets reports whether path, or anything below it, is in one of the trees.
func (t Trees) Meets(path string) bool {
	rest := t.From(path)
	return len(rest) > 0 && (Within(rest[0], path) || Within(path, rest[0]))
}
