package autorun

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// hookSearch finds the hooks that git would run because of settings which do not lie in the work tree's
// own .git: the owner's global ones, a repository's above the workspace, and a linked work tree's.
// Its paths are absolute.
type hookSearch struct {
	g *Guard
	// b is a copy of the baseline, which gains the files and folders that are found.
	b *baseline
}

// withDistantHooks is worked out afresh each time, since a command can add a work tree.
func (g *Guard) withDistantHooks(b *baseline, found places) *baseline {
	s := hookSearch{g, &baseline{Items: b.Items, Files: maps.Clone(b.Files), HookDirs: slices.Clone(b.HookDirs)}}
	home := g.Paths.OwnerHome
	global := s.hooksPaths(maxIncludeDepth, os.Getenv("GIT_CONFIG_GLOBAL"), "/etc/gitconfig", filepath.Join(home, ".gitconfig"),
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "config"))
	// Every repository of the owner's runs those that are named by an absolute path.
	s.watchHooks(home, slices.DeleteFunc(slices.Clone(global), func(path string) bool { return !filepath.IsAbs(path) }))
	for dir, place := range found {
		switch top := g.Absolute(dir); {
		case slices.ContainsFunc(place.autorun, func(name string) bool { return strings.EqualFold(name, ".git") }):
			s.watchHooks(top, slices.Concat(global, s.hooksOfWorkTree(top)))
		case place.isGitDir && strings.EqualFold(filepath.Base(dir), ".git"):
			s.watchHooks(filepath.Dir(top), global)
		case place.isGitDir:
			s.watchHooks(top, global)
		}
	}
	for top := g.Paths.Workspace; top != filepath.Dir(top); {
		if top = filepath.Dir(top); (workspace.HostFiles{}).Exists(filepath.Join(top, ".git")) {
			s.watchHooks(top, slices.Concat(global, s.hooksOfWorkTree(top)))
		}
	}
	return s.b
}

// hooksOfWorkTree returns the folders that a work tree's repository takes hooks from.
func (s hookSearch) hooksOfWorkTree(top string) []string {
	gitDir := filepath.Join(top, ".git")
	if !workspace.IsDir(gitDir) {
		if gitDir = s.pointedTo(gitDir); gitDir == "" {
			return nil
		}
	}
	common := cmp.Or(s.pointedTo(filepath.Join(gitDir, "commondir")), gitDir)
	return append(s.hooksPaths(maxIncludeDepth, filepath.Join(common, "config"), filepath.Join(gitDir, "config.worktree")), filepath.Join(common, "hooks"))
}

// pointedTo returns where a pointer leads, or "" if it is missing or about to be swept away.
func (s hookSearch) pointedTo(pointer string) string {
	path, inside := s.relative(pointer)
	it := s.g.readItem(path)
	if !it.Exists || it.Opaque || inside && !s.g.harmless(path, gitPointer, it, s.b.Items[path]).equal(it) {
		return ""
	}
	return workspace.HostFiles{}.Resolve(s.from(filepath.Dir(pointer), pointerTarget(path, it)))
}

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// hooksPaths returns the values of core.hooksPath in some files and in all that they may include. Of a
// file in the workspace, only what is approved counts.
func (s hookSearch) hooksPaths(depth int, files ...string) (values []string) {
	for _, file := range files {
		if depth < 0 || !filepath.IsAbs(file) {
			continue
		}
		s.g.watchFile(s.b, ".", s.inward(file), gitConfig)
		path, inside := s.relative(workspace.HostFiles{}.Resolve(file))
		it := s.b.Items[path]
		if !inside {
			it = s.g.readItem(path)
		}
		policy.FilterGitConfig(string(it.Content), func(setting policy.GitSetting) bool {
			value := strings.Trim(setting.Value, `"`)
			if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
				value = filepath.Join(s.g.Paths.OwnerHome, rest)
			}
			switch setting.Name {
			case "include.path", "includeif.path":
				values = append(values, s.hooksPaths(depth-1, s.from(filepath.Dir(file), value))...)
			case "core.hookspath":
				values = append(values, hookFolders(value)...)
			}
			return true
		})
	}
	return values
}

// watchHooks watches as much of a work tree's hooks as lies in the workspace.
func (s hookSearch) watchHooks(top string, folders []string) {
	for _, folder := range folders {
		folder = s.from(top, folder)
		s.g.watchHookDir(s.b, ".", s.inward(folder))
		resolved := workspace.HostFiles{}.Resolve(folder)
		if _, inside := s.relative(resolved); inside {
			continue
		}
		entries, _ := workspace.HostFiles{}.ReadDir(resolved)
		for _, entry := range entries {
			if !policy.IsHook(resolved, entry.Name()) {
				continue
			}
			if target, err := os.Readlink(filepath.Join(resolved, entry.Name())); err == nil {
				s.g.watchFile(s.b, ".", s.inward(s.from(resolved, target)), executable)
			}
			for _, settings := range hookManagerSettings() {
				s.g.watchFile(s.b, ".", filepath.Join(top, settings), executable)
			}
		}
	}
}

// hookFolders returns the folders whose files run if core.hooksPath has this value.
func hookFolders(hooksPath string) []string {
	if filepath.Base(hooksPath) == "_" { // Husky's stubs run the scripts one folder up.
		return []string{hooksPath, filepath.Dir(hooksPath)}
	}
	return []string{hooksPath}
}

// hookManagerSettings list what an installed hook manager runs.
func hookManagerSettings() []string {
	return []string{".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml"}
}

// from leaves ".." in name, since it may follow a symlink.
func (hookSearch) from(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return dir + string(filepath.Separator) + name
}

// inward resolves a path that comes into the workspace only through a symlink outside it.
func (s hookSearch) inward(path string) string {
	if _, inside := s.relative(filepath.Clean(path)); inside {
		return path
	}
	return workspace.HostFiles{}.Resolve(path)
}

// relative returns a path as the baseline names it.
func (s hookSearch) relative(path string) (_ string, inside bool) {
	return filepath.FromSlash(s.g.Paths.Display(path)), s.g.Paths.Contains(s.g.Paths.Workspace, path)
}
