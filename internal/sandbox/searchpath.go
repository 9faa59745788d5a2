package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// standardPath serves where baihu is started with no PATH, as some service managers do.
const standardPath = "/usr/local/bin:/usr/bin:/bin"

// findSearchPath keeps the directories of baihu's own PATH that no command can write (C4).
func (s *Sandbox) findSearchPath() []string {
	path := s.options.Getenv("PATH")
	if path == "" {
		path = standardPath
	}
	var dirs []string
	for _, dir := range filepath.SplitList(path) {
		dir = filepath.Clean(dir)
		if _, ok := s.outOfReach(dir); ok && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// outOfReach reports whether path is absolute and exists, and commands can change neither it nor where it leads.
func (s *Sandbox) outOfReach(path string) (resolved string, _ bool) {
	// Most paths that are tried do not exist, which one call can tell.
	if _, err := os.Lstat(path); err != nil || !filepath.IsAbs(path) {
		return "", false
	}
	resolved, err := filepath.EvalSymlinks(path)
	return resolved, err == nil && !slices.ContainsFunc(s.writable(), func(dir string) bool {
		return s.options.Paths.Contains(dir, path) || s.options.Paths.Contains(dir, resolved)
	})
}

func (s *Sandbox) writable() []string {
	dirs := []string{s.options.Paths.Workspace, s.homeDir(), s.tempDir()}
	if s.options.Only != nil {
		return append(dirs, s.options.Only.Write...)
	}
	return dirs
}

// SearchPath is the PATH that commands get.
func (s *Sandbox) SearchPath() string {
	return strings.Join(s.searchPath(), string(filepath.ListSeparator))
}

// LookPath returns the file that a program's bare name stands for, or "".
func (s *Sandbox) LookPath(name string) string {
	for _, dir := range s.searchPath() {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			if _, ok := s.outOfReach(path); ok {
				return path
			}
		}
	}
	return ""
}

// IsInstalled is [Sandbox.LookPath] for a decision, which may ask many times. What is run is looked up anew.
func (s *Sandbox) IsInstalled(name string) bool {
	_, known := s.installed.Load(name)
	if !known && s.LookPath(name) != "" {
		s.installed.Store(name, true)
		return true
	}
	return known
}

// ActiveEnvironment returns the folder of programs of the virtual environment that was active when baihu
// started, if it is in the workspace, or "". Commands can write there, so only bash has it on its PATH.
func (s *Sandbox) ActiveEnvironment() string {
	paths := s.options.Paths
	prefix := cmp.Or(s.options.Getenv("VIRTUAL_ENV"), s.options.Getenv("CONDA_PREFIX"))
	if prefix == "" || s.options.Only != nil {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(prefix); err == nil && paths.Contains(paths.Workspace, resolved) {
		return filepath.Join(resolved, "bin")
	}
	return ""
}
