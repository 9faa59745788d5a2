package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

var errSwapped = errors.New("it was replaced while being opened")

// ErrIsDir is the cause when a file was wanted and a directory was named.
var ErrIsDir = errors.New("it is a directory")

// openDir opens the directory resolved one component at a time. os.Root keeps each step inside the one
// before; refusing symlinks as well keeps a swap from reaching a blocked path inside the workspace.
func (w *Workspace) openDir(resolved string, create bool) (*os.Root, error) {
	start, rest := SplitRoot(resolved, "")
	if w.Paths.Contains(w.Paths.Workspace, resolved) {
		start, rest = w.Paths.Workspace, w.Paths.Display(resolved)
	}
	dir, err := os.OpenRoot(start)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(rest, "/") {
		if name == "" || name == "." {
			continue
		}
		info, err := dir.Lstat(name)
		if create && errors.Is(err, fs.ErrNotExist) {
			if err = dir.Mkdir(name, 0o755); err == nil || errors.Is(err, fs.ErrExist) {
				info, err = dir.Lstat(name)
			}
		}
		parent := dir
		if err == nil {
			dir, err = openSubdir(parent, info)
		}
		parent.Close()
		if err != nil {
			return nil, err
		}
	}
	return dir, nil
}

// openSubdir opens the very directory that info describes.
func openSubdir(parent *os.Root, info fs.FileInfo) (*os.Root, error) {
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory", info.Name())
	}
	dir, err := parent.OpenRoot(info.Name() + "/.")
	if err != nil {
		return nil, err
	}
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(info, opened) {
		dir.Close()
		return nil, errSwapped
	}
	return dir, nil
}

// openRegular opens the very file that info describes.
func openRegular(dir *os.Root, info fs.FileInfo) (*os.File, error) {
	if err := checkRegular(info.Mode()); err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, a FIFO put in the file's place would hang the open.
	file, err := dir.OpenFile(info.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) || !opened.Mode().IsRegular() {
		file.Close()
		return nil, errSwapped
	}
	return file, nil
}

func checkRegular(mode fs.FileMode) error {
	switch {
	case mode.IsDir():
		return ErrIsDir
	case !mode.IsRegular():
		return errors.New("it is not a regular file (F4)")
	}
	return nil
}

// OpenFile opens a regular file for reading.
func (w *Workspace) OpenFile(resolved string) (*os.File, error) {
	file, err := w.openFile(resolved)
	return file, w.describe(resolved, err)
}

func (w *Workspace) openFile(resolved string) (*os.File, error) {
	dir, info, err := w.locate(resolved)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return openRegular(dir, info)
}

// locate opens the directory that holds resolved, and describes resolved without following it.
func (w *Workspace) locate(resolved string) (*os.Root, fs.FileInfo, error) {
	if resolved == w.Paths.Workspace {
		return nil, nil, ErrIsDir
	}
	dir, err := w.openDir(filepath.Dir(resolved), false)
	if err != nil {
		return nil, nil, err
	}
	info, err := dir.Lstat(filepath.Base(resolved))
	if err != nil {
		dir.Close()
		return nil, nil, err
	}
	return dir, info, nil
}

// describe names the file as the model did, in place of the system call and the last component.
func (w *Workspace) describe(resolved string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", w.Paths.Display(resolved), err)
}
