package sandbox

import (
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// portKey keeps a port on the host's loopback private: the kernel drops each packet that is not signed
// with it. The zero key signs nothing.
type portKey [16]byte

func newPortKey() (key portKey) {
	_, _ = rand.Read(key[:])
	return key
}

// demand has a socket sign for, and expect signatures from, every address.
func (k portKey) demand(fd int) error {
	if k == (portKey{}) {
		return nil
	}
	signature := unix.TCPMD5Sig{Addr: unix.SockaddrStorage{Family: unix.AF_INET}, Flags: unix.TCP_MD5SIG_FLAG_PREFIX, Keylen: uint16(len(k))}
	copy(signature.Key[:], k[:])
	return unix.SetsockoptTCPMD5Sig(fd, unix.IPPROTO_TCP, unix.TCP_MD5SIG_EXT, &signature)
}

// newSocketWith makes a socket, and closes it again if it cannot be set up.
func newSocketWith(domain, kind int, setUp func(fd int) error) (int, error) {
	fd, err := unix.Socket(domain, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := setUp(fd); err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

// dialTimeout bounds the wait for a listener whose queue is full.
const dialTimeout = 10 * time.Second

func (k portKey) dial(address unix.Sockaddr) (int, error) {
	domain := unix.AF_UNIX
	switch address.(type) {
	case nil:
		return 0, unix.ECONNREFUSED
	case *unix.SockaddrInet4:
		domain = unix.AF_INET
	case *unix.SockaddrInet6:
		domain = unix.AF_INET6
	}
	return newSocketWith(domain, unix.SOCK_STREAM, func(fd int) error {
		if domain != unix.AF_UNIX {
			if err := errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), k.demand(fd)); err != nil {
				return err
			}
		}
		setTimeout := func(timeout time.Duration) error {
			return unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, new(unix.NsecToTimeval(int64(timeout))))
		}
		err := errors.Join(setTimeout(dialTimeout), unix.Connect(fd, address))
		for errors.Is(err, unix.EINTR) { // With a timeout, the kernel does not start it again by itself.
			err = unix.Connect(fd, address)
		}
		return errors.Join(err, setTimeout(0))
	})
}

func (k portKey) listen(port uint16) (fd int, bound uint16, err error) {
	if fd, bound, err = bindLoopback(port); err != nil {
		return 0, 0, err
	}
	if err = k.demand(fd); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, bound, err
}

func bindLoopback(port uint16) (fd int, bound uint16, err error) {
	fd, err = newSocketWith(unix.AF_INET, unix.SOCK_STREAM, func(fd int) error {
		if err := errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, loopbackAt(port))); err != nil {
			return err
		}
		address, err := unix.Getsockname(fd)
		bound = portOf(address)
		return err
	})
	return fd, bound, err
}

func loopbackAt(port uint16) unix.Sockaddr {
	return &unix.SockaddrInet4{Port: int(port), Addr: loopback.As4()}
}

func portOf(address unix.Sockaddr) uint16 {
	switch inet := address.(type) {
	case *unix.SockaddrInet4:
		return uint16(inet.Port)
	case *unix.SockaddrInet6:
		return uint16(inet.Port)
	}
	return 0
}

// muteUDPSocket can neither send nor receive. The JVM needs one to list interfaces, and Gradle to start.
func muteUDPSocket(domain int) (int, error) {
	return newSocketWith(domain, unix.SOCK_DGRAM, func(fd int) error {
		// It takes effect although the socket is not connected, and cannot be undone.
		if err := unix.Shutdown(fd, unix.SHUT_WR); !errors.Is(err, unix.ENOTCONN) {
			return unix.EPERM
		}
		dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET}}
		return errors.Join(unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_LOCK_FILTER, 1))
	})
}

// tcpListeners returns the port of each listening socket in the helper's network, by its inode.
func tcpListeners() map[uint64]uint16 {
	const addressAt, stateAt, inodeAt, listening = 1, 3, 9, "0A"
	listeners := map[uint64]uint16{}
	four, _ := os.ReadFile("/proc/self/net/tcp")
	six, _ := os.ReadFile("/proc/self/net/tcp6")
	for line := range strings.Lines(string(slices.Concat(four, six))) {
		if fields := strings.Fields(line); len(fields) > inodeAt && fields[stateAt] == listening {
			_, hex, _ := strings.Cut(fields[addressAt], ":")
			port, _ := strconv.ParseUint(hex, 16, 16)
			inode, _ := strconv.ParseUint(fields[inodeAt], 10, 64)
			listeners[inode] = uint16(port)
		}
	}
	return listeners
}
