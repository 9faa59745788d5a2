package sandbox

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sharedTempDirs are where programs that ignore TMPDIR write. Commands get their own instead.
var sharedTempDirs = []string{"/tmp", "/dev/shm"}

// privateName returns what an absolute path stands for where nothing can be mounted over those
// folders, or "" if it stands for itself. The workspace itself may lie in one of them.
func (s *supervisor) privateName(path string) string {
	for _, dir := range sharedTempDirs {
		if s.inNamespaces || !within(dir, path) {
			continue
		}
		top, _, _ := strings.Cut(strings.TrimLeft(path[len(dir):], "/"), "/")
		if top != ".." && !slices.Contains(s.realTempEntries, dir+"/"+top) {
			return s.tempDir + path[len(dir):]
		}
	}
	return ""
}

// linkRealTempEntries is for programs that go one folder at a time, as mkdir -p does.
func (s *supervisor) linkRealTempEntries() {
	for _, entry := range s.realTempEntries {
		link := filepath.Join(s.tempDir, filepath.Base(entry))
		if target, _ := os.Readlink(link); target != entry {
			_ = os.Remove(link)
			_ = os.Symlink(entry, link)
		}
	}
}

// tempEntries lists the entries of the shared folders that lead to a part of the view.
func (v view) tempEntries() (entries []string) {
	paths := slices.Concat(v.Read, v.Write, slices.Collect(maps.Keys(v.Links)))
	if v.Repository != nil {
		paths = append(paths, v.Repository.CommonDir)
	}
	for _, path := range paths {
		for _, dir := range sharedTempDirs {
			if top, _, _ := strings.Cut(strings.TrimPrefix(path, dir+"/"), "/"); below(dir, path) {
				entries = append(entries, dir+"/"+top)
			}
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

// privateArgument returns the private name for the call's path argument, or "".
func (s *supervisor) privateArgument(n *notification, argument int) string {
	path, _ := n.readPath(n.args[argument])
	return s.privateName(path)
}

// inspect serves the calls that look at a file in /tmp. Landlock allows them for any file.
func (s *supervisor) inspect(n *notification) error {
	path, a := s.privateArgument(n, 1), n.args
	if path == "" {
		return errProceed
	}
	flags := map[int32]uint64{sysFstatat: a[3], unix.SYS_STATX: a[2], unix.SYS_FACCESSAT2: a[3], unix.SYS_READLINKAT: unix.AT_SYMLINK_NOFOLLOW}
	p, err := s.resolve(n, workingDir, path, flags[n.call]&unix.AT_SYMLINK_NOFOLLOW == 0)
	if err != nil {
		return err
	}
	defer p.close()
	switch {
	case p.file == absent:
		return unix.ENOENT
	case p.stat.Dev == s.procDevice && s.accessTo(p) == noAccess:
		return unix.EACCES // Landlock would keep another process's links from being read.
	case n.call == sysFstatat:
		return n.write(a[2], bytesOf(&p.stat))
	case n.call == unix.SYS_STATX:
		var stat unix.Statx_t
		return errors.Join(unix.Statx(p.file, "", unix.AT_EMPTY_PATH, int(uint32(a[3])), &stat), n.write(a[4], bytesOf(&stat)))
	case n.call != unix.SYS_READLINKAT:
		return unix.Faccessat2(p.file, "", uint32(a[2]), unix.AT_EMPTY_PATH)
	case !p.is(unix.S_IFLNK):
		return unix.EINVAL
	}
	target, err := p.readLink()
	n.result = int64(min(uint32(len(target)), uint32(a[3])))
	return errors.Join(err, n.write(a[2], []byte(target[:n.result])))
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
