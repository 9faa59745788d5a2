// Package egress is the only code that opens network connections. It keeps them away from private
// and metadata addresses, and serves the proxy through which sandboxed commands reach the network.
package egress

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"baihu/internal/config"
	"baihu/internal/hint"
)

const connectTimeout = 30 * time.Second

// A Dialer makes checked connections. It is safe for concurrent use.
type Dialer struct {
	allowPrivate []endpoint
	alsoExempt   []endpoint
	proxy        *url.URL
	connect      connectFunc
	roots        *x509.CertPool // nil means the system's
	diverted     diversion

	poolOnce sync.Once
	pool     *transport
}

// A connectFunc resolves hostport and connects, but only to an address that vet accepts.
type connectFunc func(ctx context.Context, network, hostport string, vet func(netip.Addr) error) (net.Conn, error)

// New returns the Dialer for a configuration. It does no I/O.
func New(cfg config.Network) (*Dialer, error) {
	d := &Dialer{connect: systemConnect}
	for _, entry := range cfg.AllowPrivate {
		allowed, err := parseEndpoint(entry)
		if err != nil {
			return nil, hint.With(fmt.Errorf("network.allow_private: %w", err),
				`each entry is an exact host and port, such as "127.0.0.1:1234" or "[::1]:1234"`)
		}
		d.allowPrivate = append(d.allowPrivate, allowed)
	}
	if cfg.Proxy.IsSet() {
		var err error
		if d.proxy, err = parseProxy(cfg.Proxy.Reveal()); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// Exempting returns a Dialer, with a pool of its own, that treats hostport as if allow_private
// listed it. It is for the ollama provider's configured address and nothing else.
func (d *Dialer) Exempting(hostport string) *Dialer {
	wider := &Dialer{allowPrivate: d.allowPrivate, alsoExempt: slices.Clone(d.alsoExempt), proxy: d.proxy, connect: d.connect, roots: d.roots}
	// A malformed address needs no exemption: dialling it reports the mistake.
	if exempt, err := parseEndpoint(hostport); err == nil {
		wider.alsoExempt = append(wider.alsoExempt, exempt)
	}
	return wider
}

// Check returns the error that dialling hostport would give before any DNS look-up. A name that
// passes can still be blocked by the address it resolves to.
func (d *Dialer) Check(hostport string) error {
	_, err := d.check(hostport)
	return err
}

func (d *Dialer) check(hostport string) (endpoint, error) {
	to, err := parseEndpoint(hostport)
	if err != nil {
		return to, err
	}
	if kind := to.kind(); !d.admits(to, kind) {
		return to, d.blocked(to, netip.Addr{}, kind)
	}
	return to, nil
}

func (d *Dialer) admits(to endpoint, kind Kind) bool {
	return kind == public || kind == Private && d.exempts(to)
}

// Exempts reports whether allow_private lists hostport.
func (d *Dialer) Exempts(hostport string) bool {
	to, err := parseEndpoint(hostport)
	return err == nil && d.exempts(to)
}

// Exemption goes by the host that was asked for, so a stranger's name that resolves to an exempt
// address gains nothing.
func (d *Dialer) exempts(to endpoint) bool {
	return slices.Contains(d.allowPrivate, to) || slices.Contains(d.alsoExempt, to) || d.diverted.covers(to)
}

func (d *Dialer) proxies(to endpoint) bool { return d.proxy != nil && !d.exempts(to) }

// DialContext opens a TCP connection, through network.proxy if that is set. A blocked address
// gives a [*BlockedError].
func (d *Dialer) DialContext(ctx context.Context, network, hostport string) (net.Conn, error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return nil, net.UnknownNetworkError(network)
	}
	to, err := d.check(hostport)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if d.diverted.covers(to) {
		return d.diverted.dial(ctx, to.port)
	} else if d.proxies(to) {
		return d.dialThroughProxy(ctx, to)
	}
	return d.connect(ctx, network, to.String(), func(addr netip.Addr) error {
		kind := kindOfAddr(addr)
		if d.admits(to, kind) {
			return nil
		}
		if within(addr.Unmap(), "198.18.0.0/15") {
			kind = FakeIP
		}
		return d.blocked(to, addr, kind)
	})
}

// systemConnect vets each address between socket and connect, so no second DNS answer can differ.
func systemConnect(ctx context.Context, network, hostport string, vet func(netip.Addr) error) (net.Conn, error) {
	var mu sync.Mutex // IPv4 and IPv6 are tried side by side
	var refusal error
	tried := false
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err == nil {
			err = vet(target.Addr())
		}
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			tried = true
		} else if refusal == nil {
			refusal = err
		}
		return err
	}}
	conn, err := dialer.DialContext(ctx, network, hostport)
	mu.Lock()
	defer mu.Unlock()
	if refusal != nil && !tried {
		return nil, refusal
	}
	return conn, err
}
