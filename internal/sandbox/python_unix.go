//go:build unix

package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// pythonHomes are where version managers install Python, below the owner's home.
const pythonHomes = `.local/share/uv/python .pyenv/versions .asdf/installs/python .local/share/mise/installs/python .rye/py`

// condaHomes are installations that are often left off the search path.
const condaHomes = `miniconda3 anaconda3 miniforge3 mambaforge`

// pythons lists the interpreters that a virtual environment may rest on. A command can edit the
// workspace's environments, so one of those counts only if it is older than any command.
func (s *Sandbox) pythons() (paths []string) {
	home, workspace := s.options.Paths.OwnerHome, s.options.Paths.Workspace
	for dir := range strings.FieldsSeq(pythonHomes) {
		paths = append(paths, filepath.Join(home, dir))
	}
	for dir := range strings.FieldsSeq(condaHomes) {
		paths = append(paths, filepath.Join(home, dir, "bin"), filepath.Join(home, dir, "lib"))
	}
	firstUse, err := os.Stat(s.firstUseFile())
	for _, dir := range []string{s.options.Getenv("VIRTUAL_ENV"), workspace + "/.venv", workspace + "/venv", workspace + "/env"} {
		settings := dir + "/pyvenv.cfg"
		_, owners := s.outOfReach(settings)
		if owners || err == nil && s.options.Only == nil && unchangedSince(settings, firstUse.ModTime()) {
			paths = append(paths, basePython(readSmall(settings))...)
		}
	}
	return paths
}

// basePython lists the parts of the Python that an environment's settings name, and nothing else that
// is installed with it: the settings may have come with a stranger's repository.
func basePython(settings string) (paths []string) {
	for line := range strings.Lines(settings) {
		key, bin, _ := strings.Cut(line, "=")
		if bin = strings.TrimSpace(bin); strings.TrimSpace(key) != "home" || !filepath.IsAbs(bin) {
			continue
		}
		for _, pattern := range []string{"python", "python[23]*", "../lib*/python[23].*", "../lib*/lib*.so*", "../lib/lib*.dylib", "../include/python[23].*"} {
			found, _ := filepath.Glob(filepath.Join(bin, pattern))
			paths = append(paths, found...)
		}
	}
	return paths
}
