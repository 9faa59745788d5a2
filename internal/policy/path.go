package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/authority"
)

// SystemDirs are always blocked, but for the workspace if it lies below one.
var SystemDirs = []string{
	"/etc", "/root", "/home", "/usr", "/bin", "/sbin", "/lib", "/opt", "/boot", "/dev", "/proc", "/sys", "/var", "/tmp",
}

// privateDirs, in the home directory, are always blocked.
var privateDirs = []string{".ssh", ".gnupg", ".aws", ".config"}

// StateFolder is the folder of baihu's own directory that holds everything but its top-level files.
// The default workspace is its sibling.
const StateFolder = "state"

// Layout says where things are. Every path is absolute, except that a forbidden one may be relative
// to the workspace.
type Layout struct {
	Workspace     string
	OwnerHome     string
	BaihuHome     string
	Forbidden     []string
	WorkspaceOnly bool
	// FoldCase is set where file names that differ only in case are the same file.
	FoldCase bool
}

// Paths holds the rules for file access.
type Paths struct {
	// Layout has its symlinks resolved.
	Layout
	// Hidden are the real paths that are kept from one authority.
	Hidden []string
	// takesAbsolute lets an absolute path lead into the workspace.
	takesAbsolute bool
	files         Files
	// workspaceAlias is the workspace as the owner wrote it.
	workspaceAlias string
	system         []string
	private        []string
	// windows adds that system's rules for names.
	windows bool
}

// NewPaths resolves a layout, and rejects a workspace that would expose what must stay blocked.
func NewPaths(layout Layout, files Files) (Paths, error) {
	p := Paths{Layout: layout, files: files, workspaceAlias: layout.Workspace, windows: filepath.Separator == '\\'}
	p.Workspace = files.Resolve(layout.Workspace)
	p.OwnerHome = files.Resolve(layout.OwnerHome)
	p.BaihuHome = files.Resolve(layout.BaihuHome)
	system := SystemDirs
	if p.windows {
		system = slices.Concat(system, windowsSystemDirs(p.OwnerHome))
	}
	for _, dir := range system {
		p.system = append(p.system, dir, files.Resolve(dir))
	}
	for _, name := range privateDirs {
		p.private = append(p.private, files.Resolve(filepath.Join(p.OwnerHome, name)))
	}
	p.Forbidden = nil
	for _, path := range layout.Forbidden {
		if !isAbsolute(path) {
			path = filepath.Join(p.Workspace, path)
		}
		p.Forbidden = append(p.Forbidden, files.Resolve(path))
	}
	return p, p.validateWorkspace()
}

func (p Paths) validateWorkspace() error {
	if p.Workspace == "" {
		return fmt.Errorf("the workspace %s is a loop of symlinks", p.workspaceAlias)
	}
	for _, dir := range slices.Concat([]string{p.OwnerHome, p.BaihuHome}, p.system) {
		if p.Contains(p.Workspace, dir) {
			return fmt.Errorf("the workspace %s may not be or contain %s (F3)", p.workspaceAlias, dir)
		}
	}
	for _, dir := range slices.Concat(p.private, []string{filepath.Join(p.BaihuHome, StateFolder)}) {
		if p.Contains(dir, p.Workspace) {
			return fmt.Errorf("the workspace %s may not lie in %s (F3)", p.workspaceAlias, dir)
		}
	}
	return nil
}

// For returns the rules as they hold for an authority. Only the owner, alone, gets the private instruction files.
func (p Paths) For(a authority.Authority) Paths {
	names := a.Hidden()
	for _, file := range InstructionFiles {
		if file.Private && (!a.IsOwner() || !a.IsPrivate()) {
			names = append(names, file.Name)
		}
	}
	p.Hidden = nil
	for _, name := range names {
		path := filepath.Join(p.Workspace, name)
		if resolved := p.files.Resolve(path); resolved != path && resolved != p.Workspace && p.Contains(p.Workspace, resolved) {
			p.Hidden = append(p.Hidden, resolved)
		}
		p.Hidden = append(p.Hidden, path)
	}
	return p
}

// Private lists what stays hidden even where it lies inside something that is readable.
func (p Paths) Private() []string {
	notAboveWorkspace := slices.DeleteFunc(slices.Concat(p.private, p.Forbidden), func(path string) bool {
		return path == "" || p.Contains(path, p.Workspace) || slices.Contains(p.system, path)
	})
	return append(notAboveWorkspace, p.BaihuHome)
}

