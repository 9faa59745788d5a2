package sandbox

import (
	"crypto/rand"
	"encoding/hex"
	"errors"

	"golang.org/x/sys/unix"
)

// unixPlaceholder stands for a Unix socket until it is bound or connected. A real one could be
// connected to any of the owner's. This one has had its connection, and can get no other.
func unixPlaceholder() (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	return pair[0], unix.Close(pair[1])
}

// unixPath is "" for an abstract address.
func unixPath(address []byte) string { return unix.ByteSliceToString(address[2:]) }

func abstractEndpoint(address []byte) endpoint { return endpoint{Name: hex.EncodeToString(address)} }

func (s *supervisor) unixEndpoint(n *notification, address []byte) (endpoint, error) {
	if unixPath(address) == "" {
		return abstractEndpoint(address), nil
	}
	p, err := s.resolve(n, workingDir, unixPath(address), true)
	if err != nil {
		return endpoint{}, err
	}
	defer p.close()
	switch {
	case p.file == absent:
		return endpoint{}, unix.ENOENT
	case s.accessTo(p) != mayWrite:
		return endpoint{}, unix.EACCES
	}
	return endpoint{Device: p.stat.Dev, Inode: p.stat.Ino}, nil
}

// bindUnix makes a file that only stands for the socket, which listens where no command can reach.
// So swapping that file for one of the owner's sockets leads nowhere new.
func (s *supervisor) bindUnix(n *notification, address []byte) error {
	socket := ownSocket{endpoint: abstractEndpoint(address), name: address}
	if path := unixPath(address); path != "" {
		file, err := s.makeSocketFile(n, path)
		if err != nil {
			return err
		}
		id := idAt(fdPath(file))
		socket = ownSocket{endpoint: endpoint{Device: id.device, Inode: id.inode}, name: append(address[:2+len(path)], 0), held: []int{file}}
	} else if fd, taken := s.dial(socket.endpoint); taken {
		unix.Close(fd)
		return unix.EADDRINUSE
	}
	fd, err := newSocketWith(unix.AF_UNIX, unix.SOCK_STREAM, func(fd int) error {
		return errors.Join(s.bindOutOfReach(fd, &socket), unix.Listen(fd, unix.SOMAXCONN))
	})
	if err != nil {
		closeFDs(socket.held...)
		return err
	}
	return s.adopt(n, fd, socket)
}

func (s *supervisor) makeSocketFile(n *notification, path string) (file int, _ error) {
	p, err := s.resolve(n, workingDir, path, false)
	if err != nil {
		return 0, err
	}
	defer p.close()
	if err := s.beforeChange(p); err != nil {
		return 0, err
	}
	err = s.create(p, unix.S_IFSOCK, func() error { return unix.Mknodat(p.dir, p.name, n.masked(unix.S_IFSOCK|0o777), 0) })
	if errors.Is(err, unix.EEXIST) {
		return 0, unix.EADDRINUSE
	} else if err != nil {
		return 0, err
	}
	return unix.Openat(p.dir, p.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func (s *supervisor) bindOutOfReach(fd int, socket *ownSocket) error {
	name := rand.Text()
	if s.inNamespaces {
		socket.real = &unix.SockaddrUnix{Name: "@" + name}
		return unix.Bind(fd, &unix.SockaddrUnix{Name: "@" + name})
	}
	// Any program on the host could reach an abstract name, and none a file that has been removed.
	dir, err := unix.Open(s.stateDir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: fdPath(dir) + "/" + name}); err != nil {
		return err
	}
	file, err := unix.Openat(dir, name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		socket.realFile, socket.held = file, append(socket.held, file)
	}
	return errors.Join(err, unix.Unlinkat(dir, name, 0))
}
