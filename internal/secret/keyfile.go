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
	tempKeyName = ".secret_key.tmp"
	lockName    = ".config.lock"

	lockPatience = 30 * time.Second
	lockRetry    = 5 * time.Millisecond
)

// KeyPath returns the path of the key file of a home directory.
func KeyPath(home string) string { return filepath.Join(home, keyName) }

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
	lock := flock.New(filepath.Join(home, lockName), flock.SetPermissions(0o600))
	_, err := lock.TryLockContext(ctx, lockRetry)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another baihu process has held %s for %v", lock.Path(), lockPatience)
	}
	if err != nil {
		return nil, err
	}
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
func (k *Keeper) FinishRotation() error { return k.rename(nextKeyName, keyName) }

// create does without atomicfile.Write, which cannot give a file an ACL from its first moment.
func (k *Keeper) create(name string) (*Key, error) {
	temp := filepath.Join(k.home, tempKeyName)
	// A crash may have left one.
	_ = os.Remove(temp)
	file, err := createPrivate(temp)
	if err != nil {
		return nil, err
	}
	defer os.Remove(temp)
	key := newKey()
	if err := atomicfile.Fill(file, hex.AppendEncode(nil, key.bytes())); err != nil {
		return nil, err
	}
	return key, k.rename(tempKeyName, name)
}

func (k *Keeper) rename(from, to string) error {
	dir, err := os.OpenRoot(k.home)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Rename(from, to); err != nil {
		return err
	}
	return atomicfile.SyncDir(dir)
}
