package egress

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"baihu/internal/hint"
)

// A BlockedError says that an address may not be connected to. It comes wrapped in a hint, so find
// it with errors.As.
type BlockedError struct {
	// HostPort is what was asked for, spelled as allow_private takes it.
	HostPort string
	// Resolved is the address that DNS gave, if it was asked.
	Resolved netip.Addr
	Kind     Kind
}

func (e *BlockedError) Error() string {
	subject := e.HostPort + " is blocked: it is "
	if e.Resolved.IsValid() {
		subject = fmt.Sprintf("%s is blocked: it resolves to %s, ", e.HostPort, e.Resolved)
	}
	switch e.Kind {
	case FakeIP:
		return subject + "a stand-in from a VPN's fake-IP DNS (198.18.0.0/15)"
	case Metadata:
		return subject + "a cloud metadata address"
	case OddNumber:
		return subject + "an ambiguous way to write an IP address"
	default:
		return subject + "a private, local or reserved address"
	}
}

// Liftable reports whether adding HostPort to allow_private would lift the block.
func (e *BlockedError) Liftable() bool { return e.Kind == Private || e.Kind == FakeIP }

// Permanent says that trying again will not help.
func (*BlockedError) Permanent() bool { return true }

func (d *Dialer) blocked(to endpoint, resolved netip.Addr, kind Kind) error {
	err := &BlockedError{to.String(), resolved, kind}
	// The line keeps today's entries, so that it can replace the one in the file.
	var entries []string
	for _, allowed := range d.allowPrivate {
		entries = append(entries, strconv.Quote(allowed.String()))
	}
	line := "allow_private = [" + strings.Join(append(entries, strconv.Quote(err.HostPort)), ", ") + "]"
	switch kind {
	case Metadata:
		return hint.With(err, "metadata services hand out the machine's credentials, so no setting allows them")
	case OddNumber:
		return hint.With(err, "write the address as four decimal numbers without leading zeros")
	case FakeIP:
		return hint.With(err, "set network.proxy to the VPN's proxy, or allow this one host under [network] in config.toml: %s", line)
	default:
		return hint.With(err, "if you trust this service, put this under [network] in config.toml: %s", line)
	}
}
