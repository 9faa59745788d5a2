package autorun

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// itemKind says how the content of a watched file is judged.
type itemKind string

const (
	executable itemKind = "executable"
	gitConfig  itemKind = "git-config"
	// gitPointer is a .git or commondir file, or a symlink in place of one.
	gitPointer itemKind = "git-pointer"
	// waypoint lies on a path that something approved names. A new symlink there would redirect it.
	waypoint itemKind = "waypoint"
)

// item is the state of a watched file. The zero value is a missing one.
type item struct {
	// Kind is what it was approved as.
	Kind itemKind    `json:"kind,omitempty"`
	Mode fs.FileMode `json:"mode"`
	// Content is the target, for a symlink, and the size and change time, for an opaque file.
	Content []byte `json:"content"`
	Exists  bool   `json:"exists"`
	// Opaque is set if the content could not be read.
	Opaque bool `json:"opaque,omitempty"`
}

func (i item) isLink() bool { return i.Mode&fs.ModeSymlink != 0 }

func (i item) equal(other item) bool {
	return i.Exists == other.Exists && i.Mode == other.Mode && i.Opaque == other.Opaque && bytes.Equal(i.Content, other.Content)
}

// baseline is what the owner's tools ran before a command started, and so is approved. Its
// paths are relative to the workspace. Its JSON form is kept on disk until the last sweep is done.
type baseline struct {
	Taken time.Time    `json:"taken"`
	Items byPath[item] `json:"items"`
	// Files and HookDirs are where approved symlinks and settings lead.
	Files    byPath[itemKind] `json:"files"`
	HookDirs []string         `json:"hook_dirs"`
	// Folders are those above the items, by which a move is known.
	Folders byPath[workspace.Identity] `json:"folders"`
	// Instructions are the contents of the instruction files.
	Instructions map[string][]byte `json:"instructions"`
	// OnlyJobs is set if the model has changed nothing since CommandsEnded but through the jobs that are still running.
	OnlyJobs      bool      `json:"only_jobs,omitempty"`
	CommandsEnded time.Time `json:"commands_ended,omitzero"`
	// Unaccounted is set from when the journal of a turn that died is dropped until the next sweep.
	Unaccounted bool `json:"unaccounted,omitempty"`
	// Reach is the folders in which the commands can commit, by their real paths.
	Reach byPath[bool] `json:"reach,omitempty"`
}

// byPath is a map whose keys survive JSON even if they are not UTF-8.
type byPath[T any] map[string]T

func (m byPath[T]) MarshalJSON() ([]byte, error) {
	escaped := map[string]T{}
	for path, value := range m {
		escaped[url.PathEscape(path)] = value
	}
	return json.Marshal(escaped)
}

func (m *byPath[T]) UnmarshalJSON(data []byte) error {
	var escaped map[string]T
	err := json.Unmarshal(data, &escaped)
	*m = byPath[T]{}
	for key, value := range escaped {
		path, unescapeErr := url.PathUnescape(key)
		(*m)[path], err = value, errors.Join(err, unescapeErr)
	}
	return err
}

func (g *Guard) takeBaseline(found places, started time.Time) *baseline {
	b := &baseline{Taken: started, Items: map[string]item{}, Files: map[string]itemKind{}, Folders: byPath[workspace.Identity]{}}
	g.adopt(b, found, nil)
	return b
}

// adopt approves the watched files as they are now, but for those in except.
func (g *Guard) adopt(b *baseline, found places, except map[string]itemKind) {
	// Each round may lead to more files: a setting to a folder, a hook in it to a script.
	// A waypoint may turn out to be more, so each is approved once for each kind.
	adopted := map[[2]string]bool{}
	for grew := true; grew; {
		grew = false
		for path, kind := range g.watched(b, found) {
			key := [2]string{path, string(kind)}
			if adopted[key] || except[path] != "" {
				continue
			}
			adopted[key] = true
			if it := g.readItem(path); it.Exists && (kind != waypoint || it.isLink()) {
				g.approve(b, path, kind, it)
				grew = true
			}
		}
	}
}

// approve adds an item to the baseline, and watches what it leads to.
func (g *Guard) approve(b *baseline, path string, kind itemKind, it item) {
	it.Kind = kind
	b.Items[path] = it
	dir, name := filepath.Split(path)
	watchWay := func(target string) bool { _, inside := g.watchWay(b, dir, target); return inside }
	if it.isLink() {
		watchWay(string(it.Content))
	}
	switch {
	case it.isLink() && name == "hooks":
		g.watchHookDir(b, ".", path)
	case it.isLink() && policy.ToolSettings(name) != nil:
		for _, settings := range policy.ToolSettings(name) {
			g.watchFile(b, path, settings, executable)
		}
	case kind == waypoint:
	case it.isLink():
		g.watchFile(b, ".", path, kind)
	case kind == gitPointer:
		watchWay(pointerTarget(path, it))
	case kind == gitConfig:
		policy.FilterGitConfig(string(it.Content), func(setting policy.GitSetting) bool {
			value := strings.Trim(setting.Value, `"`)
			switch setting.Name {
			case "include.path", "includeif.path":
				g.watchFile(b, dir, value, gitConfig)
			case "core.hookspath":
				for _, folder := range hookFolders(value) {
					g.watchHookDir(b, filepath.Join(dir, ".."), folder)
				}
			default:
				setting.Inert(watchWay) // For the paths that it is inert by.
			}
			return true
		})
	}
	if filepath.Base(dir) == "hooks" && kind == executable {
		for _, config := range hookManagerSettings() {
			g.watchFile(b, filepath.Join(dir, "..", ".."), config, executable)
		}
	}
}

