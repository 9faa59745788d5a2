//go:build !linux

package journal

// FileOf returns "", since only Linux's journals name files.
func FileOf(int) string { return "" }

// IsBeingWritten cannot be known here.
func IsBeingWritten(int) bool { return true }
