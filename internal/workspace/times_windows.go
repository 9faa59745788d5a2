package workspace

import (
	"io/fs"
	"time"
)

// ChangeTime has only the modification time to go by, which a program can set back.
func ChangeTime(info fs.FileInfo) (_ time.Time, reliable bool) { return info.ModTime(), false }

func birthTime(_ string, info fs.FileInfo) int64 { return Inode(info) }

func bringToTop(string) {}