func (g *Guard) watchFile(b *baseline, dir, name string, kind itemKind) {
	if path, inside := g.watchWay(b, dir, name); inside {
		b.Files[path] = kind
	}
}

func (g *Guard) watchHookDir(b *baseline, dir, name string) {
	if path, inside := g.watchWay(b, dir, name); inside && !slices.Contains(b.HookDirs, path) {
		b.HookDirs = append(b.HookDirs, path)
	}
}

// watchWay is follow, and watches each step of the way that lies in the workspace.
func (g *Guard) watchWay(b *baseline, dir, name string) (path string, inside bool) {
	at, rest := workspace.SplitRoot(name, filepath.Join(g.Paths.Workspace, dir))
	for part := range strings.SplitSeq(rest, "/") {
		at = filepath.Join(at, part)
		if step := filepath.FromSlash(g.Paths.Display(at)); filepath.IsLocal(step) && b.Files[step] == "" {
			b.Files[step] = waypoint
		}
		at = workspace.HostFiles{}.Resolve(at)
	}
	return g.follow(dir, name)
}

// follow resolves name from dir, and reports whether it stays in the workspace both as written and
// in the end: /proc/self/cwd leads elsewhere for the owner's git than it does here.
func (g *Guard) follow(dir, name string) (path string, inside bool) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(g.Paths.Workspace, dir) + string(filepath.Separator) + name
	}
	resolved := workspace.HostFiles{}.Resolve(name)
	// A sweep could not look into what lies deeper.
	reachable := len(resolved) < workspace.MaxPathBytes/2
	return filepath.FromSlash(g.Paths.Display(resolved)), reachable &&
		g.Paths.Contains(g.Paths.Workspace, filepath.Clean(name)) && g.Paths.Contains(g.Paths.Workspace, resolved)
}

// watched lists the files that the owner's tools would run or obey. Some may not exist.
func (g *Guard) watched(b *baseline, found places) map[string]itemKind {
	b = g.withDistantHooks(b, found)
	files, hookDirs := b.Files, b.HookDirs
	for dir, l := range found {
		for _, name := range l.autorun {
			files[filepath.Join(dir, name)] = executable
			if strings.EqualFold(name, ".git") {
				files[filepath.Join(dir, name)] = gitPointer
			}
		}
		if l.isGitDir {
			files[filepath.Join(dir, "config")] = gitConfig
			files[filepath.Join(dir, "config.worktree")] = gitConfig
			files[filepath.Join(dir, "commondir")] = gitPointer
			hookDirs = append(hookDirs, filepath.Join(dir, "hooks"))
		}
	}
	for _, dir := range hookDirs {
		resolved := filepath.Join(g.Paths.Workspace, dir)
		if !workspace.IsDir(resolved) {
			files[dir] = executable // It counts if it is a symlink.
			continue
		}
		entries, err := workspace.HostFiles{}.ReadDir(resolved)
		if os.IsPermission(err) {
			g.scanner.unlock(dir)
			entries, _ = workspace.HostFiles{}.ReadDir(resolved)
		}
		for _, entry := range entries {
			if !entry.IsDir() && policy.IsHook(dir, entry.Name()) {
				files[filepath.Join(dir, entry.Name())] = executable
			}
		}
	}
	return files
}

// readItem takes an absolute path for a file outside the workspace.
func (g *Guard) readItem(path string) item {
	resolved := path
	if !filepath.IsAbs(path) {
		resolved = filepath.Join(g.Paths.Workspace, path)
	}
	info, err := os.Lstat(resolved)
	if err != nil || info.IsDir() {
		return item{}
	}
	it := item{Mode: info.Mode(), Exists: true}
	if it.isLink() {
		target, err := os.Readlink(resolved)
		it.Content, it.Opaque = []byte(target), err != nil
		return it
	}
	version, err := g.Load(resolved)
	if err == nil && !version.Exists {
		return item{} // It has just gone.
	}
	if it.Content, it.Opaque = version.Content, err != nil; it.Opaque {
		changed, _ := workspace.ChangeTime(info)
		it.Content = fmt.Append(nil, info.Size(), changed.UnixNano())
	}
	return it
}

// pointerTarget reads a pointer as git does. Only a .git file has the prefix.
func pointerTarget(path string, it item) string {
	target := strings.TrimRight(string(it.Content), "\r\n")
	if strings.EqualFold(filepath.Base(path), "commondir") {
		return target
	}
	return strings.TrimPrefix(target, "gitdir: ")
}

// harmless returns what may stay of it, given that approved was there before.
func (g *Guard) harmless(path string, kind itemKind, it, approved item) item {
	dir := filepath.Dir(path)
	inWorkspace := func(name string) bool { _, inside := g.follow(dir, name); return inside }
	switch {
	case !it.Exists || it.equal(approved), kind == waypoint && !it.isLink():
		return it
	case it.Opaque, it.isLink():
	case kind == gitPointer:
		if target := pointerTarget(path, it); inWorkspace(target) && !strings.ContainsAny(target, "\n\x00") {
			return it
		}
	case kind == gitConfig:
		before := map[policy.GitSetting]bool{}
		policy.FilterGitConfig(string(approved.Content), func(s policy.GitSetting) bool { before[s] = true; return true })
		it.Content = []byte(policy.FilterGitConfig(string(it.Content), func(s policy.GitSetting) bool {
			return before[s] || s.Inert(inWorkspace)
		}))
		return it
	case policy.IsInertSettings(path, it.Content):
		return it
	}
	return approved
}
