//go:build unix

package sandbox

import (
	"time"

	"golang.org/x/sys/unix"
)

// plainRead follows no symlink and waits for no pipe.
const plainRead = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK

// unchangedSince goes by the time of the last change, which no command can set.
func unchangedSince(path string, since time.Time) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && time.Unix(stat.Ctim.Unix()).Before(since)
}
