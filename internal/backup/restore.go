package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"baihu/internal/atomicfile"
	"baihu/internal/audit"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/secret"
	"baihu/internal/store"
)

// stagingName is a temporary name, so that what a killed restore leaves is cleared away.
const stagingName = ".baihu-restore.tmp"

// Restored is what a restore found.
type Restored struct {
	Manifest
	Pending store.Pending
	// Records is the length of the audit chain, and Findings what is wrong with it.
	Records  int64
	Findings []string
}

// Daemon is what a restore must know of the daemon, which this package lies below.
type Daemon interface {
	Runs(*store.Store) bool
	// Interrupted returns the stored result of a turn that will not be run.
	Interrupted(reason string) []byte
}

// Restore fills an empty home from an archive. It unpacks and checks all of it to one side first.
func Restore(from io.Reader, home string, daemon Daemon) (r Restored, err error) {
	if err := requireEmpty(home, daemon); err != nil {
		return r, err
	}
	keeper, err := secret.Lock(home)
	if err != nil {
		return r, err
	}
	defer keeper.Unlock()
	staging := filepath.Join(home, stagingName)
	if err := os.Mkdir(staging, 0o700); err != nil {
		return r, err
	}
	defer os.RemoveAll(staging)
	if err := atomicfile.Restrict(staging); err != nil {
		return r, err
	}
	if r.Manifest, err = unpack(from, staging); err == nil {
		err = r.settle(staging, daemon)
	}
	if err == nil {
		err = requireEmpty(home, daemon)
	}
	if err != nil {
		return r, fmt.Errorf("nothing was restored: %w", err)
	}
	return r, moveIn(home)
}

// requireEmpty passes over what holds nothing: empty folders, locks and a volume's lost+found.
func requireEmpty(home string, daemon Daemon) error {
	var found string
	err := fs.WalkDir(os.DirFS(home), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == "lost+found" || atomicfile.IsTemporary(name)):
			return fs.SkipDir
		case entry.IsDir() || atomicfile.IsTemporary(name) || name == secret.LockName:
			return nil
		}
		found = name
		return fs.SkipAll
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("%s: %w", home, err)
	case found == "":
		return nil
	case daemonRuns(home, daemon):
		return hint.With(fmt.Errorf("a daemon is running in %s", home), "stop it (baihu service stop), move that folder away, and restore again")
	}
	return hint.With(fmt.Errorf("%s is not empty: it has %s", home, found), "move that folder away first, or set BAIHU_HOME to an empty one")
}

func daemonRuns(home string, daemon Daemon) bool {
	if _, err := os.Stat(store.Path(home)); err != nil {
		return false
	}
	db, err := store.Open(home)
	if err != nil {
		return false
	}
	defer db.Close()
	return daemon.Runs(db)
}

// settle checks the unpacked state, and keeps it from repeating what it was about to do.
func (r *Restored) settle(staging string, daemon Daemon) error {
	if info, err := os.Stat(store.Path(staging)); err != nil || info.Size() == 0 {
		return errors.New("the archive has no database")
	}
	db, err := store.Open(staging)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.CheckIntegrity(); err != nil {
		return err
	}
	if r.Records, r.Findings, err = audit.New(db, staging).Verify(); err != nil {
		return err
	}
	const reason = "given up when a backup was restored, since it may have been dealt with after the backup was made"
	r.Pending, err = db.AbandonPending(daemon.Interrupted(reason), reason)
	return err
}

// moveIn moves the entries one by one, since the home may be a mount point. The state goes last, so that
// no daemon can run it without its configuration.
func moveIn(home string) error {
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), stagingName)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		if entry.Name() != policy.StateFolder {
			names = append(names, entry.Name())
		}
	}
	for _, name := range slices.Concat(names, []string{policy.StateFolder}) {
		removeEmptyFolders(filepath.Join(home, name))
		if err := root.Rename(filepath.Join(stagingName, name), name); err != nil {
			return hint.With(fmt.Errorf("only a part was restored: %w", err), "empty %s and restore again", home)
		}
	}
	return atomicfile.SyncDir(root)
}

func removeEmptyFolders(dir string) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			removeEmptyFolders(filepath.Join(dir, entry.Name()))
		}
	}
	if err == nil {
		_ = os.Remove(dir) // Whatever stays fails the rename.
	}
}
