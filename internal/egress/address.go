package egress

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"code.dny.dev/ssrf"
	"golang.org/x/net/idna"
)

// An endpoint is a host and port in their one canonical spelling, so endpoints compare with ==.
type endpoint struct {
	host string
	addr netip.Addr // valid if host is a literal
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

func (e endpoint) isLoopback() bool { return e.host == "localhost" || e.addr.IsLoopback() }

// goesBy reports whether host is another spelling of the endpoint's. A sandbox cannot tell loopback's names apart.
func (e endpoint) goesBy(host string) bool {
	other, err := parseEndpoint(net.JoinHostPort(host, strconv.Itoa(int(e.port))))
	return err == nil && (other == e || other.isLoopback() && e.isLoopback())
}

// Canonical checks hostport like [Dialer.Check], and returns it in the spelling that decisions go by.
func (d *Dialer) Canonical(hostport string) (string, error) {
	to, err := d.check(hostport)
	return to.String(), err
}

func parseEndpoint(hostport string) (endpoint, error) {
	host, portText, err := net.SplitHostPort(hostport)
	if err != nil {
		return endpoint{}, fmt.Errorf("%q is not of the form host:port", hostport)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return endpoint{}, fmt.Errorf("%q has no port from 1 to 65535", hostport)
	}
	name, ok := canonicalHost(host)
	if !ok {
		return endpoint{}, fmt.Errorf("%q is not a valid host", host)
	}
	addr, _ := netip.ParseAddr(name)
	return endpoint{name, addr, uint16(port)}, nil
}

func canonicalHost(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		zone := strings.ToLower(addr.Zone())
		return addr.WithZone(zone).Unmap().String(), zone == "" || validName(zone)
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return "", false
		}
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return host, validName(host)
}

func validName(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= 253
}

// HostPort returns the host:port that an http or https URL leads to.
func HostPort(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = "80"
		if u.Scheme == "https" {
			port = "443"
		}
	}
	return net.JoinHostPort(u.Hostname(), port)
}

// A Kind is the reason why an address is blocked.
type Kind int

const (
	public Kind = iota
	// Private is any address that is not on the public internet: loopback, LAN, link-local,
	// carrier NAT or reserved.
	Private
	// FakeIP is a DNS answer from 198.18.0.0/15, which some VPNs give for every name.
	FakeIP
	// Metadata is a cloud's metadata or credential service.
	Metadata
	// OddNumber is a host such as 0x7f.1, which resolvers and proxies read in different ways.
	OddNumber
)

// kind judges what can be known without DNS.
func (e endpoint) kind() Kind {
	if e.addr.IsValid() {
		return kindOfAddr(e.addr)
	}
	switch e.host {
	case "metadata.google.internal", "metadata.goog", "metadata.tencentyun.com",
		"instance-data.ec2.internal", "api.metadata.cloud.ibm.com",
		"metadata.platformequinix.com", "metadata.packet.net":
		return Metadata
	case "localhost.localdomain", "ip6-localhost", "ip6-loopback":
		return Private
	}
	last := e.host[strings.LastIndexByte(e.host, '.')+1:]
	hex, isHex := strings.CutPrefix(last, "0x")
	switch {
	case last == "localhost":
		return Private
	case strings.Trim(last, "0123456789") == "", isHex && strings.Trim(hex, "0123456789abcdef") == "":
		return OddNumber
	}
	return public
}

var guardian = sync.OnceValue(func() *ssrf.Guardian { return ssrf.New() })

func kindOfAddr(addr netip.Addr) Kind {
	addr = addr.WithZone("").Unmap()
	inner, translated := embeddedIPv4(addr)
	if translated {
		addr = inner
	}
	switch {
	case isMetadata(addr), isMetadata(inner):
		return Metadata
	case guardian().SafeAddr(addr) != nil:
		return Private
	}
	return public
}

// embeddedIPv4 returns the IPv4 address inside an IPv6 one, if any. Only NAT64's well-known prefix
// is translated, that is, as public as the address inside it.
func embeddedIPv4(addr netip.Addr) (inner netip.Addr, translated bool) {
	b := addr.As16()
	last := netip.AddrFrom4([4]byte(b[12:]))
	switch {
	case addr.Is4():
	case ssrf.IPv6NAT64Prefix.Contains(addr):
		return last, true
	case within(addr, "64:ff9b:1::/48"), within(addr, "::/96"), within(addr, "::ffff:0:0:0/96"):
		return last, false
	case within(addr, "2002::/16"): // 6to4
		return netip.AddrFrom4([4]byte(b[2:6])), false
	case within(addr, "2001::/32"): // Teredo
		return netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]}), false
	}
	return netip.Addr{}, false
}

func isMetadata(addr netip.Addr) bool {
	switch addr.String() {
	case "169.254.169.254", // most clouds
		"169.254.170.2", "169.254.170.23", "fd00:ec2::254", "fd00:ec2::23", // AWS, with ECS and EKS
		"169.254.169.252", "fd20:ce::254", // Google
		"168.63.129.16",      // Azure
		"100.100.100.200",    // Alibaba
		"fd00:100::100:200",  // Alibaba
		"100.96.0.96",        // Volcengine
		"192.0.0.192",        // Oracle
		"fd00:c1::a9fe:a9fe", // Oracle
		"169.254.0.23",       // Tencent
		"169.254.10.10",      // Tencent
		"169.254.42.42",      // Scaleway
		"fd00:42::42",        // Scaleway
		"fd00:a9fe:a9fe::1",  // Akamai
		"fe80::a9fe:a9fe":    // OpenStack
		return true
	}
	return false
}

func within(addr netip.Addr, prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
