package egress

import (
	"context"
	"net"
)

// diversion stands in for the network at one name.
type diversion struct {
	host string
	dial func(ctx context.Context, port uint16) (net.Conn, error)
}

// Diverting returns a Dialer that hands connections for host to dial, and never looks that name up. The name counts as private.
func (d *Dialer) Diverting(host string, dial func(ctx context.Context, port uint16) (net.Conn, error)) *Dialer {
	return &Dialer{allowPrivate: d.allowPrivate, proxy: d.proxy, connect: d.connect, roots: d.roots, diverted: diversion{host, dial}}
}

func (v diversion) covers(to endpoint) bool { return v.dial != nil && to.host == v.host }
