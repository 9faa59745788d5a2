package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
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

// Findings are what a survey found, in order.
type Findings struct {
	Nodes []Node
	// Shared are the files that may be written with no report: they have other names, or belong to another
	// user, whose processes cannot be looked at. Linked are the inodes of the first kind.
	Shared []string
	Linked map[int64]bool
}

// Survey lists all that is in a scope but the forbidden paths, following no symlink.
func (w *Workspace) Survey(scope Scope) (Findings, error) {
	root, err := os.OpenRoot(w.Paths.Workspace)
	if err != nil {
		return Findings{}, err
	}
	s := w.newSurveyor(scope)
	var top surveyed
	err = s.read(root, "", &top)
	return s.finish(top), err
}

// SurveyTrees is for trees that lie in folders which a survey enters.
func (w *Workspace) SurveyTrees(trees Trees) (Findings, error) {
	s, tops := w.newSurveyor(Whole), make([]surveyed, len(trees))
	var err error
	for i := 0; i < len(trees) && err == nil; i++ {
		err = s.readTree(w, trees[i], &tops[i])
	}
	return s.finish(tops...), err
}

// Decides returns the path whose node depends on what is at path: its folder, if it marks that as rebuildable.
func Decides(name string) string {
	if dir := path.Dir(name); path.Base(name) == rebuildableMarker(path.Base(dir)) {
		return dir
	}
	return name
}

type surveyor struct {
	root    string
	scope   Scope
	now     time.Time
	user    int
	hidden  []string
	spare   chan struct{}
	workers sync.WaitGroup
	count   atomic.Int64

	mu    sync.Mutex
	found Findings
}

func (w *Workspace) newSurveyor(scope Scope) *surveyor {
	s := &surveyor{
		root: w.Paths.Workspace, scope: scope, now: time.Now(), user: os.Geteuid(),
		spare: make(chan struct{}, runtime.GOMAXPROCS(0)), found: Findings{Linked: map[int64]bool{}},
	}
	for _, private := range w.Paths.Private() {
		s.hidden = append(s.hidden, w.Paths.Display(private))
	}
	return s
}

func (s *surveyor) finish(tops ...surveyed) Findings {
	s.workers.Wait()
	s.found.Nodes = make([]Node, 0, s.count.Load())
	for _, top := range tops {
		s.found.Nodes = top.appendTo(s.found.Nodes)
	}
	return s.found
}

func (s *surveyor) readTree(w *Workspace, tree string, into *surveyed) error {
	if slices.ContainsFunc(s.hidden, func(hidden string) bool { return Within(hidden, tree) }) {
		return nil
	}
	prefix, name := path.Split(tree)
	dir, err := w.openDir(w.Absolute(prefix), false)
	if err != nil {
		return err
	}
	defer dir.Close()
	info, err := dir.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		s.note(dir, prefix, []fs.FileInfo{info}, into)
	}
	return err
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
	if err == nil {
		s.note(dir, prefix, infos, into)
	}
	return err
}

func (s *surveyor) note(dir *os.Root, prefix string, infos []fs.FileInfo, into *surveyed) {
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
			s.noteSharing(child.Path, info)
		case info.Mode()&fs.ModeSymlink != 0:
			child.Target, _ = dir.Readlink(info.Name()) // If it has just gone, the next survey says so.
		case info.IsDir():
			s.enter(dir, info, child)
		}
	}
}

func (s *surveyor) noteSharing(path string, info fs.FileInfo) {
	linked, owner := linksAndOwner(info)
	// Root sees every process, and its commands write only what the mode lets anybody write.
	if !linked && (owner == s.user || s.user == 0 && info.Mode()&0o022 == 0) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.found.Shared = append(s.found.Shared, path); linked {
		s.found.Linked[Inode(info)] = true
	}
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

// Opener opens the regular files that a survey found, quickly if they come in its order. The caller closes it.
type Opener struct {
	Workspace *Workspace
	prefix    string
	dir       *folder
}

// Open opens a file, following no symlink.
func (o *Opener) Open(name string) (io.ReadCloser, error) {
	prefix, name := path.Split(name)
	if o.dir == nil || prefix != o.prefix {
		o.Close()
		root, err := o.Workspace.openDir(o.Workspace.Absolute(prefix), false)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		dir, err := folderOf(root)
		if err != nil {
			return nil, err
		}
		o.prefix, o.dir = prefix, &dir
	}
	return o.dir.open(name)
}

// Close lets go of the last folder.
func (o *Opener) Close() {
	if o.dir != nil {
		o.dir.Close()
	}
	o.dir = nil
}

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
