package sandbox

import (
	"errors"
	"io"
	"os"
	"strings"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}

// readSmall returns the trimmed text of a file that a command may have made, or "" if it is no plain file.
func readSmall(path string) string {
	const maxBytes = 32 << 20
	file, err := os.OpenFile(path, plainRead, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxBytes))
	return strings.TrimSpace(string(text))
}
