package sandbox

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// maxPorts is how many ports one command can listen on, over its whole run.
const maxPorts = 2048

// connect gives the caller, in place of its socket, one that is joined to the proxy, to a local
// service by way of baihu, or to a port that the command itself listens on.
func (s *supervisor) connect(n *notification) error {
	port, err := s.readLocalPort(n)
	if err != nil {
		return err
	}
	s.mu.Lock()
	_, own := s.ports[port]
	s.mu.Unlock()
	service, known := s.services[port]
	var fd int
	switch {
	case own:
		fd, err = dialLoopback(port)
	case known:
		fd, err = s.joinToBaihu(service)
	default:
		return unix.ECONNREFUSED
	}
	if err != nil {
		return err
	}
	return n.replace(fd)
}

// bind gives the caller a socket that listens on the host's loopback. The kernel picks the port, so
// that a command cannot pose as a service that others on this machine trust.
func (s *supervisor) bind(n *notification) error {
	port, err := s.readLocalPort(n)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if port == 0 && len(s.ports) < maxPorts {
		// Held until the command ends, so that the port does not pass to a service of the owner's.
		reservation, reserved, err := bindLoopback(0)
		if err != nil {
			return err
		}
		port, s.ports[reserved] = reserved, reservation
	}
	if _, own := s.ports[port]; !own {
		return unix.EACCES
	}
	fd, _, err := listenLoopback(port)
	if err != nil {
		return err
	}
	return n.replace(fd)
}

func (s *supervisor) releasePorts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reservation := range s.ports {
		unix.Close(reservation)
	}
	clear(s.ports)
}

// readLocalPort returns the port of the caller's address argument, if that names this machine.
func (s *supervisor) readLocalPort(n *notification) (uint16, error) {
	data, err := n.read(n.args[1], int(min(uint32(n.args[2]), unix.SizeofSockaddrInet6)))
	if err != nil {
		return 0, err
	}
	var address netip.Addr
	switch {
	case len(data) >= 8 && binary.NativeEndian.Uint16(data) == unix.AF_INET:
		address = netip.AddrFrom4([4]byte(data[4:8]))
	case len(data) >= 24 && binary.NativeEndian.Uint16(data) == unix.AF_INET6:
		address = netip.AddrFrom16([16]byte(data[8:24])).Unmap()
	default:
		return 0, unix.EPERM
	}
	if !address.IsLoopback() && !address.IsUnspecified() {
		return 0, unix.ENETUNREACH
	}
	return binary.BigEndian.Uint16(data[2:]), nil
}

// joinToBaihu returns one end of a TCP connection, and hands the other over. A Unix socket pair would
// be simpler, but clients set TCP options.
func (s *supervisor) joinToBaihu(service string) (int, error) {
	listener, port, err := listenLoopback(0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(listener)
	near, err := dialLoopback(port)
	if err != nil {
		return 0, err
	}
	nearPort, err := localPort(near)
	for err == nil {
		var far int
		var peer unix.Sockaddr
		if far, peer, err = unix.Accept4(listener, unix.SOCK_CLOEXEC); err != nil {
			break
		}
		// Another process on this machine may have got in first.
		from, _ := peer.(*unix.SockaddrInet4)
		ours := from != nil && from.Port == int(nearPort) && from.Addr == loopback.As4()
		if ours {
			s.handOver(far, service)
		}
		if unix.Close(far); ours {
			return near, nil
		}
	}
	unix.Close(near)
	return 0, err
}

// loopbackSocket makes a TCP socket and applies use to it, with the address of port.
func loopbackSocket(port uint16, use func(fd int, address unix.Sockaddr) error) (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := use(fd, &unix.SockaddrInet4{Port: int(port), Addr: loopback.As4()}); err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

func dialLoopback(port uint16) (int, error) {
	return loopbackSocket(port, func(fd int, address unix.Sockaddr) error {
		return errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), unix.Connect(fd, address))
	})
}

func bindLoopback(port uint16) (fd int, bound uint16, err error) {
	fd, err = loopbackSocket(port, func(fd int, address unix.Sockaddr) error {
		if err := errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, address)); err != nil {
			return err
		}
		bound, err = localPort(fd)
		return err
	})
	return fd, bound, err
}

func listenLoopback(port uint16) (fd int, bound uint16, err error) {
	if fd, bound, err = bindLoopback(port); err != nil {
		return 0, 0, err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		unix.Close(fd)
		return 0, 0, err
	}
	return fd, bound, nil
}

func localPort(fd int) (uint16, error) {
	address, err := unix.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return uint16(address.(*unix.SockaddrInet4).Port), nil
}
