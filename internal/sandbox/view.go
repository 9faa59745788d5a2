package sandbox

import (
	"maps"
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
}

// systemPaths are what programs need in order to run. /etc is taken piece by piece, since much of
// it is secret, and root can read all of it even without capabilities.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /snap /sys/devices/system/cpu
	/etc/ld.so.cache /etc/alternatives /etc/localtime /etc/os-release /etc/protocols /etc/services /etc/mime.types /etc/fonts
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies /var/lib/ca-certificates
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
	/System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Developer /Library/Frameworks
	/Library/Java /Applications/Xcode.app /private/var/db/dyld /private/var/db/timezone /private/var/db/xcode_select_link /private/var/select
	/Library/Preferences/com.apple.dt.Xcode.plist /usr/local/etc/ca-certificates /usr/local/etc/openssl@3/openssl.cnf /usr/local/etc/openssl@3/cert.pem`

// systemPatterns are the settings that distributions move out of a language's own folder.
var systemPatterns = []string{"python3*", "java*", "perl", "R"}

// systemSecrets are where software that is installed below /usr keeps its credentials and data.
var systemSecrets = []string{"/usr/etc", "/usr/local/etc", "/usr/local/var"}

// prefixFolders are the parts of an installation, beside its bin folder, that hold no credentials.
// They cover plain prefixes, nvm, pyenv and its kin, asdf, Homebrew, conda and JDKs.
const prefixFolders = `bin sbin lib lib64 libexec include share pyvenv.cfg
	shims versions version plugins pyenv.d rbenv.d installs Cellar opt Frameworks ssl/cacert.pem
	etc/ca-certificates etc/openssl@3/openssl.cnf etc/openssl@3/cert.pem conf/security conf/logging conf/logging.properties jmods release`

func (s *Sandbox) view() view {
	paths := s.options.Paths
	v := view{Write: s.writable(), Links: map[string]string{}}
	var granted []string
	if only := s.options.Only; only != nil {
		v.Write, granted = append(slices.Clone(only.Write), s.homeDir(), s.tempDir()), only.Read
		maps.Copy(v.Links, only.links)
	} else if s.options.SkillsDir != "" {
		granted = []string{s.options.SkillsDir}
	}
	for _, hidden := range slices.Concat(paths.Private(), systemSecrets) {
		if _, err := os.Lstat(hidden); err == nil {
			v.Hidden = append(v.Hidden, hidden)
		}
	}
	wanted := strings.Fields(systemPaths)
	etc, _ := os.ReadDir("/etc")
	for _, entry := range etc {
		if slices.ContainsFunc(systemPatterns, func(pattern string) bool { ok, _ := filepath.Match(pattern, entry.Name()); return ok }) {
			wanted = append(wanted, "/etc/"+entry.Name())
		}
	}
	for _, name := range certificateVariables {
		wanted = append(wanted, s.options.Getenv(name))
	}
	wanted = slices.Concat(wanted, s.toolchains(), s.options.ReadPaths)
	slices.Sort(wanted)
	for _, path := range slices.Compact(wanted) {
		resolved, ok := s.outOfReach(path)
		if !ok || s.mustStayHidden(resolved) {
			continue
		}
		if resolved != path {
			v.Links[path] = resolved
		}
		v.Read = append(v.Read, resolved)
	}
	v.Read = append(v.Read, granted...)
	slices.Sort(v.Read)
	all := slices.Compact(v.Read)
	v.Read = []string{s.gitDir()}
	for _, path := range all {
		if !v.covers(paths.Contains, all, path) {
			v.Read = append(v.Read, path)
		}
	}
	return v
}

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

func below(dir, path string) bool { return strings.HasPrefix(path, dir+"/") }

// covers reports whether another of all gives path already, with nothing hidden in between.
func (v view) covers(contains func(dir, path string) bool, all []string, path string) bool {
	return slices.ContainsFunc(all, func(dir string) bool {
		return dir != path && contains(dir, path) &&
			!slices.ContainsFunc(v.Hidden, func(hidden string) bool { return contains(dir, hidden) && contains(hidden, path) })
	})
}

func (s *Sandbox) mustStayHidden(resolved string) bool {
	paths := s.options.Paths
	return paths.Contains(resolved, paths.OwnerHome) || slices.ContainsFunc(paths.Private(), func(private string) bool {
		// nvm and others install below ~/.config where XDG_CONFIG_HOME is set.
		holdsToolchains := private == filepath.Join(paths.OwnerHome, ".config") && resolved != private
		return paths.Contains(private, resolved) && !holdsToolchains
	})
}

// toolchains lists what the programs on the search path are made of. Most of it need not exist.
func (s *Sandbox) toolchains() []string {
	var paths, seen []string
	for _, name := range []string{"toolchains", "settings.toml", "update-hashes", "downloads", "tmp"} {
		paths = append(paths, filepath.Join(s.rustupHome(), name))
	}
	addPrefixOf := func(bin string) {
		if !slices.Contains(seen, bin) && !strings.HasPrefix(bin, "/usr/") && filepath.Dir(bin) != "/" {
			seen = append(seen, bin)
			paths = append(paths, s.installation(bin)...)
		}
	}
	for _, dir := range s.searchPath() {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			continue
		}
		paths = append(paths, dir)
		addPrefixOf(dir)
		addPrefixOf(resolved)
		if resolved == "/usr/bin" || resolved == "/usr/sbin" {
			continue // Thousands of entries, and none leads out of the system.
		}
		// pipx, uv and hand-made installations link their programs from elsewhere.
		for _, target := range linkTargets(resolved) {
			for _, program := range linkChain(target) {
				if filepath.Dir(program) != resolved && !strings.HasPrefix(program, "/usr/") {
					paths = append(paths, program)
					addPrefixOf(filepath.Dir(program))
				}
			}
		}
	}
	return paths
}

// linkTargets returns where the symlinks in dir point, each place once.
func linkTargets(dir string) (targets []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink {
			continue
		}
		target, _ := os.Readlink(filepath.Join(dir, entry.Name()))
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		targets = append(targets, target)
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// linkChain returns path and where it ends, if it is a program.
func linkChain(path string) []string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return nil
	}
	end, _ := filepath.EvalSymlinks(path)
	return slices.Compact([]string{path, end})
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