// Check decides about the path name as seen from dir, a real path in the workspace. If it allows,
// resolved is the absolute path without symlinks, and the only thing that may be opened.
func (p Paths) Check(dir, name string) (resolved string, _ Decision) {
	if strings.ContainsRune(name, 0) {
		return "", deny("F1", "a path may not contain a NUL byte")
	}
	if p.windows {
		// Before anything is looked up: merely to look at a UNC path is to contact its host.
		if decision := checkWindowsName(name); decision.Verdict != Allow {
			return "", decision
		}
	}
	path := name
	if name == "~" || strings.HasPrefix(filepath.ToSlash(name), "~/") {
		path = p.OwnerHome + name[1:]
	}
	switch {
	case isAbsolute(path) && p.takesAbsolute:
	case isAbsolute(path) && p.WorkspaceOnly:
		return "", p.refuseAbsolute(dir, name, filepath.Clean(path))
	case p.WorkspaceOnly && !filepath.IsLocal(filepath.Join(p.Display(dir), name)):
		return "", deny("F1", "%q leads out of the workspace; use a path that stays inside it", name)
	case !isAbsolute(path):
		// Not filepath.Join: it would drop "link/.." before the link is followed.
		path = dir + string(filepath.Separator) + name
	}
	resolved = p.files.Resolve(path)
	if decision := p.Reach(name, resolved); decision.Verdict != Allow {
		return "", decision
	}
	return resolved, allow("F1", "the path is allowed")
}

func (p Paths) refuseAbsolute(dir, name, path string) Decision {
	if p.Contains(p.workspaceAlias, path) {
		path = p.Workspace + path[len(p.workspaceAlias):]
	}
	if relative, err := filepath.Rel(dir, path); err == nil && p.Contains(p.Workspace, path) {
		return deny("F1", "%q is an absolute path; use the relative path %q", name, filepath.ToSlash(relative))
	}
	// Small models take the workspace for the root.
	if inside := filepath.Join(dir, path); filepath.Dir(path) != path && p.Reach(name, inside).Verdict == Allow && p.files.Resolve(inside) == inside && p.files.Exists(inside) {
		return deny("F1", "%q is outside the workspace; if you meant the one inside it, call again with %q", name, filepath.ToSlash(path[1:]))
	}
	return deny("F1", "%q is outside the workspace; use a relative path inside it", name)
}

// Reach decides about resolved, the symlink-free path that name leads to.
func (p Paths) Reach(name, resolved string) Decision {
	if resolved == "" {
		return deny("F1", "%q is a loop of symlinks; name a real file", name)
	}
	inside := p.Contains(p.Workspace, resolved)
	if !inside && p.WorkspaceOnly {
		return deny("F1", "%q leads out of the workspace through a symlink; use a path that stays inside it", name)
	}
	if short := p.shortNameIn(resolved); short != "" {
		return deny("F2", "%q has the short name %s in it, which could hide a blocked path; use the full name", name, short)
	}
	if slices.ContainsFunc(p.Hidden, func(hidden string) bool { return p.Contains(hidden, resolved) }) {
		return deny("H5", "%q is private to the owner, and can be used only where nobody else reads the answer", name)
	}
	for _, list := range [][]string{p.private, p.Forbidden, {p.BaihuHome}, p.system} {
		for _, blocked := range list {
			// The workspace is exempt from a blocked directory above it, not from one inside it.
			if p.Contains(blocked, resolved) && (!inside || !p.Contains(blocked, p.Workspace)) {
				return deny("F2", "%q is in %s, which is always blocked; use another path in the workspace", name, p.Display(blocked))
			}
		}
	}
	return allow("F1", "the path is allowed")
}

// BlocksNothingIn reports whether [Paths.Reach] allows all that is directly in a directory that it allows, as the
// directory spells it.
func (p Paths) BlocksNothingIn(dir string) bool {
	for _, list := range [][]string{p.Hidden, p.private, p.Forbidden, {p.BaihuHome}, p.system} {
		if slices.ContainsFunc(list, func(blocked string) bool { return p.Contains(dir, blocked) }) {
			return false
		}
	}
	return true
}

// Contains reports whether path is dir or lies below it, comparing whole components.
func (p Paths) Contains(dir, path string) bool {
	if dir == "" || len(path) < len(dir) {
		return false
	}
	head, rest := path[:len(dir)], path[len(dir):]
	if head != dir && (!p.FoldCase || !strings.EqualFold(head, dir)) {
		return false
	}
	return rest == "" || rest[0] == filepath.Separator || dir[len(dir)-1] == filepath.Separator
}

// Display returns resolved as the model should name it: relative, if it is in the workspace.
func (p Paths) Display(resolved string) string {
	if !p.Contains(p.Workspace, resolved) {
		return resolved
	}
	return filepath.ToSlash(filepath.Clean("." + resolved[len(p.Workspace):]))
}

// isHomeSetting reports whether resolved is among the home directory's dot files, such as .zshrc, which
// are reachable if the home lies outside the system directories and workspace_only is off.
func (p Paths) isHomeSetting(resolved string) bool {
	return p.Contains(p.OwnerHome, resolved) && !p.Contains(p.Workspace, resolved) &&
		strings.HasPrefix(resolved[len(p.OwnerHome):], string(filepath.Separator)+".")
}

func isAbsolute(name string) bool {
	return strings.HasPrefix(filepath.ToSlash(name), "/") || filepath.VolumeName(name) != ""
}
