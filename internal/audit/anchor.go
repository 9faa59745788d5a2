package audit

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"baihu/internal/atomicfile"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// AnchorPath returns the file that holds the chain's key and its newest link.
func AnchorPath(home string) string { return filepath.Join(home, policy.StateFolder, "audit.key") }

// The file is the key, the newest record's ID in big-endian order, that record's MAC, and a CRC-32
// of those. Records sealed with a damaged key would spoil the chain for good.
const (
	keyBytes    = 32
	anchorBytes = keyBytes + 8 + sha256.Size + crc32.Size
)

// anchor moves only after a record is on the disk, so it can lag after a power cut but never lead. It
// is within one sector, and so is rewritten in place.
type anchor struct{ path string }

func (a anchor) locked(use func(*os.File) error) error {
	// Without O_NONBLOCK, Go would set it on each file and take it off again, twice for every record.
	lock := flock.New(a.path+".lock", flock.SetFlag(os.O_CREATE|os.O_RDONLY|syscall.O_NONBLOCK))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	file, err := os.OpenFile(a.path, os.O_RDWR|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

func (a anchor) decode(file *os.File) (key []byte, newest store.Link, _ error) {
	data := make([]byte, anchorBytes+1)
	n, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, newest, err
	}
	if newest.ID = int64(binary.BigEndian.Uint64(data[keyBytes:])); newest.ID != 0 {
		newest.MAC = data[keyBytes+8:][:sha256.Size]
	}
	if !bytes.Equal(data[:n], encode(data[:keyBytes], newest)) {
		return nil, store.Link{}, hint.With(fmt.Errorf("%s is damaged", a.path),
			"restore it from a backup, or move it away to go on with a new key, which cannot verify the records so far")
	}
	return data[:keyBytes], newest, nil
}

func encode(key []byte, newest store.Link) []byte {
	data := make([]byte, anchorBytes-crc32.Size, anchorBytes)
	copy(data, key)
	binary.BigEndian.PutUint64(data[keyBytes:], uint64(newest.ID))
	copy(data[keyBytes+8:], newest.MAC)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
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
	key = make([]byte, keyBytes)
	rand.Read(key)
	if err := os.MkdirAll(filepath.Dir(a.path), 0o700); err != nil {
		return nil, newest, err
	}
	dir, err := os.OpenRoot(filepath.Dir(a.path))
	if err != nil {
		return nil, newest, err
	}
	defer dir.Close()
	atomicfile.RemoveLeftovers(dir.Name())
	return key, newest, atomicfile.Write(dir, filepath.Base(a.path), encode(key, newest), 0o600)
}

func (a anchor) advance(link store.Link) error {
	return a.locked(func(file *os.File) error {
		key, newest, err := a.decode(file)
		if err == nil && link.ID > newest.ID {
			_, err = file.WriteAt(encode(key, link), 0)
		}
		return err
	})
}
