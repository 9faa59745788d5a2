package workspace

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime returns the time of the inode's last change, which no program can set back.
func changeTime(info fs.FileInfo) (_ time.Time, reliable bool) {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()), true
}
