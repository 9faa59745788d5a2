package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"baihu/internal/policy"
)

// ErrClaimed says that another turn or process holds the claim.
var ErrClaimed = errors.New("it is in use by another baihu")

// claims locks one byte of one file for each name. A file for each would cost a turn more than its
// transactions do.
type claims struct {
	mu   sync.Mutex
	file *os.File
	// held are this process's, which the kernel would grant to it again.
	held map[int64]bool
}

// openClaims has one entry for each path, since closing a file drops every lock that the process has on it.
var openClaims sync.Map

func (c *claims) closeIfUnused() {
	if len(c.held) == 0 {
		c.file.Close()
		c.file = nil
	}
}

// withClaim runs use with the byte that stands for name.
func (s *Store) withClaim(name string, use func(c *claims, offset int64) error) (err error) {
	path := filepath.Join(s.home, policy.StateFolder, "claims.lock")
	shared, _ := openClaims.LoadOrStore(path, &claims{})
	c := shared.(*claims)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil {
		if c.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return err
		}
		c.held = map[int64]bool{}
	}
	defer c.closeIfUnused()
	digest := sha256.Sum256([]byte(name))
	return use(c, int64(binary.BigEndian.Uint64(digest[:])>>2))
}

// Claimed reports whether a name is held. Those who ask at once do not take each other for its holder.
func (s *Store) Claimed(name string) (held bool, err error) {
	err = s.withClaim(name, func(c *claims, offset int64) error {
		if held = c.held[offset]; !held {
			held, err = isByteLocked(c.file, offset)
		}
		return err
	})
	return held, err
}

// Claim takes sole use of a name, across processes, until release is called or the process ends.
func (s *Store) Claim(name string) (release func(), err error) {
	err = s.withClaim(name, func(c *claims, offset int64) error {
		if c.held[offset] {
			return ErrClaimed
		}
		if err := lockByte(c.file, offset); err != nil {
			return err
		}
		c.held[offset] = true
		release = sync.OnceFunc(func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			unlockByte(c.file, offset)
			delete(c.held, offset)
			c.closeIfUnused()
		})
		return nil
	})
	return release, err
}
