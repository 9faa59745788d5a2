// Package workspace is the only code that opens a path the model named. Its methods take real
// paths, the symlink-free ones that the policy has allowed, and fail if a symlink has appeared since.
package workspace

import (
	"crypto/sha256"
	"encoding/hex"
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

	writing sync.Mutex
	scanner scanner
}

// Open checks the layout and creates the workspace if it is missing.
func Open(layout policy.Layout) (*Workspace, error) {
	layout.FoldCase = runtime.GOOS == "darwin" || runtime.GOOS == "windows"
	paths, err := policy.NewPaths(layout, hostFiles{})
	if err != nil {
		return nil, hint.With(err, "choose a project's own folder with --workspace DIR or workspace_dir")
	}
	if err := errors.Join(os.MkdirAll(paths.BaihuHome, 0o700), os.MkdirAll(paths.Workspace, 0o700)); err != nil {
		return nil, fmt.Errorf("cannot create the workspace: %w", err)
	}
	id := sha256.Sum256([]byte(paths.Workspace))
	state := filepath.Join(paths.BaihuHome, policy.StateFolder, "workspaces", hex.EncodeToString(id[:8]))
	return &Workspace{Paths: paths, StateDir: state, scanner: scanner{root: paths.Workspace, saved: filepath.Join(state, "folders.cache")}}, nil
}

// IsDir reports whether resolved is a directory.
func IsDir(resolved string) bool {
	info, err := os.Lstat(resolved)
	return err == nil && info.IsDir()
}

// hostFiles tells the policy about the machine's file system.
type hostFiles struct{}

func (hostFiles) Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (hostFiles) ReadDir(path string) ([]fs.DirEntry, error) {
	// The final dot keeps a FIFO from being opened, which would block.
	return os.ReadDir(path + string(filepath.Separator) + ".")
}

// Limits as in Linux: links followed in one path, and a path's length.
const (
	maxSymlinks  = 40
	maxPathBytes = 4096
)

// Resolve differs from filepath.EvalSymlinks in that it also follows links to files that are yet to
// be made.
func (hostFiles) Resolve(path string) string {
	resolved, rest := splitRoot(path, "")
	var parts []string // Kept apart from real below the length at which nothing can be looked up.
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		switch {
		case part == "" || part == ".":
		case part == ".." && len(parts) > 0:
			parts = parts[:len(parts)-1]
		case part != ".." && len(resolved) > maxPathBytes:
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
			resolved, target = splitRoot(target, resolved)
			rest = target + "/" + rest
		}
	}
	return filepath.Join(resolved, filepath.Join(parts...))
}

// splitRoot returns the directory that path starts from, and the rest of it with slashes.
func splitRoot(path, dir string) (start, rest string) {
	volume := filepath.VolumeName(path)
	rest = filepath.ToSlash(path[len(volume):])
	if volume == "" && !strings.HasPrefix(rest, "/") {
		return dir, rest
	}
	return volume + string(filepath.Separator), rest
}
