package workspace

import (
	"io"
	"io/fs"
	"os"
)

// folder is an open directory. What is in it is opened by name, never through a symlink.
type folder struct{ *os.Root }

func folderOf(root *os.Root) (folder, error) {
	again, err := root.OpenRoot(".")
	return folder{again}, err
}

func (f folder) enter(name string) (folder, error) {
	info, err := f.Lstat(name)
	if err != nil {
		return folder{}, err
	}
	dir, err := openSubdir(f.Root, info)
	return folder{dir}, err
}

func (f folder) list() ([]fs.DirEntry, error) { return fs.ReadDir(f.FS(), ".") }

func (f folder) sizeOf(name string) (int64, error) {
	info, err := f.Lstat(name)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f folder) open(name string) (io.ReadSeekCloser, error) {
	info, err := f.Lstat(name)
	if err != nil {
		return nil, err
	}
	return openRegular(f.Root, info)
}
