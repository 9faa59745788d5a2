package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"baihu/internal/policy"
)

// Identity stays with a file or folder when it is moved, and differs for a new one in its place.
type Identity struct {
	Inode int64 `json:"inode"`
	// Born is in nanoseconds, or 0 where the file system does not say. An inode alone may be used again.
	Born int64 `json:"born"`
}

// Identify returns the zero identity for a path that does not exist. It does not follow a symlink.
func Identify(resolved string) Identity {
	info, err := os.Lstat(resolved)
	if err != nil {
		return Identity{}
	}
	return Identity{Inode(info), birthTime(resolved, info)}
}

// IdentifyForGood is [Identify] for a folder whose identity is to be stored.
func IdentifyForGood(dir string) Identity {
	bringToTop(dir)
	return Identify(dir)
}

// Name makes a file name that stands for a path or an identity.
func Name(of any) string {
	sum := sha256.Sum256(fmt.Append(nil, of))
	return hex.EncodeToString(sum[:8])
}

// findState ties the state to the folder, so that it follows a move and a new folder of the same name
// starts afresh. Where folders cannot be told apart, the path has to do.
func (w *Workspace) findState() string {
	all := filepath.Join(w.Paths.BaihuHome, policy.StateFolder, "workspaces")
	byPath, byIdentity := filepath.Join(all, Name(w.Paths.Workspace)), filepath.Join(all, Name(w.identity))
	if w.identity.Born == 0 {
		return byPath
	}
	// State that was stored by path moves over. It stays in use if it cannot, as on a read-only disk.
	if !IsDir(byIdentity) && os.Rename(byPath, byIdentity) != nil && IsDir(byPath) {
		return byPath
	}
	return byIdentity
}

// ErrReplaced says that the workspace has to be opened again.
var ErrReplaced = errors.New("the workspace folder has been moved or replaced since it was opened")

// Replaced reports whether the path now leads to another folder than was opened, or to none.
func (w *Workspace) Replaced() bool {
	return w.identity.Born != 0 && Identify(w.Paths.Workspace) != w.identity
}
