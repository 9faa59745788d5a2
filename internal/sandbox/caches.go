package sandbox

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// packageCache is one of the owner's, from which commands are lent what a project needs. They never
// get the cache itself, whose other files may hold URLs with tokens.
type packageCache struct {
	// owners is where it is, and scratch where the same tool looks for it in the scratch home.
	owners, scratch string
	// manifests are the project's files that call for it.
	manifests []string
	// needed names the files to lend.
	needed func(cache fs.FS, manifest string) []string
}

func (s *Sandbox) packageCaches() []packageCache {
	env, home := s.options.Getenv, s.options.Paths.OwnerHome
	goPath, _, _ := strings.Cut(cmp.Or(env("GOPATH"), home+"/go"), ":")
	userCache, scratchCache := cmp.Or(env("XDG_CACHE_HOME"), home+"/.cache"), ".cache"
	if exists(home + "/Library/Caches") {
		userCache, scratchCache = home+"/Library/Caches", "Library/Caches"
	}
	return []packageCache{
		{cmp.Or(env("GOMODCACHE"), goPath+"/pkg/mod") + "/cache/download", "go/pkg/mod/cache/download", []string{"go.sum", "go.work.sum"}, goModules},
		{cmp.Or(env("npm_config_cache"), home+"/.npm") + "/_cacache/content-v2", ".npm/_cacache/content-v2", []string{"package-lock.json"}, npmTarballs},
		{cmp.Or(env("CARGO_HOME"), home+"/.cargo") + "/registry", ".cargo/registry", []string{"Cargo.lock"}, crates},
		{cmp.Or(env("PIP_CACHE_DIR"), userCache+"/pip"), scratchCache + "/pip", []string{"pyproject.toml", "requirements.txt", "setup.py"}, pipDownloads},
	}
}

func goModules(_ fs.FS, sums string) (names []string) {
	for line := range strings.Lines(sums) {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			continue
		}
		var name strings.Builder
		for _, r := range fields[0] + "/@v/" + strings.TrimSuffix(fields[1], "/go.mod") {
			if unicode.IsUpper(r) {
				name.WriteByte('!')
			}
			name.WriteRune(unicode.ToLower(r))
		}
		for _, extension := range []string{".mod", ".info", ".zip", ".ziphash"} {
			names = append(names, name.String()+extension)
		}
	}
	return names
}

func npmTarballs(_ fs.FS, lock string) (names []string) {
	for _, match := range regexp.MustCompile(`"integrity":\s*"(sha\d+)-([\w+/=]{20,})`).FindAllStringSubmatch(lock, -1) {
		if digest, err := base64.StdEncoding.DecodeString(match[2]); err == nil {
			names = append(names, fmt.Sprintf("%s/%x/%x/%x", match[1], digest[:1], digest[1:2], digest[2:]))
		}
	}
	return names
}

func crates(cache fs.FS, lock string) (names []string) {
	registries, _ := fs.ReadDir(cache, "cache")
	packages := regexp.MustCompile(`name = "([\w-]+)"\s+version = "([\w.+-]+)"`).FindAllStringSubmatch(lock, -1)
	for _, registry := range registries {
		index := "index/" + registry.Name()
		names = append(names, index+"/config.json")
		for _, match := range packages {
			name := strings.ToLower(match[1])
			folder := []string{"1", "2", "3/" + name[:1], name[:min(2, len(name))] + "/" + name[min(2, len(name)):min(4, len(name))]}[min(len(name), 4)-1]
			names = append(names, path.Join(index, ".cache", folder, name), path.Join("cache", registry.Name(), match[1]+"-"+match[2]+".crate"))
		}
	}
	return names
}

// pipDownloads names every archive, since no manifest says under which URL pip has it. Index pages
// are left out, and so is an answer that pip stored with the request's credentials.
func pipDownloads(cache fs.FS, _ string) (names []string) {
	for _, folder := range []string{"http", "http-v2"} {
		_ = fs.WalkDir(cache, folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.Contains(entry.Name(), ".") {
				return nil
			}
			headers := bytes.ToLower(lastBytes(cache, name, 16<<10))
			// They follow the body, if that is in the same file.
			headers = headers[max(0, bytes.Index(headers, []byte("\xa7headers"))):]
			if !slices.ContainsFunc([]string{"authorization", "cookie", "location", "html", "json"}, func(word string) bool { return bytes.Contains(headers, []byte(word)) }) {
				names = append(names, name+".body", name)
			}
			return nil
		})
	}
	return names
}

func lastBytes(dir fs.FS, name string, size int64) []byte {
	file, err := dir.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	if seeker, ok := file.(io.Seeker); ok {
		_, _ = seeker.Seek(-size, io.SeekEnd) // A shorter file is read whole.
	}
	data, _ := io.ReadAll(file)
	return data
}

// lendPackages puts what the owner has downloaded already where commands will find it. It does so
// when a manifest has changed, and once a day. A failure only costs a download.
func (s *Sandbox) lendPackages(dir string) {
	if s.options.Only != nil {
		return
	}
	for _, cache := range s.packageCaches() {
		for _, name := range cache.manifests {
			manifest := filepath.Join(dir, name)
			info, err := os.Lstat(manifest)
			if err != nil {
				continue
			}
			stamp := s.shelved(manifest)
			if last, err := os.Stat(stamp); err == nil && last.ModTime().After(info.ModTime()) && time.Since(last.ModTime()) < 24*time.Hour {
				continue
			}
			_ = s.lend(cache, readSmall(manifest))
			_ = os.WriteFile(stamp, []byte("lent"), 0o600)
		}
	}
}

// shelved is a file's name in the folder that commands can read and not change.
func (s *Sandbox) shelved(file string) string {
	sum := sha256.Sum256([]byte(file))
	return filepath.Join(s.shelfDir(), hex.EncodeToString(sum[:16]))
}

func (s *Sandbox) lend(cache packageCache, manifest string) error {
	source, ok := s.outOfReach(cache.owners)
	if !ok || s.mustStayHidden(source) {
		return nil
	}
	owners, err := os.OpenRoot(source)
	if err != nil {
		return err
	}
	defer owners.Close()
	home, err := os.OpenRoot(s.homeDir())
	if err != nil {
		return err
	}
	defer home.Close()
	for _, name := range cache.needed(owners.FS(), manifest) {
		target, original := path.Join(cache.scratch, name), filepath.Join(source, name)
		if _, err := home.Lstat(target); !errors.Is(err, fs.ErrNotExist) || !fs.ValidPath(name) {
			continue
		}
		if info, err := owners.Lstat(name); err != nil || !info.Mode().IsRegular() || s.mustStayHidden(original) || home.MkdirAll(path.Dir(target), 0o700) != nil {
			continue
		}
		// Cargo rewrites its index in place, and a hard link cannot cross file systems.
		shelved := s.shelved(original)
		if !strings.HasPrefix(name, "index/") && (exists(shelved) || os.Link(original, shelved) == nil) {
			_ = home.Symlink(shelved, target)
		} else if err := copyBetween(owners, name, home, target); err != nil {
			return err
		}
	}
	return nil
}

func copyBetween(from *os.Root, name string, to *os.Root, target string) error {
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := to.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	if err = errors.Join(err, copied.Close()); err != nil {
		_ = to.Remove(target)
	}
	return err
}
