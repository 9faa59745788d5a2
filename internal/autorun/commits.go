package autorun

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/gitrepo"
	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// A repository's ledger lists the commits that it has pointed to, in the order in which they were first seen:
// before a command, and so the owner's, or after one. It is kept by the repository's identity, outside any
// workspace's state, since workspaces may nest.
const ownersMark, commandsMark = "owner", "command"

// ledgerPath also links the ledger to the repository's path, for one that undo or a copy puts in its place.
func (g *Guard) ledgerPath(commonDir string) (string, error) {
	dir := filepath.Join(g.Paths.BaihuHome, policy.StateFolder, "repositories")
	byIdentity, byPath := filepath.Join(dir, workspace.Name(workspace.IdentifyForGood(commonDir))), filepath.Join(dir, workspace.Name(commonDir))
	own, err := os.Stat(byIdentity)
	last, _ := os.Stat(byPath)
	switch {
	case err == nil && os.SameFile(own, last):
		return byIdentity, nil
	case err != nil && os.Link(byPath, byIdentity) == nil:
		return byIdentity, nil
	case err != nil:
		if err := errors.Join(os.MkdirAll(dir, 0o700), appendLines(byIdentity, "")); err != nil {
			return "", err
		}
	}
	_ = os.Remove(byPath)
	_ = os.Link(byIdentity, byPath) // Not every file system has links.
	return byIdentity, nil
}

func appendLines(path, lines string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(lines)
	return errors.Join(err, file.Sync(), file.Close())
}

func (g *Guard) readLedger(commonDir string) (path string, tips []gitrepo.Tip, err error) {
	if path, err = g.ledgerPath(commonDir); err != nil {
		return "", nil, err
	}
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		// A line that a crash has cut short lacks its mark.
		if name, mark, _ := strings.Cut(strings.TrimSpace(line), " "); mark == ownersMark || mark == commandsMark {
			tips = append(tips, gitrepo.Tip{Name: name, Foreign: mark == commandsMark})
		}
	}
	return path, tips, err
}

