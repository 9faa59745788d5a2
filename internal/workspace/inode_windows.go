package workspace

import (
	"io/fs"
	"syscall"
)

// Inode has to make do with the time of creation.
func Inode(info fs.FileInfo) int64 {
	return info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds()
}

// linksAndOwner gives what [os.Geteuid] does here. Neither matters where the workspace is always scanned.
func linksAndOwner(fs.FileInfo) (linked bool, owner int) { return false, -1 }
