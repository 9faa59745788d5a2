package gitrepo

import "io/fs"

// putTimes cannot know what Git for Windows makes of a file's times.
func putTimes([]byte, fs.FileInfo) bool { return false }
