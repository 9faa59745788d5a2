//go:build unix

package workspace

import (
	"io/fs"
	"syscall"
)

// Inode tells a file from the others of its file system.
func Inode(info fs.FileInfo) int64 { return int64(info.Sys().(*syscall.Stat_t).Ino) }

func linksAndOwner(info fs.FileInfo) (linked bool, owner int) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Nlink > 1, int(stat.Uid)
}
