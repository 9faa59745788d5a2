package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/policy"
)

// Entry is a file or directory that a walk came to. It is valid until the visit returns.
type Entry struct {
	// Path is how the model should name it.
	Path string
	Info fs.FileInfo
	dir  *os.Root
}

// Open opens the entry, if it is a regular file.
func (e Entry) Open() (io.ReadCloser, error) { return openRegular(e.dir, e.Info) }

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
	if !IsDir(resolved) {
		dir, info, err := w.locate(resolved)
		if err != nil {
			return err
		}
		defer dir.Close()
		return visit(Entry{w.Paths.Display(resolved), info, dir})
	}
	dir, err := w.openDir(resolved, false)
	if err != nil {
		return err
	}
	defer dir.Close()
	walker := walker{w, paths, deep, visit}
	if !deep {
		return walker.walk(ctx, dir, resolved, nil)
	}
	return walker.walk(ctx, dir, resolved, w.ignoreRulesAbove(resolved))
}

type walker struct {
	*Workspace
	paths policy.Paths
	deep  bool
	visit func(Entry) error
}

func (w walker) walk(ctx context.Context, dir *os.Root, resolved string, rules ignoreRules) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return err
	}
	if w.deep && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ignoreFile }) {
		rules = w.addIgnoreRules(rules, resolved)
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		path := filepath.Join(resolved, entry.Name())
		if w.paths.Reach(entry.Name(), path).Verdict != policy.Allow || w.deep && rules.ignore(path, entry.IsDir()) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			continue // It has just been removed.
		}
		if err := w.visit(Entry{w.Paths.Display(path), info, dir}); err != nil {
			return err
		}
		if w.deep && info.IsDir() && strings.Count(path, string(filepath.Separator)) < maxWalkDepth {
			if err := w.descend(ctx, dir, info, path, rules); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxWalkDepth bounds the directories that a walk holds open.
const maxWalkDepth = 256

func (w walker) descend(ctx context.Context, parent *os.Root, info fs.FileInfo, resolved string, rules ignoreRules) error {
	dir, err := openSubdir(parent, info)
	if err != nil {
		return nil // One unreadable directory should not hide the others.
	}
	defer dir.Close()
	return w.walk(ctx, dir, resolved, rules)
}
