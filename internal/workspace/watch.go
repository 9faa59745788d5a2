package workspace

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"baihu/internal/atomicfile"
	"baihu/internal/hint"
	"baihu/internal/policy"
)

const baselineFile = "autorun.json"

// Watch keeps a turn from leaving anything that the owner's own tools would run unasked (C7). Turns
// that overlap, in this process or another, share one baseline, so that none takes what another has
// planted for the owner's. A Watch is not safe for concurrent use.
type Watch struct {
	w *Workspace
	// inUse is held, shared, by every turn that relies on the stored baseline.
	inUse  *flock.Flock
	places places
	// changing is where this turn may have changed something.
	changing Scope
}

// Planted is a change that a sweep has taken back.
type Planted struct {
	// Path is how the model would name the file.
	Path string
	// Now is what the file holds after the sweep.
	Now []byte

	path, kept string
	mode       fs.FileMode
}

// Watch starts watching. Call it before the turn's first change.
func (w *Workspace) Watch() (*Watch, error) {
	watch := w.newWatch()
	err := watch.withBaseline(func(b *baseline) (*baseline, error) {
		if err := watch.inUse.RLock(); err != nil {
			return nil, err
		}
		started := time.Now().Add(-coarsestClock)
		watch.places = w.scanner.all(started)
		switch {
		case b == nil:
			return w.takeBaseline(watch.places, started), nil
		case b.Shared:
			return nil, nil
		}
		b.Shared = true
		return b, nil
	})
	if err != nil {
		watch.inUse.Close()
		return nil, fmt.Errorf("cannot note the workspace's hooks before changing it: %w", err)
	}
	return watch, nil
}

// Unswept reports whether a turn ended, by a crash or a failure, before its last sweep.
func (w *Workspace) Unswept() (unswept bool) {
	if !(hostFiles{}).Exists(filepath.Join(w.StateDir, baselineFile)) {
		return false
	}
	watch := w.newWatch()
	_ = watch.withBaseline(func(*baseline) (*baseline, error) {
		defer watch.inUse.Close()
		unswept, _ = watch.inUse.TryLock()
		return nil, nil
	})
	return unswept
}

func (w *Workspace) newWatch() *Watch {
	return &Watch{w: w, inUse: flock.New(filepath.Join(w.StateDir, "autorun.turns")), changing: ScopeOf()}
}

// Expect says where the turn is about to change something.
func (watch *Watch) Expect(scope Scope) { watch.changing = watch.changing.With(scope) }

// withBaseline runs use on the stored baseline, or nil, while no other turn can. It stores the
// baseline that use returns, if any.
func (watch *Watch) withBaseline(use func(*baseline) (*baseline, error)) error {
	dir := watch.w.StateDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "autorun.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	var stored *baseline
	path := filepath.Join(dir, baselineFile)
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && (json.Unmarshal(data, &stored) != nil || stored == nil || stored.Items == nil || stored.Files == nil) {
		return hint.With(fmt.Errorf("%s is damaged", path),
			"a turn may have left git hooks or other files that run unasked in the workspace; look for those, and then move it away")
	}
	changed, err := use(stored)
	if changed == nil || err != nil {
		return err
	}
	if data, err = json.Marshal(changed); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	atomicfile.RemoveLeftovers(dir)
	return atomicfile.Write(root, baselineFile, data, 0o600)
}

// withWatched is withBaseline for a watch that has started.
func (watch *Watch) withWatched(use func(*baseline) (*baseline, error)) error {
	return watch.withBaseline(func(b *baseline) (*baseline, error) {
		if b == nil {
			return nil, errors.New("the record of the workspace's hooks has been removed")
		}
		return use(b)
	})
}

// WouldRun reports whether the owner's tools would run content if it were put in the file at resolved.
func (watch *Watch) WouldRun(resolved string, content []byte) (runs bool, err error) {
	path := filepath.FromSlash(watch.w.Paths.Display(resolved))
	err = watch.withWatched(func(b *baseline) (*baseline, error) {
		if kind, watched := watch.kindOf(b, path); watched {
			it := item{Mode: b.Items[path].Mode, Content: content, Exists: true}
			runs = !watch.w.harmless(path, kind, it, b.Items[path]).equal(it)
		}
		return nil, nil
	})
	return runs, err
}

func (watch *Watch) kindOf(b *baseline, path string) (_ itemKind, watched bool) {
	if kind, watched := watch.w.watched(b, watch.places)[path]; watched && kind != waypoint {
		return kind, true
	}
	dir, name := filepath.Dir(path), filepath.Base(path)
	inHooks := slices.Contains(watch.w.withDistantHooks(b, watch.places).HookDirs, dir) ||
		filepath.Base(dir) == "hooks" && watch.places[filepath.Dir(dir)].isGitDir
	return executable, inHooks && policy.IsHook(dir, name)
}

