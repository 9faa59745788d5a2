package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Node is a file, directory or symlink as a survey found it.
type Node struct {
	// Path is relative to the workspace, with slashes.
	Path string
	Mode fs.FileMode
	Size int64
	// Stamp differs whenever a file's content may. It is zero if that cannot be relied on. A rebuildable
	// directory's holds its [Identity].
	Stamp Stamp
	// Target is a symlink's.
	Target string
	// Closed is set for a directory that was not entered, because it is rebuildable or unreadable.
	Closed bool
}

// Stamp tells one version of a file from another without reading it.
type Stamp struct{ Inode, Modified, Changed int64 }

// rebuildableMarker returns the file that must be in a folder of this name for it to count as one
// that a tool can make again, or "." if the name alone says so, or "".
func rebuildableMarker(name string) string {
	switch name {
	case "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".next", ".nuxt", ".turbo", ".parcel-cache":
		return "."
	case "target":
		return "CACHEDIR.TAG"
	case ".venv", "venv":
		return "pyvenv.cfg"
	}
	return ""
}

// ComparePaths orders paths as a survey does: each directory directly before what is in it.
func ComparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}

// Survey lists all that is in a scope but the forbidden paths, following no symlink.
func (w *Workspace) Survey(scope Scope) ([]Node, error) {
	root, err := os.OpenRoot(w.Paths.Workspace)
	if err != nil {
		return nil, err
	}
	s := &surveyor{root: w.Paths.Workspace, scope: scope, now: time.Now(), spare: make(chan struct{}, runtime.GOMAXPROCS(0))}
	for _, private := range w.Paths.Private() {
		s.hidden = append(s.hidden, w.Paths.Display(private))
	}
	var top surveyed
	if err := s.read(root, "", &top); err != nil {
		return nil, err
	}
	s.workers.Wait()
	return top.appendTo(make([]Node, 0, s.count.Load())), nil
}

type surveyor struct {
	root    string
	scope   Scope
	now     time.Time
	hidden  []string
	spare   chan struct{}
	workers sync.WaitGroup
	count   atomic.Int64
}

// surveyed is a node with what is in it.
type surveyed struct {
	Node
	children []surveyed
}

func (s *surveyed) appendTo(nodes []Node) []Node {
	for i := range s.children {
		nodes = s.children[i].appendTo(append(nodes, s.children[i].Node))
	}
	return nodes
}

// describeAll returns what is in a directory, in no order.
func describeAll(dir *os.Root) ([]fs.FileInfo, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdir(0)
}

// read closes dir. Its subdirectories may still be in the hands of workers when it returns.
func (s *surveyor) read(dir *os.Root, prefix string, into *surveyed) error {
	defer dir.Close()
	infos, err := s.scope.describeIn(dir, prefix)
	if err != nil {
		return err
	}
	infos = slices.DeleteFunc(infos, func(info fs.FileInfo) bool { return slices.Contains(s.hidden, prefix+info.Name()) })
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	into.children = make([]surveyed, len(infos))
	s.count.Add(int64(len(infos)))
	for i, info := range infos {
		child := &into.children[i]
		child.Path, child.Mode = prefix+info.Name(), info.Mode()
		switch {
		case info.Mode().IsRegular():
			child.Size, child.Stamp = info.Size(), s.stamp(info)
		case info.Mode()&fs.ModeSymlink != 0:
			child.Target, _ = dir.Readlink(info.Name()) // If it has just gone, the next survey says so.
		case info.IsDir():
			s.enter(dir, info, child)
		}
	}
	return nil
}

func (s *surveyor) enter(parent *os.Root, info fs.FileInfo, into *surveyed) {
	dir, err := openSubdir(parent, info)
	if into.Closed = err != nil; into.Closed {
		return
	}
	// In .git, such a name is a branch's.
	if marker := rebuildableMarker(info.Name()); marker != "" && GitDirOf(into.Path) == "" {
		_, err := dir.Lstat(marker)
		if into.Closed = err == nil; into.Closed {
			id := Identify(filepath.Join(s.root, into.Path))
			into.Stamp = Stamp{Inode: id.Inode, Changed: id.Born}
		}
	}
	if into.Closed = into.Closed || strings.Count(into.Path, "/") >= maxWalkDepth; into.Closed {
		dir.Close()
		return
	}
	read := func() { into.Closed = s.read(dir, into.Path+"/", into) != nil }
	select {
	case s.spare <- struct{}{}:
		s.workers.Go(func() { read(); <-s.spare })
	default:
		read()
	}
}

const (
	// ClockTick is longer than the tick of the kernel's clock for files.
	ClockTick = 20 * time.Millisecond
	// CoarsestClock is the longest tick among file systems' clocks.
	CoarsestClock = 2 * time.Second
)

func (s *surveyor) stamp(info fs.FileInfo) Stamp {
	changed, _ := ChangeTime(info)
	tick := ClockTick
	if changed.Nanosecond() == 0 {
		tick = CoarsestClock
	}
	if s.now.Sub(changed) < tick {
		return Stamp{} // It could change again within the same tick.
	}
	return Stamp{Inode(info), info.ModTime().UnixNano(), changed.UnixNano()}
}

// ChangedSince reports whether the file at path, or anything in the directory, has changed since then.
func (w *Workspace) ChangedSince(path string, then time.Time) bool {
	dir, info, err := w.locate(w.Absolute(path))
	if err != nil {
		return true
	}
	defer dir.Close()
	return changedSince(dir, info, then, maxWalkDepth)
}

func changedSince(parent *os.Root, info fs.FileInfo, then time.Time, depth int) bool {
	if changed, _ := ChangeTime(info); !changed.Before(then) || !info.IsDir() || depth == 0 {
		return !changed.Before(then)
	}
	dir, err := openSubdir(parent, info)
	if err != nil {
		return false
	}
	defer dir.Close()
	infos, _ := describeAll(dir)
	return slices.ContainsFunc(infos, func(info fs.FileInfo) bool { return changedSince(dir, info, then, depth-1) })
}

// Absolute returns the real path of one that is relative to the workspace.
func (w *Workspace) Absolute(path string) string {
	return filepath.Join(w.Paths.Workspace, filepath.FromSlash(path))
}

// OpenNode opens a regular file that a survey found.
func (w *Workspace) OpenNode(path string) (*os.File, error) { return w.OpenFile(w.Absolute(path)) }

// IsCache reports whether a node is a folder that only ever holds what a tool has worked out.
func IsCache(node Node) bool {
	name := filepath.Base(node.Path)
	return node.Mode.IsDir() && rebuildableMarker(name) == "." && name != "node_modules"
}

// IsMoved reports whether what is now at path is the very file or rebuildable folder that a survey found.
func (w *Workspace) IsMoved(node Node, path string) bool {
	info, err := os.Lstat(w.Absolute(path))
	if err != nil || info.Mode().Type() != node.Mode.Type() || Inode(info) != node.Stamp.Inode {
		return false
	}
	if info.IsDir() {
		return node.Stamp.Changed != 0 && birthTime(w.Absolute(path), info) == node.Stamp.Changed
	}
	return info.Size() == node.Size && info.ModTime().UnixNano() == node.Stamp.Modified
}
