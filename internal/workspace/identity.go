package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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
	all := statesDir(w.Paths.BaihuHome)
	earlier, byIdentity := filepath.Join(all, Name(w.Paths.Workspace)), filepath.Join(all, Name(w.identity))
	if w.identity.Born == 0 {
		return earlier
	} else if IsDir(byIdentity) {
		return byIdentity
	}
	// If baihu's state has been copied to this disk, so has the workspace, and both have new identities.
	signpost, _ := os.ReadFile(w.signpostPath())
	if name, _, _ := strings.Cut(string(signpost), " "); filepath.IsLocal(name) && string(signpost) != signpostTo(filepath.Join(all, name)) {
		earlier = filepath.Join(all, name)
	}
	if os.Rename(earlier, byIdentity) != nil && IsDir(earlier) {
		return earlier // The disk may be read-only.
	}
	return byIdentity
}

// signpostPath is a file that says which state the workspace's path last had.
func (w *Workspace) signpostPath() string {
	return filepath.Join(w.Paths.BaihuHome, policy.StateFolder, "paths", Name(w.Paths.Workspace))
}

func signpostTo(stateDir string) string {
	return fmt.Sprint(filepath.Base(stateDir), " ", Identify(stateDir))
}

// makeState makes the state's folder, and the signpost to it.
func (w *Workspace) makeState() error {
	if err := os.MkdirAll(w.StateDir, 0o700); err != nil {
		return err
	}
	w.signposting.Do(func() {
		if place, _ := os.ReadFile(filepath.Join(w.StateDir, placeFile)); string(place) != w.Paths.Workspace {
			_ = os.WriteFile(filepath.Join(w.StateDir, placeFile), []byte(w.Paths.Workspace), 0o600) // Without it, the state is kept for good.
		}
		if old, _ := os.ReadFile(w.signpostPath()); string(old) != signpostTo(w.StateDir) && os.MkdirAll(filepath.Dir(w.signpostPath()), 0o700) == nil {
			_ = os.WriteFile(w.signpostPath(), []byte(signpostTo(w.StateDir)), 0o600) // The next process tries again.
		}
	})
	return nil
}

// ErrReplaced says that the workspace has to be opened again.
var ErrReplaced = errors.New("the workspace folder has been moved or replaced since it was opened")

// Replaced reports whether the path now leads to another folder than was opened, or to none.
func (w *Workspace) Replaced() bool {
	return w.identity.Born != 0 && Identify(w.Paths.Workspace) != w.identity
}
