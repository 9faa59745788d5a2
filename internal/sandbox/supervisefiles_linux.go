package sandbox

import (
	"encoding/binary"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ownProcFiles are what runtimes read about themselves. Landlock cannot tell /proc/self from the
// rest of /proc, which shows every process's command line.
var ownProcFiles = []string{"stat", "statm", "status", "maps", "cmdline", "cgroup", "limits", "auxv"}

// open stands in for a few reads that Landlock would refuse and ordinary programs depend on. It
// decides nothing: every other open goes on to Landlock.
func (s *supervisor) open(n *notification) error {
	path, err := s.readPath(n, n.args[1])
	if err != nil {
		return errProceed
	}
	name, aboutSelf := strings.CutPrefix(path, "/proc/self/")
	switch {
	case aboutSelf && slices.Contains(ownProcFiles, name):
		path = n.proc(name)
	case strings.HasPrefix(path, "/") && !s.isWritable(path) &&
		(strings.HasSuffix(path, "/.cargo/config.toml") || strings.HasSuffix(path, "/.cargo/config")):
		// Cargo looks in every folder above the project, and gives up if it sees a file it cannot read.
		path = os.DevNull
	default:
		return errProceed
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request := addFD{id: n.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(fd), attrs: unix.O_CLOEXEC}
	if err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request)); err != nil {
		return err
	}
	return errAnswered
}

func (s *supervisor) isWritable(resolved string) bool {
	return slices.ContainsFunc(s.writable, func(dir string) bool { return resolved == dir || below(dir, resolved) })
}

// changeAttributes carries out chmod, chown and utimensat, which Landlock lets through for any file,
// if the file is one that the command may write.
func (s *supervisor) changeAttributes(n *notification) error {
	var path, flags uint64
	values := n.args[2:]
	switch n.call {
	case unix.SYS_FCHMOD, unix.SYS_FCHOWN:
		values = n.args[1:]
	case unix.SYS_FCHMODAT:
		path = n.args[1]
	case unix.SYS_FCHOWNAT:
		path, flags = n.args[1], n.args[4]
	default:
		path, flags = n.args[1], n.args[3]
	}
	fd, err := s.openTarget(n, int32(n.args[0]), path, flags)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if resolved, err := os.Readlink(fdPath(fd)); err != nil || !s.isWritable(resolved) {
		return unix.EPERM
	}
	switch n.call {
	case unix.SYS_FCHOWN, unix.SYS_FCHOWNAT:
		return unix.Fchownat(fd, "", int(int32(values[0])), int(int32(values[1])), unix.AT_EMPTY_PATH)
	case unix.SYS_UTIMENSAT:
		return s.setTimes(n, fd, values[0])
	}
	return unix.Chmod(fdPath(fd), uint32(values[0]))
}

func (s *supervisor) setTimes(n *notification, fd int, address uint64) error {
	var times []unix.Timespec
	if address != 0 {
		times = make([]unix.Timespec, 2)
		data, err := s.read(n, address, binary.Size(times))
		if err != nil {
			return err
		}
		if _, err := binary.Decode(data, binary.NativeEndian, times); err != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH)
}

// openTarget finds the file that the caller means by a directory and a path, which may be absent.
func (s *supervisor) openTarget(n *notification, dir int32, pathAddress, flags uint64) (int, error) {
	var path string
	if pathAddress != 0 {
		var err error
		if path, err = s.readPath(n, pathAddress); err != nil {
			return 0, err
		}
		if path == "" && flags&unix.AT_EMPTY_PATH == 0 {
			return 0, unix.ENOENT
		}
	}
	start := n.proc("fd/" + strconv.Itoa(int(dir)))
	if dir == unix.AT_FDCWD {
		start = n.proc("cwd")
	}
	openFlags := unix.O_PATH | unix.O_CLOEXEC
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 && path != "" {
		openFlags |= unix.O_NOFOLLOW
	}
	switch name, aboutSelf := strings.CutPrefix(path, "/proc/self/"); {
	case aboutSelf:
		path = n.proc(name)
	case path == "":
		path = start
	case path[0] != '/':
		path = start + "/" + path
	}
	return unix.Open(path, openFlags, 0)
}
