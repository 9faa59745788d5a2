package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// view is the part of the file system that commands get. Its paths exist and have no symlinks. Where
// they nest, the deepest one decides.
type view struct {
	Read, Write, Hidden []string
	// Links maps the names that programs use for readable paths to the real ones.
	Links map[string]string
	// Repository, if set, is open to commands as far as the supervisor lets them.
	Repository *repository
}

// prefixFolders are the parts of an installation, beside its bin folder, that hold no credentials.
// They cover plain prefixes, nvm, pyenv and its kin, asdf, Homebrew, conda and JDKs.
const prefixFolders = `bin sbin lib lib64 libexec include share pyvenv.cfg
	shims versions version plugins pyenv.d rbenv.d installs Cellar opt Frameworks ssl/cacert.pem
	etc/ca-certificates etc/openssl@3/openssl.cnf etc/openssl@3/cert.pem conf/security conf/logging conf/logging.properties jmods release
	boot x86_64-conda-linux-gnu aarch64-conda-linux-gnu`

// pinned lists the folders that commands may write in but not move or remove: the writable ones
// themselves, and those that would carry a hidden path off to a name that is not hidden.
func (v view) pinned() []string {
	pinned := slices.Clone(v.Write)
	for _, hidden := range v.Hidden {
		for _, dir := range v.Write {
			for parent := filepath.Dir(hidden); below(dir, parent); parent = filepath.Dir(parent) {
				pinned = append(pinned, parent)
			}
		}
	}
	return pinned
}

func below(dir, path string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && rest != "" && (rest[0] == '/' || dir == "/")
}

func within(dir, path string) bool { return dir == path || below(dir, path) }

type access int

const (
	noAccess access = iota
	mayRead
	mayWrite
)

func (v view) accessTo(path string) access {
	deepest, allowed := -1, noAccess
	consider := func(dirs []string, given access) {
		for _, dir := range dirs {
			if len(dir) >= deepest && within(dir, path) {
				deepest, allowed = len(dir), given
			}
		}
	}
	consider(v.Read, mayRead)
	consider(v.Write, mayWrite)
	consider(v.Hidden, noAccess)
	return allowed
}

func (s *Sandbox) mustStayHidden(resolved string) bool {
	paths := s.options.Paths
	return paths.Contains(resolved, paths.OwnerHome) || slices.ContainsFunc(paths.Private(), func(private string) bool {
		// nvm and others install below ~/.config where XDG_CONFIG_HOME is set.
		holdsToolchains := private == filepath.Join(paths.OwnerHome, ".config") && resolved != private
		return paths.Contains(private, resolved) && !holdsToolchains
	})
}

// installation lists the parts of the installation that the folder bin belongs to.
func (s *Sandbox) installation(bin string) []string {
	prefix, home := filepath.Dir(bin), s.options.Paths.OwnerHome
	switch name := filepath.Base(bin); {
	case name != "bin" && name != "sbin" && name != "shims" && name != "libexec", prefix == home:
		return nil
	case prefix == filepath.Join(home, ".local"):
		// Its share folder holds keyrings and histories.
		return []string{filepath.Join(prefix, "lib"), filepath.Join(prefix, "share", "uv", "python")}
	}
	if _, err := os.Stat(filepath.Join(prefix, "pkg", "tool")); err == nil {
		return []string{prefix} // A Go installation.
	}
	var paths []string
	for folder := range strings.FieldsSeq(prefixFolders) {
		paths = append(paths, filepath.Join(prefix, folder))
	}
	return paths
}
