package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"baihu/internal/atomicfile"
	"baihu/internal/hint"
	"baihu/internal/secret"
)

const (
	// The TOML library's search for duplicate keys is quadratic.
	maxFileSize   = 256 << 10
	byteOrderMark = "\uFEFF"
)

// Path returns the path of the configuration file of a home directory.
func Path(home string) string { return filepath.Join(home, "config.toml") }

// source says where the file is, and which chat services it may have sections for.
type source struct {
	home     string
	channels []ChannelSection
}

// file is config.toml, as read or as it is about to be written.
type file struct {
	source
	path   string
	doc    *document
	exists bool
	marked bool
	// saved is the text on the disk.
	saved []byte
}

func (f *file) place(line int) string { return fmt.Sprintf("%s, line %d", f.path, line) }

// readFile gives an empty document for a missing file.
func readFile(from source) (*file, error) {
	f := &file{source: from, path: Path(from.home)}
	raw, err := f.readBytes()
	if err != nil {
		return nil, err
	}
	if f.saved, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw); err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	f.marked = !bytes.Equal(raw, f.saved)
	f.doc, err = parse(f.saved)
	if syntax, ok := errors.AsType[syntaxError](err); ok {
		return nil, hint.With(fmt.Errorf("%s: %s", f.place(syntax.line), syntax.message),
			`the file is TOML, in UTF-8: text goes in "straight quotes", a Windows path in 'single quotes'`)
	}
	return f, err
}

func (f *file) readBytes() ([]byte, error) {
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Carrying on would swap the owner's guards for the defaults.
		if target, err := os.Readlink(f.path); err == nil {
			return nil, fmt.Errorf("%s is a link to %s, which is missing", f.path, target)
		}
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", f.path)
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("%s is larger than 256 KiB", f.path)
	}
	f.exists = true
	return os.ReadFile(f.path)
}

// makePrivate closes a file to everyone but its owner, and returns a warning if it was open.
func makePrivate(path string) []string {
	info, err := os.Stat(path)
	if runtime.GOOS == "windows" || err != nil || !info.Mode().IsRegular() || info.Mode()&0o077 == 0 {
		return nil
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return []string{fmt.Sprintf("%s has mode %04o and could not be set to 0600: %v", path, info.Mode().Perm(), errors.Unwrap(err))}
	}
	return []string{fmt.Sprintf("%s had mode %04o, open to other users; it is now 0600", path, info.Mode().Perm())}
}

func (f *file) write(text []byte) error {
	if f.exists && bytes.Equal(text, f.saved) {
		return nil
	}
	if f.marked {
		text = append([]byte(byteOrderMark), text...)
	}
	if len(text) > maxFileSize {
		return fmt.Errorf("%s would be larger than 256 KiB", f.path)
	}
	target := f.path
	if f.exists {
		var err error
		if target, err = filepath.EvalSymlinks(f.path); err != nil {
			return err
		}
	}
	dir, err := os.OpenRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer dir.Close()
	return atomicfile.Write(dir, filepath.Base(target), text, 0o600)
}

// transaction is one read, change and write of the file, with other processes kept out.
type transaction struct {
	keeper *secret.Keeper
	file   *file
	// pending is the key of a rotation under way. Whoever finds one completes it.
	pending *secret.Key
}

// begin reads the file afresh, now that keeper is held.
func begin(keeper *secret.Keeper, from source) (t *transaction, err error) {
	t = &transaction{keeper: keeper}
	if t.file, err = readFile(from); err != nil {
		return nil, err
	}
	t.pending, err = keeper.PendingKey()
	return t, err
}

func (t *transaction) decode() *reading { return decode(t.file, t.pending) }

// commit writes the document that r was read from, with every credential encrypted.
func (t *transaction) commit(r *reading) error {
	rotating := t.pending != nil && !r.hasUnreadable()
	key, nodes := t.pending, slices.Collect(maps.Keys(r.credentials))
	if !rotating {
		if nodes = r.exposed(); len(nodes) == 0 {
			return t.file.write(t.file.doc.text)
		}
		var err error
		if key, err = t.currentKey(r); err != nil {
			return err
		}
	}
	sealed, err := r.seal(key, nodes)
	if err != nil {
		return err
	}
	if err := t.file.write(sealed.text); err != nil || !rotating {
		return err
	}
	return t.keeper.FinishRotation()
}

// currentKey makes a key only if no value in the file is waiting for a lost one.
func (t *transaction) currentKey(r *reading) (*secret.Key, error) {
	if !r.hasUnreadable() {
		return t.keeper.EnsureKey()
	}
	key, err := secret.ReadKey(t.file.home)
	if err != nil {
		return nil, r.err()
	}
	return key, nil
}