// Approve makes a change that the owner has agreed to, and adds it to the baseline.
func (watch *Watch) Approve(resolved string, change func() error) error {
	path := filepath.FromSlash(watch.w.Paths.Display(resolved))
	return watch.withWatched(func(b *baseline) (*baseline, error) {
		if err := change(); err != nil || filepath.IsAbs(path) {
			return nil, err
		}
		kind, _ := watch.kindOf(b, path)
		before := watch.w.watched(b, watch.places)
		watch.w.approve(b, path, kind, watch.w.readItem(path))
		// Approving a folder of hooks approves the hooks that are in it now.
		watch.w.adopt(b, watch.places, before)
		return b, nil
	})
}

// Close ends the watch. swept says that a thorough sweep has succeeded since the last change; if
// not, the baseline stays for the next turn to sweep against.
func (watch *Watch) Close(swept bool) error {
	defer watch.inUse.Close()
	return watch.withBaseline(func(*baseline) (*baseline, error) {
		if err := watch.inUse.Unlock(); err != nil || !swept {
			return nil, err
		}
		if last, err := watch.inUse.TryLock(); err != nil || !last {
			return nil, err
		}
		return nil, errors.Join(os.Remove(filepath.Join(watch.w.StateDir, baselineFile)), watch.inUse.Unlock())
	})
}

// Sweep takes back whatever the owner's tools would run that is not in the baseline. A thorough
// sweep covers all that the turns may have changed; any other only the places that are known already.
func (watch *Watch) Sweep(thorough bool) (planted []Planted, err error) {
	w := watch.w
	err = watch.withWatched(func(b *baseline) (*baseline, error) {
		// A scope does not list what is in a repository.
		inRepository := slices.ContainsFunc(watch.changing, func(path string) bool { return GitDirOf(path+"/") != "" })
		if thorough && (watch.changing == nil || inRepository || b.Shared) {
			watch.places = w.scanner.all(b.Taken)
		} else {
			watch.places = w.scanner.likely(watch.places, watch.changing, b.Taken)
		}
		var failures []error
		files := w.watched(b, watch.places)
		for _, path := range slices.Sorted(maps.Keys(files)) {
			found := w.readItem(path)
			safe := w.harmless(path, files[path], found, b.Items[path])
			if safe.equal(found) {
				continue
			}
			planted = append(planted, Planted{
				Path: filepath.ToSlash(path), Now: safe.Content,
				path: path, kept: w.keepCopy(path, found), mode: found.Mode,
			})
			if err := w.putItem(path, safe); err != nil {
				failures = append(failures, fmt.Errorf("cannot take back the change to %s: %w", path, err))
			}
		}
		return nil, errors.Join(failures...)
	})
	return planted, err
}

// HeldDir is where sweeps keep what they take back, since it may have been the owner's own edit.
func (w *Workspace) HeldDir() string { return filepath.Join(w.StateDir, "held") }

// keepCopy returns "" if there is no copy. A full disk must not keep a hook in place.
func (w *Workspace) keepCopy(name string, it item) string {
	path := filepath.Join(w.HeldDir(), time.Now().Format("20060102-150405-")+rand.Text()[:6]+"-"+filepath.Base(name)+".txt")
	if it.Opaque || os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, it.Content, 0o600) != nil {
		return ""
	}
	return path
}

// Content returns what was planted.
func (p Planted) Content() ([]byte, error) { return os.ReadFile(p.kept) }

// IsLink reports whether what was planted is a symlink, whose content is its target.
func (p Planted) IsLink() bool { return item{Mode: p.mode}.isLink() }

// Reinstate puts back content, which is what was planted, once the owner has agreed to it.
func (watch *Watch) Reinstate(p Planted, content []byte) error {
	return watch.Approve(filepath.Join(watch.w.Paths.Workspace, p.path), func() error {
		return watch.w.putItem(p.path, item{Mode: p.mode, Content: content, Exists: true})
	})
}

func (w *Workspace) putItem(path string, it item) error {
	resolved := filepath.Join(w.Paths.Workspace, path)
	dir, err := w.openDir(filepath.Dir(resolved), false)
	if err != nil {
		return err
	}
	defer dir.Close()
	name := filepath.Base(path)
	regular := it.Exists && !it.Opaque && !it.isLink()
	if regular && atomicfile.Write(dir, name, it.Content, it.Mode.Perm()) == nil {
		return nil
	}
	// Removing works on a full disk too.
	if err = dir.Remove(name); errors.Is(err, fs.ErrPermission) {
		w.scanner.unlock(filepath.Dir(path))
		err = dir.Remove(name)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case regular:
		return atomicfile.Write(dir, name, it.Content, it.Mode.Perm())
	case it.isLink():
		return dir.Symlink(string(it.Content), name)
	}
	return nil
}
