package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"baihu/internal/atomicfile"
)

// InParent runs change in the directory that holds a surveyed path, even if that is read-only.
func (w *Workspace) InParent(path string, change func(dir *os.Root, name string) error) error {
	resolved := w.Absolute(path)
	dir, err := w.openDir(filepath.Dir(resolved), true)
	if err != nil {
		return w.describe(resolved, err)
	}
	defer dir.Close()
	if info, err := dir.Stat("."); err == nil && info.Mode()&0o200 == 0 && dir.Chmod(".", info.Mode()|0o200) == nil {
		defer func() { _ = dir.Chmod(".", info.Mode()) }()
	}
	return w.describe(resolved, change(dir, filepath.Base(resolved)))
}

// RemoveNode removes a file, a symlink or an empty directory.
func (w *Workspace) RemoveNode(path string) error { return w.InParent(path, (*os.Root).Remove) }

// RestoreNode creates a directory or a symlink, or atomically creates or replaces a file with content.
// A directory gets its mode later, from [Workspace.SetMode], once it has been filled.
func (w *Workspace) RestoreNode(node Node, content func(io.Writer) error) error {
	return w.InParent(node.Path, func(dir *os.Root, name string) error {
		switch {
		case node.Mode.IsDir():
			if info, err := dir.Lstat(name); err == nil && info.IsDir() {
				return nil
			}
			return dir.Mkdir(name, 0o700)
		case node.Mode&fs.ModeSymlink != 0:
			return dir.Symlink(node.Target, name)
		}
		return atomicfile.Stream(dir, name, node.Mode, content)
	})
}

// SetMode changes the mode of a file or directory.
func (w *Workspace) SetMode(path string, mode fs.FileMode) error {
	return w.InParent(path, func(dir *os.Root, name string) error {
		if info, err := dir.Lstat(name); err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return errors.Join(err, errSwapped)
		}
		return dir.Chmod(name, mode)
	})
}

// MoveNode renames a file or directory, and makes the folders above its new place.
func (w *Workspace) MoveNode(from, to string) error {
	return w.InParent(to, func(dir *os.Root, name string) error {
		if _, err := dir.Lstat(name); err == nil {
			return fs.ErrExist
		}
		root, err := os.OpenRoot(w.Paths.Workspace)
		if err != nil {
			return err
		}
		defer root.Close()
		return root.Rename(filepath.FromSlash(from), filepath.FromSlash(to))
	})
}
