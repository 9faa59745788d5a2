//go:build unix

package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemPaths are what programs need in order to run. /etc is taken piece by piece, since much of
// it is secret, and root can read all of it even without capabilities.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /snap /sys/devices/system/cpu
	/etc/ld.so.cache /etc/alternatives /etc/localtime /etc/os-release /etc/debian_version /etc/protocols /etc/services /etc/mime.types /etc/fonts
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies /var/lib/ca-certificates
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
	/etc/maven/m2.conf /etc/maven/logging
	/System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Developer /Library/Frameworks
	/Library/Java /Applications/Xcode.app /private/var/db/dyld /private/var/db/timezone /private/var/db/xcode_select_link /private/var/select
	/Library/Preferences/com.apple.dt.Xcode.plist /usr/local/etc/ca-certificates /usr/local/etc/openssl@3/openssl.cnf /usr/local/etc/openssl@3/cert.pem`

// systemPatterns are the settings that distributions move out of a language's own folder.
var systemPatterns = []string{"python3*", "java*", "perl", "R"}

// systemSecrets are where software that is installed below /usr keeps its credentials and data.
var systemSecrets = []string{"/usr/etc", "/usr/local/etc", "/usr/local/var"}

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
	if s.options.Only == nil {
		maven, gradleModules, gradleVersions := s.javaCaches()
		wanted, granted = append(wanted, maven, gradleModules, gradleVersions), append(granted, s.shelfDir())
	}
	if v.Repository = s.outsideRepository(); v.Repository != nil {
		wanted = append(wanted, v.Repository.readable(paths.Workspace)...)
	}
	wanted = slices.Concat(wanted, s.pythons(), s.xcodes(), s.toolchains(), s.options.ReadPaths)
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

// xcodes lists the developer tools that are selected on a Mac, to which /usr/bin/git and cc only pass a command on.
func (s *Sandbox) xcodes() (paths []string) {
	for _, selection := range []string{s.options.Getenv("DEVELOPER_DIR"), "/private/var/db/xcode_select_link", "/private/var/select/developer_dir"} {
		// The tools load frameworks from all over their app.
		if dir, ok := s.outOfReach(selection); ok {
			if bundle := strings.TrimSuffix(dir, "/Contents/Developer"); strings.HasSuffix(bundle, ".app") || filepath.Base(bundle) == "CommandLineTools" {
				paths = append(paths, bundle)
			}
		}
	}
	return paths
}

// covers reports whether another of all gives path already, with nothing hidden in between.
func (v view) covers(contains func(dir, path string) bool, all []string, path string) bool {
	return slices.ContainsFunc(all, func(dir string) bool {
		return dir != path && contains(dir, path) &&
			!slices.ContainsFunc(v.Hidden, func(hidden string) bool { return contains(dir, hidden) && contains(hidden, path) })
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

// readable lists what git needs of the folders above the workspace, and the hooks that it runs.
func (r *repository) readable(workspace string) (paths []string) {
	for dir := filepath.Dir(workspace); within(r.Top, dir); dir = filepath.Dir(dir) {
		for _, name := range []string{".git", ".gitignore", ".gitattributes"} {
			if info, err := os.Lstat(dir + "/" + name); err == nil && info.Mode().IsRegular() {
				paths = append(paths, dir+"/"+name)
			}
		}
	}
	return append(paths, r.CommonDir+"/hooks")
}
