//go:build !windows

package atomicfile

import (
	"io/fs"
	"os"
)

func create(dir *os.Root, name string, perm fs.FileMode) (*os.File, error) {
	return dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
}

// Restrict does nothing here, where a file's mode does the job.
func Restrict(string) error { return nil }
