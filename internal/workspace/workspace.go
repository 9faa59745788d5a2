// Package workspace is the only code that opens a path the model named. Its methods take real
// paths, the symlink-free ones that the policy has allowed, and fail if a symlink has appeared since.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"baihu/internal/hint"
	"baihu/internal/policy"
)

// Workspace is the folder that the agent works in.
type Workspace struct {
	Paths policy.Paths
	// StateDir holds what baihu keeps about this workspace, outside it.
	StateDir string
	Watcher  *Watcher

	identity    Identity
	signposting sync.Once
	writing     sync.Mutex
}

// Open checks the layout and creates the workspace if it is missing.
func Open(layout policy.Layout) (*Workspace, error) {
	layout.FoldCase = runtime.GOOS == "darwin" || runtime.GOOS == "windows"
	paths, err := policy.NewPaths(layout, HostFiles{})
	if err != nil {
		return nil, hint.With(err, "choose a project's own folder with --workspace DIR or workspace_dir")
	}
	if err := errors.Join(os.MkdirAll(paths.BaihuHome, 0o700), os.MkdirAll(paths.Workspace, 0o700)); err != nil {
		return nil, fmt.Errorf("cannot create the workspace: %w", err)
	}
	w := &Workspace{Paths: paths, Watcher: &Watcher{root: paths.Workspace}, identity: IdentifyForGood(paths.Workspace)}
	w.StateDir = w.findState()
	return w, nil
}

// IsDir reports whether resolved is a directory.
func IsDir(resolved string) bool {
	info, err := os.Lstat(resolved)
	return err == nil && info.IsDir()
}

// HostFiles tells the policy about the machine's file system.
type HostFiles struct{}

// Exists implements [policy.Files].
func (HostFiles) Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ReadDir implements [policy.Files].
func (HostFiles) ReadDir(path string) ([]fs.DirEntry, error) {
	// The final dot keeps a FIFO from being opened, which would block.
	return os.ReadDir(path + string(filepath.Separator) + ".")
}

// Limits as in Linux: links followed in one path, and a path's length.
const (
	maxSymlinks  = 40
	MaxPathBytes = 4096
)

// Resolve differs from filepath.EvalSymlinks in that it also follows links to files that are yet to
// be made.
func (HostFiles) Resolve(path string) string {
	resolved, rest := SplitRoot(path, "")
	var parts []string // Kept apart from real below the length at which nothing can be looked up.
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		switch {
		case part == "" || part == ".":
		case part == ".." && len(parts) > 0:
			parts = parts[:len(parts)-1]
		case part != ".." && len(resolved) > MaxPathBytes:
			parts = append(parts, part)
		default:
			next := filepath.Join(resolved, part)
			target, err := os.Readlink(next)
			if err != nil {
				resolved = next
				continue
			}
			if links++; links > maxSymlinks {
				return ""
			}
			resolved, target = SplitRoot(target, resolved)
			rest = target + "/" + rest
		}
	}
	return filepath.Join(resolved, filepath.Join(parts...))
}

// SplitRoot returns the directory that path starts from, and the rest of it with slashes.
func SplitRoot(path, dir string) (start, rest string) {
	volume := filepath.VolumeName(path)
	rest = filepath.ToSlash(path[len(volume):])
	if volume == "" && !strings.HasPrefix(rest, "/") {
		return dir, rest
	}
	return volume + string(filepath.Separator), rest
}
