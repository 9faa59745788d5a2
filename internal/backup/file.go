package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"baihu/internal/atomicfile"
	"baihu/internal/hint"
	"baihu/internal/policy"
)

// WorkspaceName returns the name that the workspace has in an archive, or "" if it is outside the home.
func WorkspaceName(paths policy.Paths) string {
	name, err := filepath.Rel(paths.BaihuHome, paths.Workspace)
	if err != nil || !filepath.IsLocal(name) {
		return ""
	}
	return filepath.ToSlash(name)
}

// Save puts an archive in a new file that only the owner can read. The file is there whole or not at all.
// workspaces are the real paths of the agent's others.
func Save(file string, paths policy.Paths, workspaces []string, write func(io.Writer) error) error {
	dir, err := filepath.Abs(filepath.Dir(file))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return err
	}
	const elsewhere = "name a file elsewhere, or - for the standard output"
	switch _, err := os.Lstat(file); {
	case slices.ContainsFunc(append(workspaces, paths.Workspace), func(workspace string) bool { return paths.Contains(workspace, dir) }):
		return hint.With(errors.New("a backup cannot go in a workspace, where the agent could read the key in it"), elsewhere)
	case paths.Contains(paths.BaihuHome, dir):
		return hint.With(fmt.Errorf("a backup cannot go in %s, where it would be lost with the original", paths.BaihuHome), elsewhere)
	case err == nil:
		return hint.With(fmt.Errorf("%s exists already", file), "name another file")
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var cause error
	err = atomicfile.Stream(root, filepath.Base(file), 0o600, func(w io.Writer) error { cause = write(w); return cause })
	if cause != nil {
		return cause
	}
	return err
}

// Open opens an archive, or with "-" the standard input.
func Open(file string) (io.ReadCloser, error) {
	if file == "-" {
		return os.Stdin, nil
	}
	return os.Open(file)
}