// noteTips adds to the ledgers what the repositories point to now.
func (g *Guard) noteTips(found places, byCommand func(gitDir string) bool) error {
	var gitDirs []string
	if outside := g.outside(); outside.Top != "" {
		gitDirs = slices.Compact([]string{outside.GitDir, outside.CommonDir})
	}
	for dir, place := range found {
		if place.isGitDir {
			gitDirs = append(gitDirs, g.Absolute(dir))
		}
	}
	now := make([][]string, len(gitDirs)) // All are read before byCommand reads the journals.
	for i, dir := range gitDirs {
		g.withRepository(dir, func(r gitrepo.Repository) { now[i] = r.Tips(context.Background()) })
	}
	for i, dir := range gitDirs {
		fresh := now[i]
		if len(fresh) == 0 {
			continue
		}
		path, tips, err := g.readLedger(g.commonDir(dir))
		known := make(map[string]bool, len(tips))
		for _, tip := range tips {
			known[tip.Name] = true
		}
		if fresh = slices.DeleteFunc(fresh, func(name string) bool { return known[name] }); err == nil && len(fresh) > 0 {
			mark := ownersMark
			if byCommand(dir) || g.isInReachOfOthers(g.commonDir(dir)) {
				mark = commandsMark
			}
			err = appendLines(path, "\n"+strings.Join(fresh, " "+mark+"\n")+" "+mark+"\n")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isInReachOfOthers reports whether a command of another workspace, which may lie around this one, in it or in another
// work tree, can have changed a repository since its last sweep.
func (g *Guard) isInReachOfOthers(commonDir string) bool {
	states, _ := os.ReadDir(filepath.Dir(g.StateDir))
	return slices.ContainsFunc(states, func(state fs.DirEntry) bool {
		var other struct{ Reach byPath[bool] }
		data, err := os.ReadFile(filepath.Join(filepath.Dir(g.StateDir), state.Name(), baselineFile))
		return err == nil && state.Name() != filepath.Base(g.StateDir) && json.Unmarshal(data, &other) == nil &&
			slices.ContainsFunc(slices.Collect(maps.Keys(other.Reach)), func(dir string) bool { return g.Paths.Contains(dir, commonDir) })
	})
}

func (g *Guard) withRepository(gitDir string, use func(gitrepo.Repository)) {
	if root, err := os.OpenRoot(gitDir); err == nil {
		defer root.Close()
		use(gitrepo.Repository{Dir: root, Git: g.git})
	}
}

// throughPointer returns the folder in the workspace that a .git or commondir file names, or "".
func (g *Guard) throughPointer(pointer string) string {
	it := g.readItem(pointer)
	if !it.Exists || it.Opaque {
		return ""
	}
	if path, inside := g.follow(g.Paths.Display(filepath.Dir(pointer)), pointerTarget(pointer, it)); inside {
		return g.Absolute(path)
	}
	return ""
}

// commonDir returns where a git directory, which may be a linked work tree's, has its history.
func (g *Guard) commonDir(gitDir string) string {
	if outside := g.outside(); gitDir == outside.GitDir {
		return outside.CommonDir
	}
	if common := g.throughPointer(filepath.Join(gitDir, "commondir")); common != "" {
		return common
	}
	return gitDir
}

// trackedAs returns the git directory of the work tree that a path lies in, or "", and what git calls the path.
func (g *Guard) trackedAs(path string) (gitDir, name string) {
	for top := path; top != "." && filepath.IsLocal(top); {
		top = filepath.Dir(top)
		gitDir = filepath.Join(g.Absolute(top), ".git")
		if info, err := os.Lstat(gitDir); err == nil {
			if !info.IsDir() {
				gitDir = g.throughPointer(gitDir)
			}
			if name, _ = filepath.Rel(top, path); gitDir != "" || top != "." {
				return gitDir, filepath.ToSlash(name)
			}
		}
	}
	if outside := g.outside(); outside.Top != "" && filepath.IsLocal(path) {
		name, _ = filepath.Rel(outside.Top, g.Absolute(path))
		return outside.GitDir, filepath.ToSlash(name)
	}
	return "", ""
}

// byRepository groups things by the git directory that would track them. name is git's for each.
func byRepository[T any](g *Guard, all []T, pathOf func(T) string) map[string]map[string]T {
	groups := map[string]map[string]T{}
	for _, one := range all {
		gitDir, name := g.trackedAs(pathOf(one))
		if gitDir == "" || workspace.GitDirOf(name+"/") != "" {
			continue
		}
		if groups[gitDir] == nil {
			groups[gitDir] = map[string]T{}
		}
		groups[gitDir][name] = one
	}
	return groups
}

// inOwnersCommits picks the versions that the owner's own commits have at the same path.
func (g *Guard) inOwnersCommits(suspects []suspect) (owners []suspect) {
	for gitDir, group := range byRepository(g, suspects, func(p suspect) string { return p.path }) {
		var files []gitrepo.File
		for name, p := range group {
			files = append(files, gitrepo.File{Path: name, Mode: p.it.Mode, Content: p.it.Content})
		}
		common := g.commonDir(gitDir)
		_, tips, _ := g.readLedger(common) // With none, nothing is the owner's.
		g.withRepository(common, func(r gitrepo.Repository) {
			for i, isOwners := range r.OwnersVersions(context.Background(), tips, files) {
				if isOwners {
					owners = append(owners, group[files[i].Path])
				}
			}
		})
	}
	return owners
}

// hideFromGit keeps the holding of a file that git has staged from looking like a change to be committed.
func (s *sweep) hideFromGit(held []Held, planted []suspect) {
	for gitDir, group := range byRepository(s.Guard, planted, func(p suspect) string { return p.path }) {
		s.withRepository(gitDir, func(r gitrepo.Repository) {
			index := r.Index()
			for name, p := range group {
				if index == nil || !index.Stages(gitrepo.File{Path: name, Content: p.it.Content}) {
					continue
				}
				s.backdate(p.path)
				s.book.markStaged(versionOf(p.path, p.it))
			}
		})
	}
	exposed := s.overlook(s.book.Held)
	for i := range held {
		held[i].Staged = slices.ContainsFunc(s.book.Held, func(h Held) bool { return h.ID == held[i].ID && h.Staged })
		held[i].Exposed = slices.Contains(exposed, held[i].ID)
	}
}

// keepOutOfCommits renews what [sweep.hideFromGit] did, which git forgets when it rebuilds its index.
func (g *Guard) keepOutOfCommits() error {
	b, err := g.readBook()
	g.overlook(b.Held)
	return err
}

// overlook has git overlook each staged file for as long as it is as the sweep left it, and no longer. It
// returns the IDs of those for which that failed.
func (g *Guard) overlook(held []Held) (exposed []int) {
	return g.editIndexes(held, func(index *gitrepo.Index, name string, h Held) {
		content, _ := g.readCopy(h.Version)
		switch info, err := os.Lstat(g.Absolute(h.Path)); {
		case !index.Stages(gitrepo.File{Path: name, Content: content}):
		case !g.isAsLeft(h):
			index.Notice(name)
		case err == nil || errors.Is(err, fs.ErrNotExist):
			index.Overlook(name, info)
		}
	})
}

func (g *Guard) editIndexes(held []Held, edit func(index *gitrepo.Index, name string, h Held)) (failed []int) {
	staged := slices.DeleteFunc(slices.Clone(held), func(h Held) bool { return !h.Staged })
	for gitDir, group := range byRepository(g, staged, func(h Held) string { return filepath.FromSlash(h.Path) }) {
		err := fs.ErrNotExist
		g.withRepository(gitDir, func(r gitrepo.Repository) {
			err = r.EditIndex(func(index *gitrepo.Index) {
				for name, h := range group {
					edit(index, name, h)
				}
			})
		})
		for _, h := range group {
			if err != nil {
				failed = append(failed, h.ID)
			}
		}
	}
	return failed
}

// Tracking returns the git directories, relative to the workspace, that have any of some real paths staged.
func (g *Guard) Tracking(files []string) (gitDirs []string) {
	present := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !(workspace.HostFiles{}).Exists(file) })
	for gitDir, group := range byRepository(g, present, func(file string) string { return filepath.FromSlash(g.Paths.Display(file)) }) {
		g.withRepository(gitDir, func(r gitrepo.Repository) {
			if index := r.Index(); index != nil && slices.ContainsFunc(slices.Collect(maps.Keys(group)), index.Has) {
				relative, _ := filepath.Rel(g.Paths.Workspace, g.commonDir(gitDir))
				gitDirs = append(gitDirs, relative)
			}
		})
	}
	return gitDirs
}
