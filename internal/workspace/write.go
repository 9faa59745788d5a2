package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"baihu/internal/atomicfile"
)

// MaxFileBytes is the largest file that can be changed. Files of any size can be read.
const MaxFileBytes = 64 << 20

// Version is a file's content at one moment.
type Version struct {
	Content []byte
	Exists  bool
	mode    fs.FileMode
}

// Load reads the file at resolved in order to change it. A missing file is not an error.
func (w *Workspace) Load(resolved string) (Version, error) {
	version, err := w.load(resolved)
	return version, w.describe(resolved, err)
}

func (w *Workspace) load(resolved string) (Version, error) {
	file, err := w.openFile(resolved)
	if errors.Is(err, fs.ErrNotExist) {
		return Version{mode: 0o644}, nil
	}
	if err != nil {
		return Version{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Version{}, err
	}
	if info.Size() > MaxFileBytes {
		return Version{}, fmt.Errorf("it is larger than the %d MiB that can be changed", MaxFileBytes>>20)
	}
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(file, MaxFileBytes+1))
	return Version{Content: content.Bytes(), Exists: true, mode: info.Mode().Perm()}, err
}

// Replace atomically puts content in the place of old, keeping the mode. It fails if the file has
// changed since old was loaded, so that nobody's edit is lost while the owner is being asked.
func (w *Workspace) Replace(resolved string, old Version, content []byte) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	current, err := w.load(resolved)
	switch {
	case err != nil:
	case current.Exists != old.Exists || !bytes.Equal(current.Content, old.Content):
		err = errors.New("it was changed by someone else meanwhile; read it again")
	case current.mode&0o200 == 0:
		err = errors.New("it is read-only")
	default:
		err = w.write(resolved, content, current.mode)
	}
	return w.describe(resolved, err)
}

func (w *Workspace) write(resolved string, content []byte, mode fs.FileMode) error {
	dir, err := w.openDir(filepath.Dir(resolved), true)
	if err != nil {
		return err
	}
	defer dir.Close()
	return atomicfile.Write(dir, filepath.Base(resolved), content, mode)
}
