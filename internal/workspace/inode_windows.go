package workspace

import (
	"io/fs"
	"syscall"
)

// inode has to make do with the time of creation.
func inode(info fs.FileInfo) int64 {
	return info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds()
}
