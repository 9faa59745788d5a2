package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// harmlessDevices are all the devices that commands get.
var harmlessDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", ownTerminal}

// enterNamespaces furnishes the namespaces that the helper was started in.
func enterNamespaces(request setup, known *names, handOver func(fd int, service string)) error {
	if os.Getpid() != 1 {
		return errors.New("the helper is not in its own PID namespace")
	}
	if err := buildRoot(request); err != nil {
		return err
	}
	if err := RaiseLoopback(); err != nil {
		return fmt.Errorf("raising the private loopback: %w", err)
	}
	queries, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(nameServer))
	if err != nil {
		return err
	}
	go known.servePackets(queries)
	for port, service := range request.Services {
		for _, address := range []netip.Addr{loopback, netip.IPv6Loopback()} {
			listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
			if err == nil {
				go handOverAll(listener, service, handOver)
			} else if address.Is4() { // IPv6 may be off.
				return err
			}
		}
	}
	return nil
}

func restrictInNamespaces(v view, s *supervisor, more []rule) error {
	if landlockABI() >= 2 {
		// A second wall, should a mount be wrong. The first version forbids renames across folders.
		if err := applyLandlock(view{Read: []string{"/"}, Write: slices.Concat(v.Write, []string{terminalsDir})}, false); err != nil {
			return err
		}
	}
	err := s.filter(slices.Concat(more, socketRules(), linkRules(), namespaceRules()))
	if !errors.Is(err, unix.EBUSY) {
		return err
	}
	// A process has one supervisor at most, and some containers bring their own.
	if more != nil {
		return fmt.Errorf("%w: baihu is supervised itself", errCannotGuard)
	}
	_, err = applySeccomp(namespaceRules(), 0)
	return err
}

// RaiseLoopback switches on the loopback interface of a new network namespace.
func RaiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
