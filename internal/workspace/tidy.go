package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"baihu/internal/policy"
)

// placeFile, in a workspace's state, holds the path that the workspace was last changed under.
const placeFile = "place"

func statesDir(baihuHome string) string {
	return filepath.Join(baihuHome, policy.StateFolder, "workspaces")
}

// DropOutputs removes what was saved before a time, in every workspace.
func DropOutputs(baihuHome string, before time.Time) error {
	return removeOutputs(baihuHome, func(path string) bool {
		info, err := os.Lstat(path)
		return err == nil && info.ModTime().Before(before)
	})
}

// DropGone removes the state of workspaces that are no longer where they were, unless it has been used since a time.
func DropGone(baihuHome string, since time.Time) (err error) {
	states, _ := os.ReadDir(statesDir(baihuHome)) // There may be none.
	for _, state := range states {
		dir := filepath.Join(statesDir(baihuHome), state.Name())
		place, unknown := os.ReadFile(filepath.Join(dir, placeFile))
		if unknown == nil && isGone(string(place), state.Name()) && !usedSince(dir, since) {
			err = errors.Join(err, removeTree(dir))
		}
	}
	return err
}

func isGone(path, stateName string) bool {
	if _, err := os.Lstat(path); err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return stateName != Name(path) && stateName != Name(Identify(path))
}

func usedSince(dir string, since time.Time) bool {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.ModTime().After(since) {
			return true
		}
	}
	return err != nil
}

// removeTree also removes folders that a command has made read-only, as Go does with its modules.
func removeTree(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // Removing says if it failed.
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// DiskUse is how many bytes baihu's state takes.
type DiskUse struct {
	Database int64 `json:"database"`
	Undo     int64 `json:"undo"`
	// Commands is their home folders, with the caches of package managers.
	Commands int64 `json:"commands"`
	// Other is held files, saved output and skills.
	Other int64 `json:"other"`
}

// MeasureState leaves out what cannot be read.
func MeasureState(baihuHome string) (use DiskUse) {
	_ = fs.WalkDir(os.DirFS(filepath.Join(baihuHome, policy.StateFolder)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // The rest is still counted.
		}
		into := &use.Other
		switch parts := strings.SplitN(path, "/", 4); {
		case strings.HasPrefix(path, "baihu.db"):
			into = &use.Database
		case len(parts) == 3 && strings.HasPrefix(parts[2], "checkpoints.db"):
			into = &use.Undo
		case len(parts) == 4 && (parts[2] == "home" || parts[2] == "tmp"):
			into = &use.Commands
		}
		if info, err := entry.Info(); err == nil {
			*into += info.Size()
		}
		return nil
	})
	return use
}
