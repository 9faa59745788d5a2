package backup

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/atomicfile"
	"baihu/internal/audit"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/secret"
	"baihu/internal/store"
)

var errNoBackup = errors.New("this is not an archive that baihu backup made")

func damaged(err error) error { return fmt.Errorf("the archive is damaged or cut short: %w", err) }

// checkedReader tells the archive's failures from the disk's.
type checkedReader struct{ io.Reader }

func (r checkedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

// unpack fills dir, which is empty, and reads the archive to its checksum.
func unpack(from io.Reader, dir string) (Manifest, error) {
	unzipped, err := gzip.NewReader(from)
	if err != nil {
		return Manifest{}, fmt.Errorf("%w (%w)", errNoBackup, err)
	}
	archive := tar.NewReader(unzipped)
	manifest, err := readManifest(archive)
	if err != nil {
		return manifest, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return manifest, err
	}
	defer root.Close()
	u := unpacker{root: root, workspace: manifest.Workspace, folders: map[string]bool{}}
	for _, name := range []string{policy.StateFolder, path.Dir(manifest.Workspace)} {
		if err := root.MkdirAll(name, 0o700); err != nil {
			return manifest, err
		}
		u.folders[name] = true
	}
	u.folders["."] = true
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return manifest, damaged(err)
		}
		if err := u.place(header, checkedReader{archive}); err != nil {
			return manifest, err
		}
	}
	if _, err := io.Copy(io.Discard, checkedReader{unzipped}); err != nil {
		return manifest, err
	}
	return manifest, u.sync()
}

func readManifest(archive *tar.Reader) (m Manifest, _ error) {
	header, err := archive.Next()
	if err != nil || header.Name != manifestName || json.NewDecoder(io.LimitReader(archive, 1<<16)).Decode(&m) != nil {
		return m, errNoBackup
	}
	if m.Format != format {
		return m, hint.With(fmt.Errorf("the archive has format %d, and this baihu knows only %d", m.Format, format), "upgrade baihu")
	}
	if m.Workspace != "" && (!isPlain(m.Workspace) || below(policy.StateFolder, strings.ToLower(m.Workspace))) {
		return m, fmt.Errorf("the archive's workspace, %q, is no place for one", m.Workspace)
	}
	return m, nil
}

// isPlain reports whether name leads down from the home, in the one way that it can be written.
func isPlain(name string) bool {
	return name != "." && filepath.IsLocal(name) && filepath.ToSlash(filepath.Clean(name)) == name
}

type unpacker struct {
	root      *os.Root
	workspace string
	// folders are those that were made as folders. Nothing is put anywhere else, and so not through a link.
	folders map[string]bool
}

func (u unpacker) place(header *tar.Header, content io.Reader) error {
	name := strings.TrimSuffix(header.Name, "/")
	mode := fs.FileMode(header.Mode).Perm()
	isTop := name == skillsFolder || name == u.workspace
	inTree := below(skillsFolder, name) || below(u.workspace, name)
	isOwn := slices.Contains(append(secret.KeyFiles(), nameOf(config.Path), nameOf(audit.AnchorPath), nameOf(store.Path), skillsIndex), name)
	switch {
	case !isPlain(name) || !u.folders[path.Dir(name)]:
	case isOwn && header.Typeflag == tar.TypeReg:
		return u.write(name, 0o600, header, content)
	case !inTree || isOwn:
	case header.Typeflag == tar.TypeDir:
		u.folders[name] = true
		return u.root.Mkdir(name, mode|0o700)
	case isTop:
	case header.Typeflag == tar.TypeReg:
		return u.write(name, mode, header, content)
	case header.Typeflag == tar.TypeSymlink:
		return u.root.Symlink(header.Linkname, name)
	}
	return fmt.Errorf("the archive has an entry that no backup has: %q", header.Name)
}

func (u unpacker) write(name string, mode fs.FileMode, header *tar.Header, content io.Reader) error {
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	_ = file.Chmod(mode) // Only to undo the umask.
	return errors.Join(file.Sync(), file.Close(), u.root.Chtimes(name, header.ModTime, header.ModTime))
}

func (u unpacker) sync() error {
	for name := range u.folders {
		dir, err := u.root.OpenRoot(name)
		if err != nil {
			return err
		}
		if err := errors.Join(atomicfile.SyncDir(dir), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}
