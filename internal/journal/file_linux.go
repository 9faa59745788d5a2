package journal

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// FileOf returns [Entry.File] for an open file. The time of birth tells it from a later one with its number.
func FileOf(fd int) string {
	var stat unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}

// IsBeingWritten reports whether any process may have a file open for writing. The kernel then gives no lease.
func IsBeingWritten(fd int) bool {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return true
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // Closing does it too.
	return false
}
