//go:build unix

package workspace

import (
	"io/fs"
	"syscall"
)

func inode(info fs.FileInfo) int64 { return int64(info.Sys().(*syscall.Stat_t).Ino) }
