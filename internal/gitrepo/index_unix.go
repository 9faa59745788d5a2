//go:build unix

package gitrepo

import (
	"encoding/binary"
	"io/fs"
	"syscall"

	"baihu/internal/workspace"
)

// putTimes fills in an entry as git does after it has found a file unchanged.
func putTimes(fields []byte, info fs.FileInfo) bool {
	stat, modified := info.Sys().(*syscall.Stat_t), info.ModTime()
	changed, _ := workspace.ChangeTime(info)
	for i, value := range []uint32{
		uint32(changed.Unix()), uint32(changed.Nanosecond()), uint32(modified.Unix()), uint32(modified.Nanosecond()),
		uint32(stat.Dev), uint32(stat.Ino), gitMode(info.Mode()), stat.Uid, stat.Gid, uint32(info.Size()),
	} {
		binary.BigEndian.PutUint32(fields[4*i:], value)
	}
	return info.Size() > 0 // To git, no size means that the times are in doubt.
}
