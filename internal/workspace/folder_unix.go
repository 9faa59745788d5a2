//go:build unix

package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// folder is an open directory. What is in it is opened by name, never through a symlink. An [os.Root]
// follows those that stay inside, and so needs a look before and after, which doubles a search's time.
type folder struct{ *os.File }

func folderOf(root *os.Root) (folder, error) {
	file, err := root.Open(".")
	if err != nil {
		return folder{}, err
	}
	defer file.Close()
	return folder{file}.enter(".")
}

func (f folder) openAt(name string, flags int) (fd int, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		fd, err = unix.Openat(int(f.Fd()), name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	return fd, err
}

func (f folder) enter(name string) (folder, error) {
	fd, err := f.openAt(name, unix.O_DIRECTORY)
	if err != nil {
		return folder{}, err
	}
	return folder{os.NewFile(uintptr(fd), name)}, nil
}

func (f folder) list() ([]fs.DirEntry, error) { return f.ReadDir(0) }

func (f folder) sizeOf(name string) (int64, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(int(f.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat.Size, err
}

func (f folder) open(name string) (io.ReadSeekCloser, error) {
	// Without O_NONBLOCK, a FIFO put in the file's place would hang the open.
	fd, err := f.openAt(name, unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errors.Join(errSwapped, unix.Close(fd))
	}
	return plainFile(fd), nil
}

// plainFile is a regular file's descriptor, which an [os.File] would first offer to the poller.
type plainFile int

func (f plainFile) Read(p []byte) (n int, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		n, err = unix.Read(int(f), p)
	}
	if n == 0 && len(p) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

func (f plainFile) Seek(offset int64, whence int) (int64, error) {
	return unix.Seek(int(f), offset, whence)
}
func (f plainFile) Close() error { return unix.Close(int(f)) }
