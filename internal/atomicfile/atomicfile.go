// Package atomicfile replaces a file so that a reader, or a crash, sees the old or the new content
// and never a mixture.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// Write durably replaces or creates name, whose directory must exist below dir. The file gets the
// mode perm whatever the umask, and on Windows an owner-only ACL if perm admits nobody else.
// A symlink or hard link at name is replaced, not written through.
func Write(dir *os.Root, name string, data []byte, perm fs.FileMode) error {
	return Stream(dir, name, perm, writing(data))
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// Stream is [Write] for content that is too large to hold.
func Stream(dir *os.Root, name string, perm fs.FileMode, content func(io.Writer) error) error {
	parent, base := filepath.Split(name)
	if parent != "" {
		// Holding the directory keeps every step in the same one, even if it is moved meanwhile.
		sub, err := dir.OpenRoot(parent)
		if err != nil {
			return err
		}
		defer sub.Close()
		dir = sub
	}
	if err := replace(dir, base, content, perm); err != nil {
		// The temporary name means nothing to the caller.
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return &fs.PathError{Op: "write", Path: name, Err: err}
	}
	return SyncDir(dir)
}

func replace(dir *os.Root, name string, content func(io.Writer) error, perm fs.FileMode) error {
	// Not derived from name, which may already be as long as a name can be.
	temp := tempPrefix + rand.Text() + tempSuffix
	file, err := create(dir, temp, perm.Perm())
	if err != nil {
		return err
	}
	err = fill(file, func(w io.Writer) error {
		// This only gives back what the umask or writing took, so a file system without modes may refuse it.
		defer func() { _ = file.Chmod(perm) }()
		return content(w)
	})
	if err == nil {
		err = dir.Rename(temp, name)
	}
	if err != nil {
		_ = dir.Remove(temp)
	}
	return err
}

const tempPrefix, tempSuffix = ".baihu-", ".tmp"

// IsTemporary reports whether a file of this name is being written, or was when a process died.
func IsTemporary(name string) bool {
	return strings.HasPrefix(name, tempPrefix) && strings.HasSuffix(name, tempSuffix)
}

// RemoveLeftovers removes what killed writers left in dir. The caller keeps other writers out.
func RemoveLeftovers(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if IsTemporary(entry.Name()) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// fill writes a file, waits until it is on the disk, and closes it.
func fill(file *os.File, content func(io.Writer) error) error {
	defer file.Close()
	if err := content(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Close()
}

// SyncDir makes the renames in dir durable, where the system has a way to.
func SyncDir(dir *os.Root) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
