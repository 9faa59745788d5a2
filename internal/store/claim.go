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

func (s *Store) claimPath(name string) string {
	digest := sha256.Sum256([]byte(name))
	return filepath.Join(s.home, policy.StateFolder, "claims", hex.EncodeToString(digest[:16]))
}

// Claimed reports whether a name is held. Those who ask at once do not take each other for its holder.
func (s *Store) Claimed(name string) (bool, error) {
	lock := flock.New(s.claimPath(name), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return !free && err == nil, err
}

// Claim takes sole use of a name, across processes, until release is called or the process ends.
func (s *Store) Claim(name string) (release func(), _ error) {
	path := s.claimPath(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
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
