package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// ownSocket is a socket that the supervisor bound for the running job.
type ownSocket struct {
	endpoint endpoint
	// name is the address that the job asked for, as the kernel would give it back.
	name []byte
	id   fileID
	// real or realFile is where it listens, if it receives anything.
	real     unix.Sockaddr
	realFile int
	// held keeps real, and the endpoint's file, from passing to anyone else.
	held []int
}

// maxSockets is how many addresses one job can have bound.
const maxSockets = 2048

func (s *supervisor) find(match func(ownSocket) bool) (found []ownSocket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range s.sockets {
		if match(socket) {
			found = append(found, socket)
		}
	}
	return found
}

// adopt puts fd in the place of the caller's socket, and records it instead of any earlier one at its address.
func (s *supervisor) adopt(n *notification, fd int, socket ownSocket) error {
	socket.id = idAt(fdPath(fd))
	s.mu.Lock()
	s.sockets = slices.DeleteFunc(s.sockets, func(old ownSocket) bool {
		gone := old.endpoint == socket.endpoint && old.family() == socket.family() || old.endpoint.Inode != 0 && unlinked(old.held[0])
		if gone {
			closeFDs(old.held...)
		}
		return gone
	})
	full := len(s.sockets) >= maxSockets
	if !full {
		s.sockets = append(s.sockets, socket)
	}
	s.mu.Unlock()
	if full {
		closeFDs(append(socket.held, fd)...)
		return unix.EADDRNOTAVAIL
	}
	return n.replace(fd)
}

func (o ownSocket) family() uint16 { return familyOf(o.name) }

func unlinked(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) != nil || stat.Nlink == 0
}

// newSocket makes the kinds of socket that would lead out of the sandbox if they were real.
func (s *supervisor) newSocket(n *notification) error {
	var fd int
	var err error
	if domain := int(int32(n.args[0])); domain == unix.AF_UNIX {
		fd, err = unixPlaceholder()
	} else {
		fd, err = muteUDPSocket(domain)
	}
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(fd, n.args[1]&unix.SOCK_NONBLOCK != 0)
	return n.give(fd, n.args[1])
}

// readAddress returns the call's address argument, and the protocol of its socket as the kernel names it.
func (n *notification) readAddress() (address []byte, protocol string, _ error) {
	name := make([]byte, 32)
	if _, err := unix.Getxattr(n.descriptor(n.args[0]), "system.sockprotoname", name); err != nil {
		return nil, "", unix.ENOTSOCK
	}
	address, err := n.read(n.args[1], int(min(uint32(n.args[2]), unix.SizeofSockaddrUnix)))
	return address, unix.ByteSliceToString(name), err
}

func familyOf(address []byte) uint16 {
	if len(address) < 2 {
		return unix.AF_UNSPEC
	}
	return binary.NativeEndian.Uint16(address)
}

func internetAddressOf(data []byte) (netip.AddrPort, error) {
	var address netip.Addr
	switch {
	case len(data) >= 8 && familyOf(data) == unix.AF_INET:
		address = netip.AddrFrom4([4]byte(data[4:8]))
	case len(data) >= 24 && familyOf(data) == unix.AF_INET6:
		address = netip.AddrFrom16([16]byte(data[8:24])).Unmap()
	default:
		return netip.AddrPort{}, unix.EPERM
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(data[2:])), nil
}

func isLocal(address netip.AddrPort) bool {
	return address.Addr().IsLoopback() || address.Addr().IsUnspecified()
}

// orKernel leaves a call to the kernel where the network is private. A Unix socket's placeholder can
// be neither connected nor reached, so nothing is gained by changing the arguments meanwhile.
func (s *supervisor) orKernel(err error) error {
	if s.inNamespaces {
		return errProceed
	}
	return err
}

// connect gives the caller, in place of its socket, one that is joined to the name server, to
// baihu for the proxy or any host, or to a listener of this job or another.
func (s *supervisor) connect(n *notification) error {
	address, protocol, err := n.readAddress()
	switch {
	case err != nil:
		return s.orKernel(err)
	case familyOf(address) == unix.AF_UNIX:
		to, err := s.unixEndpoint(n, address)
		if err != nil {
			return err
		}
		return s.later(n, func() error { return s.join(n, to) })
	case !strings.HasPrefix(protocol, "TCP"):
		return s.orKernel(unix.ENETUNREACH)
	}
	to, err := internetAddressOf(address)
	if err != nil {
		return s.orKernel(err)
	}
	service, isService := s.services[to.Port()]
	switch {
	case to == nameServer:
		return s.later(n, func() error { return s.joinToNames(n) })
	case !isLocal(to):
		return s.later(n, func() error { return s.connectOut(n, to) })
	case !isService:
		return s.later(n, func() error { return s.join(n, endpoint{Port: to.Port()}) })
	case s.inNamespaces:
		return errProceed
	}
	return s.later(n, func() error { return s.joinToBaihu(n, service) })
}

