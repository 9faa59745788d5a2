package sandbox

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// changeAttributes carries out chmod, chown and utimensat, which Landlock lets through for any file,
// if the file is one that the command may write.
func (s *supervisor) changeAttributes(n *notification) error {
	var pathAddress, flags uint64
	values := n.args[2:]
	switch n.call {
	case unix.SYS_FCHMOD, unix.SYS_FCHOWN:
		values = n.args[1:]
	case unix.SYS_FCHMODAT:
		pathAddress = n.args[1]
	case unix.SYS_FCHOWNAT:
		pathAddress, flags = n.args[1], n.args[4]
	default:
		pathAddress, flags = n.args[1], n.args[3]
	}
	p, err := s.resolveAt(n, pathAddress, flags)
	if s.inNamespaces && (errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENAMETOOLONG)) {
		return s.unseen(err)
	} else if err != nil {
		return err
	}
	defer p.close()
	switch allowed := s.accessTo(p); {
	case p.file == absent:
		return unix.ENOENT
	case allowed == mayUse && !slices.Contains(harmlessDevices, p.path), p.is(unix.S_IFSOCK) && !filepath.IsAbs(p.path): // Its own pipe, terminal or socket.
		return n.setAttributes(p, values)
	case allowed != mayWrite && allowed != mayRetouch:
		return unix.EPERM
	case s.beforeChange(p) != nil:
		return unix.EROFS
	case s.note(p, n.locksFolder(p, values[0])) != nil:
		return unix.ENOSPC
	}
	return n.setAttributes(p, values)
}

// locksFolder reports whether a call could hide what is in a folder from a sweep, which makes all of that the job's.
func (n *notification) locksFolder(p *place, mode uint64) bool {
	const readAndEnter = 0o500
	return p.is(unix.S_IFDIR) && mode&readAndEnter != readAndEnter && (n.call == unix.SYS_FCHMOD || n.call == unix.SYS_FCHMODAT || n.call == unix.SYS_FCHMODAT2)
}

func (n *notification) setAttributes(p *place, values []uint64) error {
	switch n.call {
	case unix.SYS_FCHOWN, unix.SYS_FCHOWNAT:
		return unix.Fchownat(p.file, "", int(int32(values[0])), int(int32(values[1])), unix.AT_EMPTY_PATH)
	case unix.SYS_UTIMENSAT:
		return n.setTimes(p.file, values[0])
	}
	return unix.Chmod(fdPath(p.file), uint32(values[0]))
}

// resolveAt finds the file that the caller means by its first argument and a path, which may be absent.
func (s *supervisor) resolveAt(n *notification, pathAddress, flags uint64) (*place, error) {
	var path string
	if pathAddress != 0 {
		var err error
		if path, err = n.readPath(pathAddress); err != nil {
			return nil, err
		}
		if path == "" && flags&unix.AT_EMPTY_PATH == 0 {
			return nil, unix.ENOENT
		}
	}
	return s.resolve(n, n.args[0], path, flags&unix.AT_SYMLINK_NOFOLLOW == 0)
}

func (n *notification) setTimes(fd int, address uint64) error {
	var times []unix.Timespec
	if address != 0 {
		times = make([]unix.Timespec, 2)
		data, err := n.read(address, binary.Size(times))
		if err != nil {
			return err
		}
		if _, err := binary.Decode(data, binary.NativeEndian, times); err != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH)
}

// changeExtended lets a command set the extended attributes that it means to, though nothing is noted from then on.
// Those that cp and sed copy in passing are refused, and they then set the mode instead.
func (s *supervisor) changeExtended(n *notification) error {
	const modeAloneBytes = 28
	attribute, _ := n.readPath(n.args[1])
	sets := n.call == unix.SYS_SETXATTR || n.call == unix.SYS_LSETXATTR || n.call == unix.SYS_FSETXATTR
	isList := attribute == "system.posix_acl_default" && n.args[3] > 0 || attribute == "system.posix_acl_access" && n.args[3] > modeAloneBytes
	if strings.HasPrefix(attribute, "user.") || sets && isList {
		return s.unseen(unix.EOPNOTSUPP)
	}
	return unix.EOPNOTSUPP
}
