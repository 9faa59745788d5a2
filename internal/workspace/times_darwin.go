package workspace

import (
	"io/fs"
	"syscall"
	"time"
)

// ChangeTime returns the time of the inode's last change, which no program can set back.
func ChangeTime(info fs.FileInfo) (_ time.Time, reliable bool) {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix()), true
}

func birthTime(_ string, info fs.FileInfo) int64 {
	return info.Sys().(*syscall.Stat_t).Birthtimespec.Nano()
}

func bringToTop(string) {}
