package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"baihu/internal/policy"
)

// ErrClaimed says that another turn or process holds the claim.
var ErrClaimed = errors.New("it is in use by another baihu")

// Claim takes sole use of a name, across processes, until release is called or the process ends.
func (s *Store) Claim(name string) (release func(), _ error) {
	dir := filepath.Join(s.home, policy.StateFolder, "claims")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(name))
	path := filepath.Join(dir, hex.EncodeToString(digest[:16]))
	for {
		lock := flock.New(path)
		if locked, err := lock.TryLock(); err != nil {
			return nil, err
		} else if !locked {
			return nil, ErrClaimed
		}
		// The last holder removes the file, so the one that was locked may have no name any more.
		held, err := lock.Stat()
		if named, _ := os.Stat(path); err == nil && os.SameFile(held, named) {
			return func() { _ = os.Remove(path); lock.Close() }, nil
		}
		if lock.Close(); err != nil {
			return nil, err
		}
	}
}