// join prefers the job's own listener to another job's.
func (s *supervisor) join(n *notification, to endpoint) error {
	if s.inNamespaces && to.Port != 0 {
		fd, found := s.baihu.reach(to)
		if !found {
			return errProceed
		}
		if slices.Contains(s.ports(), to.Port) {
			unix.Close(fd)
			return errProceed
		}
		return n.replace(fd)
	}
	fd, found := s.dial(to)
	if !found {
		fd, found = s.baihu.reach(to)
	}
	if !found {
		return unix.ECONNREFUSED
	}
	return n.replace(fd)
}

// dial connects to one of the running job's listeners.
func (s *supervisor) dial(to endpoint) (fd int, found bool) {
	var addresses []unix.Sockaddr
	if _, isService := s.services[to.Port]; s.inNamespaces && to.Port != 0 && !isService {
		addresses = []unix.Sockaddr{loopbackAt(to.Port), &unix.SockaddrInet6{Port: int(to.Port), Addr: netip.IPv6Loopback().As16()}}
	}
	s.mu.Lock()
	for _, socket := range s.sockets {
		// A server may give out the port that its connections show, which is the real one.
		if socket.endpoint != to && (to.Port == 0 || portOf(socket.real) != to.Port) {
			continue
		}
		if socket.realFile == 0 {
			addresses = append(addresses, socket.real)
		} else if file, err := unix.FcntlInt(uintptr(socket.realFile), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			// A copy, since the original may be closed meanwhile, and its number pass to another file.
			defer unix.Close(file)
			addresses = append(addresses, &unix.SockaddrUnix{Name: fdPath(file)})
		}
	}
	s.mu.Unlock()
	for _, address := range addresses {
		if fd, err := s.key.dial(address); err == nil {
			return fd, true
		}
	}
	return 0, false
}

// ports lists the TCP ports that the running job listens on.
func (s *supervisor) ports() (ports []uint16) {
	listeners := tcpListeners()
	if s.inNamespaces {
		for _, port := range listeners {
			if _, isService := s.services[port]; !isService {
				ports = append(ports, port)
			}
		}
	}
	for _, socket := range s.find(func(o ownSocket) bool { return o.endpoint.Port != 0 && listeners[o.id.inode] != 0 }) {
		ports = append(ports, socket.endpoint.Port)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// bind gives the caller a socket that listens already, and only seems to be at the address asked for.
// So a command can neither take a port from the owner's services nor pose as one.
func (s *supervisor) bind(n *notification) error {
	address, protocol, err := n.readAddress()
	if err == nil && familyOf(address) == unix.AF_UNIX {
		return s.bindUnix(n, address)
	} else if err != nil || s.inNamespaces {
		return s.orKernel(err)
	}
	at, err := internetAddressOf(address)
	port := at.Port()
	switch _, isService := s.services[port]; {
	case err != nil:
		return err
	case !isLocal(at):
		return unix.EADDRNOTAVAIL
	case isService:
		return unix.EADDRINUSE
	}
	for port == 0 {
		const firstEphemeral, ephemeralPorts = 32768, 28000
		port = firstEphemeral + rand.N[uint16](ephemeralPorts)
		if _, isService := s.services[port]; isService || s.find(func(o ownSocket) bool { return o.endpoint.Port == port || portOf(o.real) == port }) != nil {
			port = 0
		}
	}
	binary.BigEndian.PutUint16(address[2:], port)
	if strings.HasPrefix(protocol, "TCP") {
		return s.bindTCP(n, ownSocket{endpoint: endpoint{Port: port}, name: address})
	}
	fd, err := muteUDPSocket(int(familyOf(address)))
	if err != nil {
		return err
	}
	return s.adopt(n, fd, ownSocket{endpoint: endpoint{Name: "udp " + string(address[2:4])}, name: address})
}

func (s *supervisor) bindTCP(n *notification, socket ownSocket) error {
	// On the same real port as before, the kernel knows whether that listener is still there.
	var port uint16
	for _, old := range s.find(func(o ownSocket) bool { return o.endpoint == socket.endpoint && o.family() == socket.family() }) {
		port = portOf(old.real)
	}
	reservation, port, err := bindLoopback(port)
	if err != nil {
		return err
	}
	fd, _, err := s.key.listen(port)
	if err != nil {
		unix.Close(reservation)
		return err
	}
	socket.real, socket.held = loopbackAt(port), []int{reservation}
	return s.adopt(n, fd, socket)
}

// tellName answers getsockname with the address that the job asked for.
func (s *supervisor) tellName(n *notification) error {
	id := idAt(n.descriptor(n.args[0]))
	found := s.find(func(o ownSocket) bool { return o.id == id })
	if found == nil {
		return errProceed
	}
	room, err := n.read(n.args[2], 4)
	if err != nil || len(room) < 4 {
		return unix.EFAULT
	}
	name := found[0].name
	return errors.Join(n.write(n.args[1], name[:min(uint32(len(name)), binary.NativeEndian.Uint32(room))]),
		n.write(n.args[2], binary.NativeEndian.AppendUint32(nil, uint32(len(name)))))
}

// reach asks baihu for a connection to another job's listener.
func (l *launcher) reach(to endpoint) (fd int, found bool) {
	_, fds := ask(context.Background(), func(replyTo int) error { return l.tell(event{Reach: &to}, replyTo) })
	if fds == nil {
		return 0, false
	}
	return fds[0], true
}
