package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// connectOut serves a connection to another machine. The caller waits until baihu has admitted it, and is
// then joined to baihu, never to the address.
func (s *supervisor) connectOut(n *notification, to netip.AddrPort) error {
	hostport := net.JoinHostPort(s.names.hostOf(to.Addr()), strconv.Itoa(int(to.Port())))
	answer, _ := ask(context.Background(), func(replyTo int) error { return s.baihu.tell(event{Admit: hostport}, replyTo) })
	if !answer.Admitted {
		return unix.EACCES
	}
	return s.joinToBaihu(n, hostport)
}

func (s *supervisor) joinToBaihu(n *notification, service string) error {
	return joinTo(n, func(far int) { s.baihu.handOver(far, service) })
}

func (s *supervisor) joinToNames(n *notification) error {
	return joinTo(n, func(far int) {
		fd, err := unix.FcntlInt(uintptr(far), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil || unix.SetNonblock(fd, true) != nil {
			return
		}
		select {
		case s.resolving <- struct{}{}:
			go func() {
				s.names.serveStream(os.NewFile(uintptr(fd), "names"))
				<-s.resolving
			}()
		default:
			unix.Close(fd)
		}
	})
}

// joinTo gives the caller one end of a TCP connection, and lends the other to take. A Unix socket pair
// would be simpler, but clients set TCP options.
func joinTo(n *notification, take func(far int)) error {
	listener, port, err := portKey{}.listen(0)
	if err != nil {
		return err
	}
	defer unix.Close(listener)
	if err := unix.SetsockoptTimeval(listener, unix.SOL_SOCKET, unix.SO_RCVTIMEO, new(unix.NsecToTimeval(int64(dialTimeout)))); err != nil {
		return err
	}
	near, isCallers := n.connectOwnSocket(port)
	if !isCallers {
		if near, err = (portKey{}).dial(loopbackAt(port)); err != nil {
			return err
		}
	}
	nearAddress, err := unix.Getsockname(near)
	for ours := false; err == nil && !ours; {
		far, peer, failure := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if failure == nil {
			// Another process on this machine may have got in first.
			if ours = portOf(peer) == portOf(nearAddress) && peer.(*unix.SockaddrInet4).Addr == loopback.As4(); ours {
				take(far)
			}
			unix.Close(far)
		} else if !errors.Is(failure, unix.EINTR) {
			err = failure
		}
	}
	if err != nil || isCallers {
		unix.Close(near)
		return err
	}
	return n.replace(near)
}

// connectOwnSocket connects a copy of the caller's socket to a port on loopback. Unlike a replacement, that keeps
// its options and its place in an epoll set. Containers often forbid taking the copy.
func (n *notification) connectOwnSocket(port uint16) (fd int, ok bool) {
	pid, _ := strconv.Atoi(strings.TrimSpace(procField(readProc(int(n.pid), "status"), "Tgid:")))
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(process)
	if n.waiting() != nil {
		return 0, false
	}
	if fd, err = unix.PidfdGetfd(process, int(int32(n.args[0])), 0); err != nil {
		return 0, false
	}
	to := loopbackAt(port)
	if domain, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN); domain == unix.AF_INET6 {
		to = &unix.SockaddrInet6{Port: int(port), Addr: loopback.As16()}
	}
	// The caller may have put another kind of socket there meanwhile, or put off the handshake until it sends.
	protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	if deferred, _ := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT); protocol == unix.IPPROTO_TCP && deferred == 0 {
		if err := unix.Connect(fd, to); err == nil || errors.Is(err, unix.EINPROGRESS) {
			return fd, true
		}
	}
	unix.Close(fd)
	return 0, false
}
