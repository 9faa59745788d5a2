package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/policy"
)

// Entry is a file or directory that a walk came to. It is valid until the visit returns.
type Entry struct {
	// Path is how the model should name it.
	Path string
	Type fs.FileMode
	name string
	dir  folder
}

// Open opens the entry, if it is a regular file. The file outlasts the visit.
func (e Entry) Open() (io.ReadSeekCloser, error) {
	if err := checkRegular(e.Type); err != nil {
		return nil, err
	}
	return e.dir.open(e.name)
}

// Size is in bytes.
func (e Entry) Size() (int64, error) { return e.dir.sizeOf(e.name) }

// Walk visits, in name order, what paths allow in the directory resolved, or just resolved if it is a
// file. A deep walk goes on into subdirectories, without following symlinks, and leaves out what git
// would ignore. The visit may return [fs.SkipAll].
func (w *Workspace) Walk(ctx context.Context, paths policy.Paths, resolved string, deep bool, visit func(Entry) error) error {
	err := w.walk(ctx, paths, resolved, deep, visit)
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return w.describe(resolved, err)
}

func (w *Workspace) walk(ctx context.Context, paths policy.Paths, resolved string, deep bool, visit func(Entry) error) error {
	top := resolved
	if !IsDir(resolved) {
		top = filepath.Dir(resolved)
	}
	root, err := w.openDir(top, false)
	if err != nil {
		return err
	}
	defer root.Close()
	dir, err := folderOf(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	if top != resolved {
		info, err := root.Lstat(filepath.Base(resolved))
		if err != nil {
			return err
		}
		return visit(Entry{w.Paths.Display(resolved), info.Mode().Type(), info.Name(), dir})
	}
	var rules ignoreRules
	if deep {
		rules = w.ignoreRulesAbove(resolved)
	}
	return walker{w, paths, deep, visit}.walk(ctx, dir, resolved, rules)
}

type walker struct {
	*Workspace
	paths policy.Paths
	deep  bool
	visit func(Entry) error
}

// maxWalkDepth bounds the directories that a walk holds open.
const maxWalkDepth = 256

func (w walker) walk(ctx context.Context, dir folder, resolved string, rules ignoreRules) error {
	entries, err := dir.list()
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	if w.deep && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ignoreFile }) {
		rules = w.addIgnoreRules(rules, resolved)
	}
	const separator = string(filepath.Separator)
	prefix, isOpen := strings.TrimSuffix(resolved, separator)+separator, w.paths.BlocksNothingIn(resolved)
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		path := prefix + entry.Name()
		if !isOpen && w.paths.Reach(entry.Name(), path).Verdict != policy.Allow || w.deep && rules.ignore(path, entry.IsDir()) {
			continue
		}
		if err := w.visit(Entry{w.Paths.Display(path), entry.Type(), entry.Name(), dir}); err != nil {
			return err
		}
		if w.deep && entry.IsDir() && strings.Count(path, separator) < maxWalkDepth {
			if err := w.descend(ctx, dir, entry.Name(), path, rules); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w walker) descend(ctx context.Context, parent folder, name, resolved string, rules ignoreRules) error {
	dir, err := parent.enter(name)
	if err != nil {
		return nil // One unreadable directory should not hide the others.
	}
	defer dir.Close()
	return w.walk(ctx, dir, resolved, rules)
}
