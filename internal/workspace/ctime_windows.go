package workspace

import (
	"io/fs"
	"time"
)

// changeTime has only the modification time to go by, which a program can set back.
func changeTime(info fs.FileInfo) (_ time.Time, reliable bool) { return info.ModTime(), false }
