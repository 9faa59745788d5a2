package workspace

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ChangeTime returns the time of the inode's last change, which no program can set back.
func ChangeTime(info fs.FileInfo) (_ time.Time, reliable bool) {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()), true
}

func birthTime(path string, _ fs.FileInfo) int64 {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano()
}

// bringToTop has an overlay copy a folder into its top layer now, where it gets a new time of birth.
func bringToTop(dir string) {
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC {
		_ = unix.Lchown(dir, -1, -1) // What cannot be written keeps its time.
	}
}
