package audit

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"baihu/internal/atomicfile"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// AnchorPath returns the file that holds the chain's key and its newest link.
func AnchorPath(home string) string { return filepath.Join(home, policy.StateFolder, "audit.key") }

// The file is the key, the newest record's ID in big-endian order, and that record's MAC.
const (
	keyBytes    = 32
	anchorBytes = keyBytes + 8 + sha256.Size
)

// anchor moves only after a record is on the disk, so it can lag after a power cut but never lead. It
// is within one sector, and so is rewritten in place.
type anchor struct{ path string }

func (a anchor) locked(use func(*os.File) error) error {
	lock := flock.New(a.path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	file, err := os.OpenFile(a.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

func (a anchor) decode(file *os.File) (key []byte, newest store.Link, _ error) {
	data := make([]byte, anchorBytes)
	if _, err := file.ReadAt(data, 0); err != nil {
		return nil, newest, fmt.Errorf("%s is damaged: %w", a.path, err)
	}
	if newest.ID = int64(binary.BigEndian.Uint64(data[keyBytes:])); newest.ID != 0 {
		newest.MAC = data[keyBytes+8:]
	}
	return data[:keyBytes], newest, nil
}

// read gives a nil key if there is no file. Only the holder of the database's write lock may create one.
func (a anchor) read(create bool) (key []byte, newest store.Link, err error) {
	err = a.locked(func(file *os.File) (err error) {
		key, newest, err = a.decode(file)
		return err
	})
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return key, newest, err
	case !create:
		return nil, newest, nil
	}
	data := make([]byte, anchorBytes)
	rand.Read(data[:keyBytes])
	if err := os.MkdirAll(filepath.Dir(a.path), 0o700); err != nil {
		return nil, newest, err
	}
	dir, err := os.OpenRoot(filepath.Dir(a.path))
	if err != nil {
		return nil, newest, err
	}
	defer dir.Close()
	return data[:keyBytes], newest, atomicfile.Write(dir, filepath.Base(a.path), data, 0o600)
}

func (a anchor) advance(link store.Link) error {
	return a.locked(func(file *os.File) error {
		_, newest, err := a.decode(file)
		if err == nil && link.ID > newest.ID {
			_, err = file.WriteAt(append(binary.BigEndian.AppendUint64(nil, uint64(link.ID)), link.MAC...), keyBytes)
		}
		return err
	})
}
