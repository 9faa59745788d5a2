package sandbox

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// place is where a caller's path leads. It holds on to what was found, so that what is judged is
// what is then used.
type place struct {
	// dir holds the entry called name. It is absent for what was reached by a descriptor.
	dir  int
	name string
	// file is absent if there is no such entry.
	file int
	stat unix.Stat_t
	// path has no symlinks. For a pipe or socket that has no name, it does not start with a slash.
	path string
	// slash is "/" if the caller wrote one after the name.
	slash string
}

// entry is the name for a call that makes, moves or removes it. None of those follows a link, even with a slash.
func (p *place) entry() string { return p.name + p.slash }

const absent = -1

func (p *place) close() {
	for _, fd := range [...]int{p.dir, p.file} {
		if fd != absent {
			unix.Close(fd)
		}
	}
}

func (p *place) is(kind uint32) bool { return p.file != absent && p.stat.Mode&unix.S_IFMT == kind }

// fileID tells one file from every other.
type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{stat.Dev, stat.Ino} }

// idAt is zero for a file that does not exist.
func idAt(path string) fileID {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat)
	return idOf(&stat)
}

// jump moves to a path, following every link in it.
func (p *place) jump(path string) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	p.close()
	p.dir, p.name, p.file = absent, "", fd
	return unix.Fstat(fd, &p.stat)
}

// enter moves to an entry of the directory reached so far, which need not exist.
func (p *place) enter(name string) error {
	if p.file == absent {
		return unix.ENOENT
	}
	if p.dir != absent {
		unix.Close(p.dir)
	}
	p.dir, p.name, p.file = p.file, name, absent
	fd, err := unix.Openat(p.dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	p.file = fd
	return unix.Fstat(fd, &p.stat)
}

const (
	maxSymlinks   = 40
	procRootInode = 1
)

// resolve finds what the caller means by a directory and a path. It goes one name at a time, since
// /proc/self would otherwise lead to the supervisor. An empty path means the directory's own file.
func (s *supervisor) resolve(n *notification, dir uint64, path string, follow bool) (*place, error) {
	p := &place{dir: absent, file: absent}
	path = cmp.Or(s.privateName(path), path)
	path, err := p.begin(n.descriptor(dir), path)
	if err == nil {
		err = s.walk(n, p, path, follow)
	}
	if err == nil {
		err = errors.Join(p.findPath(), n.waiting())
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// begin moves to where a path starts from, and returns the rest of it. It skips the folders at once
// if none is a symlink.
func (p *place) begin(dir, path string) (rest string, _ error) {
	from := unix.AT_FDCWD
	if !filepath.IsAbs(path) {
		if err := p.jump(dir); errors.Is(err, unix.ENOENT) {
			return "", unix.EBADF
		} else if err != nil {
			return "", err
		}
		from = p.file
	}
	folders, name := filepath.Split(path)
	if folders != "" && name != "" {
		fd, err := unix.Openat2(from, folders, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if errors.Is(err, unix.ENOENT) {
			return "", err
		} else if err == nil {
			p.close()
			p.file = fd
			return name, unix.Fstat(fd, &p.stat)
		}
	}
	if p.file == absent {
		return path, p.jump("/")
	}
	return path, nil
}

func (s *supervisor) walk(n *notification, p *place, path string, follow bool) error {
	wantsDir := strings.HasSuffix(path, "/")
	for links := 0; ; {
		var name string
		if name, path, _ = strings.Cut(strings.TrimLeft(path, "/"), "/"); name == "" {
			break
		}
		inProcRoot := idOf(&p.stat) == fileID{s.procDevice, procRootInode}
		if inProcRoot && (name == "self" || name == "thread-self") {
			name = strconv.Itoa(int(n.pid))
		}
		if err := p.enter(name); err != nil {
			return err
		}
		if !p.is(unix.S_IFLNK) || !follow && strings.Trim(path, "/") == "" {
			continue
		}
		if links++; links > maxSymlinks {
			return unix.ELOOP
		}
		target, err := p.followLink(p.stat.Dev == s.procDevice && !inProcRoot)
		if err != nil {
			return err
		}
		path = target + "/" + path
	}
	if wantsDir && p.file != absent && !p.is(unix.S_IFDIR) {
		return unix.ENOTDIR
	}
	return nil
}

// followLink moves to where a symlink's target starts from, and returns the rest of the way.
func (p *place) followLink(ofProcess bool) (string, error) {
	if ofProcess {
		// Such a link leads to an open file, whatever its text says.
		if path, err := os.Readlink(fdPath(p.dir)); err != nil || !describesOwnProcess(path) {
			return "", unix.EACCES
		}
		return "", p.jump(fdPath(p.dir) + "/" + p.name)
	}
	target, err := p.readLink()
	if err != nil {
		return "", err
	}
	if filepath.IsAbs(target) {
		return target, p.jump("/")
	}
	return target, p.jump(fdPath(p.dir))
}

func (p *place) readLink() (string, error) {
	target := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(p.file, "", target)
	return string(target[:max(size, 0)]), err
}

func (p *place) findPath() (err error) {
	if p.file == absent {
		p.path, err = os.Readlink(fdPath(p.dir))
		p.path = filepath.Join(p.path, p.name)
		return err
	}
	if p.path, err = os.Readlink(fdPath(p.file)); strings.HasSuffix(p.path, " (deleted)") {
		// Looked at again, since it may have been replaced only just now.
		if unix.Fstat(p.file, &p.stat) == nil && p.stat.Nlink == 0 {
			p.path = strings.TrimSuffix(p.path, " (deleted)")
		}
	}
	return err
}

// processIn returns the process that a path in /proc is about, or 0.
func processIn(path string) int {
	rest, inProc := strings.CutPrefix(path, "/proc/")
	number, _, _ := strings.Cut(rest, "/")
	if pid, err := strconv.Atoi(number); inProc && err == nil {
		return pid
	}
	return 0
}

func describesOwnProcess(path string) bool {
	pid := processIn(path)
	return pid > 0 && errors.Is(ownProcess(pid), errProceed)
}
