package store

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func at(offset int64) *windows.Overlapped {
	return &windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)}
}

func lock(file *os.File, offset int64, flags uint32) error {
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, at(offset))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrClaimed
	}
	return err
}

func lockByte(file *os.File, offset int64) error {
	return lock(file, offset, windows.LOCKFILE_EXCLUSIVE_LOCK)
}

func unlockByte(file *os.File, offset int64) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, at(offset))
}

func isByteLocked(file *os.File, offset int64) (bool, error) {
	err := lock(file, offset, 0)
	if errors.Is(err, ErrClaimed) {
		return true, nil
	}
	if err == nil {
		unlockByte(file, offset)
	}
	return false, err
}
