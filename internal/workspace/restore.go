package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"baihu/internal/atomicfile"
)

// inParent runs change in the directory that holds a surveyed path, even if that is read-only.
func (w *Workspace) inParent(path string, change func(dir *os.Root, name string) error) error {
	resolved := w.absolute(path)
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
func (w *Workspace) RemoveNode(path string) error { return w.inParent(path, (*os.Root).Remove) }

// RestoreNode creates a directory or a symlink, or atomically creates or replaces a file with content.
// A directory gets its mode later, from [Workspace.SetMode], once it has been filled.
func (w *Workspace) RestoreNode(node Node, content func(io.Writer) error) error {
	return w.inParent(node.Path, func(dir *os.Root, name string) error {
		switch {
		case node.Mode.IsDir():
			return dir.Mkdir(name, 0o700)
		case node.Mode&fs.ModeSymlink != 0:
			return dir.Symlink(node.Target, name)
		}
		return atomicfile.Stream(dir, name, node.Mode, content)
	})
}

// SetMode changes the mode of a file or directory.
func (w *Workspace) SetMode(path string, mode fs.FileMode) error {
	return w.inParent(path, func(dir *os.Root, name string) error {
		if info, err := dir.Lstat(name); err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return errors.Join(err, errSwapped)
		}
		return dir.Chmod(name, mode)
	})
}
