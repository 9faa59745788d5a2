package secret

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/chacha20poly1305"

	"baihu/internal/atomicfile"
)

const (
	keyName     = ".secret_key"
	nextKeyName = ".secret_key.next"

	lockPatience = 30 * time.Second
	lockRetry    = 5 * time.Millisecond
)

// LockName is the file in a home directory by which the [Keeper] is held. It is empty.
const LockName = ".config.lock"

// KeyPath returns the path of the key file of a home directory.
func KeyPath(home string) string { return filepath.Join(home, keyName) }

// KeyFiles names the files of a home directory that can hold a key.
func KeyFiles() []string { return []string{keyName, nextKeyName} }

// ReadKey reads the key of a home directory. If there is none, the error is fs.ErrNotExist.
func ReadKey(home string) (*Key, error) { return readKeyFile(KeyPath(home)) }

func readKeyFile(path string) (*Key, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	digits := strings.TrimSpace(string(content))
	// The Rust program wraps its key with the Data Protection API on Windows.
	if wrapped, ok := strings.CutPrefix(digits, "dpapi:"); ok {
		if digits, err = unwrapDPAPI(wrapped); err != nil {
			return nil, fmt.Errorf("%s is protected by a Windows account: %w", path, err)
		}
	}
	material, err := hex.DecodeString(digits)
	if err != nil || len(material) != chacha20poly1305.KeySize {
		return nil, fmt.Errorf("%s is damaged: it should hold 64 hexadecimal digits", path)
	}
	return &Key{New(string(material))}, nil
}

// Keeper is the right to change a home directory's key and the values encrypted with it.
// One process at a time has it.
type Keeper struct {
	home string
	lock *flock.Flock
}

// Lock waits for the Keeper of a home directory, which it creates if need be.
func Lock(home string) (*Keeper, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(filepath.Join(home, LockName), flock.SetPermissions(0o600))
	_, err := lock.TryLockContext(ctx, lockRetry)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another baihu process has held %s for %v", lock.Path(), lockPatience)
	}
	if err != nil {
		return nil, err
	}
	// Only the Keeper writes here, so these are from a crash. One may hold a key or an old credential.
	atomicfile.RemoveLeftovers(home)
	return &Keeper{home, lock}, nil
}

// Unlock lets the next process in.
func (k *Keeper) Unlock() { _ = k.lock.Unlock() }

// EnsureKey returns the key, and creates it if there is none. The caller must know that no stored
// value depends on a key that has gone missing.
func (k *Keeper) EnsureKey() (*Key, error) {
	key, err := ReadKey(k.home)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if target, linkErr := os.Readlink(KeyPath(k.home)); linkErr == nil {
		return nil, fmt.Errorf("%s is a link to %s, which is missing", KeyPath(k.home), target)
	}
	return k.create(keyName)
}

// BeginRotation stores a new key beside the current one. The caller then encrypts every value with
// it, stores them, and calls FinishRotation. Both keys are on the disk until then, so that a crash
// loses nothing.
func (k *Keeper) BeginRotation() (*Key, error) {
	if next, err := k.PendingKey(); next != nil || err != nil {
		return next, err
	}
	if target, err := os.Readlink(KeyPath(k.home)); err == nil {
		return nil, fmt.Errorf("%s is a link to %s, which baihu does not replace", KeyPath(k.home), target)
	}
	return k.create(nextKeyName)
}

// PendingKey returns the key of a rotation that has begun and not finished, or nil.
func (k *Keeper) PendingKey() (*Key, error) {
	key, err := readKeyFile(filepath.Join(k.home, nextKeyName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return key, err
}

// FinishRotation makes the pending key the only one.
func (k *Keeper) FinishRotation() error {
	return k.inHome(func(dir *os.Root) error {
		if err := dir.Rename(nextKeyName, keyName); err != nil {
			return err
		}
		return atomicfile.SyncDir(dir)
	})
}

func (k *Keeper) create(name string) (*Key, error) {
	key := newKey()
	return key, k.inHome(func(dir *os.Root) error {
		return atomicfile.Write(dir, name, hex.AppendEncode(nil, key.bytes()), 0o600)
	})
}

func (k *Keeper) inHome(change func(*os.Root) error) error {
	dir, err := os.OpenRoot(k.home)
	if err != nil {
		return err
	}
	defer dir.Close()
	return change(dir)
}
