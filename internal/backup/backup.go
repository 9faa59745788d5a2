// Package backup copies a home directory into one archive while baihu runs, and makes a home from one.
//
// The archive is a gzipped tar whose names are relative to the home. Its first entry is the manifest.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"baihu/internal/atomicfile"
	"baihu/internal/audit"
	"baihu/internal/config"
	"baihu/internal/policy"
	"baihu/internal/secret"
	"baihu/internal/store"
)

const (
	manifestName = "baihu-backup.json"
	format       = 1
	skillsFolder = policy.StateFolder + "/skills"
	skillsIndex  = skillsFolder + ".json"
	snapshotName = "backup.tmp"
)

// Manifest describes an archive.
type Manifest struct {
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	// Workspace is the workspace's name in the archive, or "" if it was left out.
	Workspace string `json:"workspace,omitempty"`
}

// Write writes the archive of a home. workspace is a path with slashes below the home, or "". warn hears
// of what is left out.
func Write(ctx context.Context, to io.Writer, home string, db *store.Store, workspace string, warn func(string)) error {
	release, err := db.Claim("backup")
	if errors.Is(err, store.ErrClaimed) {
		return errors.New("another backup is being made")
	} else if err != nil {
		return err
	}
	defer release()
	zipped, _ := gzip.NewWriterLevel(to, gzip.BestSpeed)
	a := archiver{Writer: tar.NewWriter(stoppableWriter{ctx, zipped}), home: home, now: time.Now(), warn: warn}
	manifest, _ := json.Marshal(Manifest{Format: format, Created: a.now, Workspace: workspace})
	steps := []func() error{
		func() error { return a.addContent(manifestName, manifest) },
		a.addSettings,
		func() error { return a.addState(db) },
		a.addSkills,
		func() error { return a.addTree(workspace) },
		a.Close, zipped.Close,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

type stoppableWriter struct {
	ctx context.Context
	io.Writer
}

func (w stoppableWriter) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	return w.Writer.Write(p)
}

type archiver struct {
	*tar.Writer
	home string
	now  time.Time
	warn func(string)
}

// nameOf returns the name in an archive of a file that the other packages place in a home.
func nameOf(pathIn func(home string) string) string { return filepath.ToSlash(pathIn("")) }

func (a archiver) add(header tar.Header, content io.Reader) error {
	header.Format = tar.FormatPAX
	if err := a.WriteHeader(&header); err != nil || header.Size == 0 {
		return err
	}
	_, err := io.CopyN(a, content, header.Size)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being read; try again", header.Name)
	}
	return err
}

func (a archiver) addContent(name string, content []byte) error {
	return a.add(tar.Header{Name: name, Mode: 0o600, ModTime: a.now, Size: int64(len(content))}, bytes.NewReader(content))
}

// addSettings reads under the lock, so that a rotation cannot part the key from its values. It writes
// after, so that a slow reader of the archive keeps nobody waiting.
func (a archiver) addSettings() error {
	keeper, err := secret.Lock(a.home)
	if err != nil {
		return err
	}
	names := append(secret.KeyFiles(), nameOf(config.Path))
	contents := make([][]byte, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		contents[i], err = a.readIfThere(names[i])
	}
	keeper.Unlock()
	for i := 0; i < len(names) && err == nil; i++ {
		if contents[i] != nil {
			err = a.addContent(names[i], contents[i])
		}
	}
	return err
}

func (a archiver) readIfThere(name string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(a.home, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// addState takes the chain's newest link before the snapshot: a link that is behind the records is
// sound, and one that is ahead says that their end was cut off.
func (a archiver) addState(db *store.Store) error {
	snapshot := filepath.Join(a.home, policy.StateFolder, snapshotName)
	defer os.Remove(snapshot)
	for {
		anchor, err := a.readAnchor()
		if err != nil {
			return err
		}
		if err := os.WriteFile(snapshot, nil, 0o600); err != nil {
			return err
		}
		if err := db.Snapshot(snapshot); err != nil {
			return err
		}
		if anchor != nil {
			if err := a.addContent(nameOf(audit.AnchorPath), anchor); err != nil {
				return err
			}
		} else if _, err := os.Stat(audit.AnchorPath(a.home)); err == nil {
			continue // The very first record came meanwhile.
		}
		file, err := os.Open(snapshot)
		if err != nil {
			return err
		}
		return a.addFile(nameOf(store.Path), file)
	}
}

// readAnchor reads until two reads agree, since the file is rewritten in place.
func (a archiver) readAnchor() ([]byte, error) {
	for last := []byte("unread"); ; {
		anchor, err := a.readIfThere(nameOf(audit.AnchorPath))
		if err != nil || bytes.Equal(anchor, last) {
			return anchor, err
		}
		last = anchor
	}
}

// addSkills keeps installs out, so that the skills match the hashes in their index.
func (a archiver) addSkills() error {
	lock := flock.New(filepath.Join(a.home, skillsFolder+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	index, err := a.readIfThere(skillsIndex)
	if index == nil || err != nil {
		return err
	}
	if err := a.addContent(skillsIndex, index); err != nil {
		return err
	}
	return a.addTree(skillsFolder)
}

// smallFile is the size up to which a file is read at once, so that a command that is rewriting it does
// not fail the backup.
const smallFile = 1 << 20

// addFile closes file.
func (a archiver) addFile(name string, file *os.File) error {
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	header := tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Size: info.Size()}
	if info.Size() > smallFile {
		return a.add(header, file)
	}
	content, err := io.ReadAll(io.LimitReader(file, info.Size()))
	if err != nil {
		return err
	}
	header.Size = int64(len(content))
	return a.add(header, bytes.NewReader(content))
}

// addTree reads through a root, so a link that the agent swaps in brings in nothing from outside.
func (a archiver) addTree(top string) error {
	if top == "" {
		return nil
	}
	root, err := os.OpenRoot(filepath.Join(a.home, top))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	return a.addEntry(root, ".", top)
}

// addEntry does without fs.WalkDir, which refuses names that are not UTF-8.
func (a archiver) addEntry(root *os.Root, name, archived string) error {
	info, err := root.Lstat(name)
	var file *os.File
	var target string
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0:
		if target, err = root.Readlink(name); err == nil {
			return a.add(tar.Header{Typeflag: tar.TypeSymlink, Name: archived, Linkname: target, ModTime: info.ModTime()}, nil)
		}
	case !info.IsDir() && !info.Mode().IsRegular(), atomicfile.IsTemporary(info.Name()):
		return nil
	default:
		file, err = root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, fs.ErrPermission):
		a.warn(archived + " cannot be read, and is left out")
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return a.addFile(archived, file)
	}
	children, err := file.Readdirnames(0)
	if file.Close(); err == nil {
		err = a.add(tar.Header{Typeflag: tar.TypeDir, Name: archived + "/", Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}, nil)
	}
	for i := 0; i < len(children) && err == nil; i++ {
		err = a.addEntry(root, path.Join(name, children[i]), archived+"/"+children[i])
	}
	return err
}

func below(dir, name string) bool { return dir != "" && strings.HasPrefix(name+"/", dir+"/") }
