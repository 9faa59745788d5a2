package workspace

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Scope is a part of the workspace: some paths and the folders above them, in the order of a survey. A
// .git among them counts with all that is in it, since a repository is one thing.
type Scope []string

// Whole is the scope that has every path.
var Whole Scope

// ScopeOf returns the least scope that has the paths, which are as a survey gives them.
func ScopeOf(paths ...string) Scope {
	s, listed := Scope{}, map[string]bool{".": true}
	for _, name := range paths {
		for name = cmp.Or(GitDirOf(name), name); !listed[name]; name = path.Dir(name) {
			s, listed[name] = append(s, name), true
		}
	}
	slices.SortFunc(s, ComparePaths)
	return s
}

// GitDirOf returns the .git directory that path lies in, or "".
func GitDirOf(path string) string {
	if at := strings.Index("/"+path, "/.git/"); at >= 0 {
		return path[:at] + ".git"
	}
	return ""
}

// MarksRepository reports whether git may take a folder for a repository, whatever it is called, for holding this name.
func MarksRepository(name string) bool {
	return slices.Contains([]string{".git", "objects", "refs", "commondir"}, strings.ToLower(name))
}

// With returns the scope that has the paths of both.
func (s Scope) With(other Scope) Scope {
	if s == nil || other == nil {
		return Whole
	}
	return ScopeOf(slices.Concat(s, other)...)
}

// Has reports whether path is in the scope.
func (s Scope) Has(path string) bool {
	if s == nil {
		return true
	}
	_, found := slices.BinarySearchFunc(s, cmp.Or(GitDirOf(path), path), ComparePaths)
	return found
}

// Covers reports whether all of other is in the scope.
func (s Scope) Covers(other Scope) bool {
	return s == nil || other != nil && !slices.ContainsFunc(other, func(path string) bool { return !s.Has(path) })
}

// after returns the paths that come after path.
func (s Scope) after(path string) Scope {
	i, found := slices.BinarySearchFunc(s, path, ComparePaths)
	if found {
		i++
	}
	return s[i:]
}

// Reaches reports whether the scope may have a path between two others, either of which may be "" for no bound.
func (s Scope) Reaches(after, before string) bool {
	if s == nil || GitDirOf(after+"/") != "" && s.Has(after) {
		return true
	}
	rest := s.after(after)
	return len(rest) > 0 && (before == "" || ComparePaths(rest[0], before) < 0)
}

// describeIn returns what the scope has in dir, whose paths start with prefix, in no order.
func (s Scope) describeIn(dir *os.Root, prefix string) (infos []fs.FileInfo, _ error) {
	if s == nil || GitDirOf(prefix) != "" {
		return describeAll(dir)
	}
	for _, path := range s.after(strings.TrimSuffix(prefix, "/")) {
		name, inside := strings.CutPrefix(path, prefix)
		if !inside {
			break
		}
		if strings.Contains(name, "/") {
			continue
		}
		if info, err := dir.Lstat(name); err == nil {
			infos = append(infos, info)
		} else if !os.IsNotExist(err) {
			return nil, err
		}
	}
	return infos, nil
}

// ScopeOfWrite returns the part of the workspace that writing the file at resolved can change. That is
// all of it if a new name alters how its neighbours are regarded, or an old one is spelt another way.
func (w *Workspace) ScopeOfWrite(resolved string) Scope {
	if !w.Paths.Contains(w.Paths.Workspace, resolved) {
		return ScopeOf()
	}
	target := w.Paths.Display(resolved)
	for step := target; step != "."; step = path.Dir(step) {
		dir, name := path.Dir(step), path.Base(step)
		if (HostFiles{}).Exists(w.Absolute(step)) {
			if !w.isSpeltAsStored(dir, name) {
				return Whole
			}
		} else if MarksRepository(name) || strings.EqualFold(name, rebuildableMarker(path.Base(dir))) {
			return Whole
		}
	}
	return ScopeOf(target)
}

// isSpeltAsStored tells a name from one that only a file system's disregard of case or accents' encoding finds.
func (w *Workspace) isSpeltAsStored(dir, name string) bool {
	otherCase := strings.ToUpper(name)
	if otherCase == name {
		otherCase = strings.ToLower(name)
	}
	isASCII := !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
	if isASCII && (otherCase == name || !(HostFiles{}).Exists(w.Absolute(path.Join(dir, otherCase)))) {
		return true
	}
	entries, _ := HostFiles{}.ReadDir(w.Absolute(dir))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
}
