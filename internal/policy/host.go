package policy

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// Host decides whether program may reach hostport, which is in lower case and has a port.
// private says that the address is one that only network.allow_private makes reachable at all.
func (p rules) Host(program, hostport string, private bool) Decision {
	if p.barsHost(hostport) {
		return deny("A7", "%s is not among the hosts that this turn was given", hostport)
	}
	if i := slices.IndexFunc(p.AllowedHosts, hostMatcher(hostport)); i >= 0 {
		return allow("N4", "the host is in network.allowed_hosts").by("network.allowed_hosts: " + p.AllowedHosts[i])
	}
	if private {
		return deny("N3", "%s is a private address, which tools reach only if it is in both network.allow_private and network.allowed_hosts", hostport)
	}
	return p.orForNow(p.outsideAllowlist("N4", unlisted(program, hostName(hostport)), hostGrant(program, hostport)), Grant{ReachSite, siteAt(hostport)})
}

func hostGrant(program, hostport string) Grant {
	return Grant{ReachHost, program + " reach " + hostName(hostport)}
}

// hostName leaves a web port out.
func hostName(hostport string) string {
	if host, port, _ := net.SplitHostPort(hostport); isWebPort(port) && !strings.Contains(host, ":") {
		return host
	}
	return hostport
}

func unlisted(program, name string) string {
	return program + " wants to reach " + name + ", which is not in network.allowed_hosts"
}

// Site is the name that was registered for a URL's host, with the port unless it is a web port. The public
// suffix list keeps two users of one hosting service apart.
func Site(u *url.URL) string { return siteAt(hostPort(u)) }

func siteAt(hostport string) string {
	host, port, _ := net.SplitHostPort(hostport)
	// No top-level name starts with a digit, so this leaves every spelling of an IP address whole.
	if ending := host[strings.LastIndexByte(host, '.')+1:]; ending != "" && ending[0] > '9' && !strings.Contains(host, ":") {
		if registered, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
			host = registered
		}
	}
	if isWebPort(port) {
		return host
	}
	return net.JoinHostPort(host, port)
}

func isWebPort(port string) bool { return port == "80" || port == "443" }

func (p rules) barsHost(hostport string) bool { return p.authority.BarsHost(hostMatcher(hostport)) }

func hostMatcher(hostport string) func(pattern string) bool {
	host, port, _ := net.SplitHostPort(hostport)
	return func(pattern string) bool { return hostMatches(pattern, host, port) }
}

// hostMatches compares whole labels. A pattern without a port stands for the two web ports.
func hostMatches(pattern, host, port string) bool {
	patternHost, patternPort, err := net.SplitHostPort(strings.ToLower(pattern))
	if err != nil {
		patternHost = strings.Trim(strings.ToLower(pattern), "[]")
	}
	if patternPort != port && (patternPort != "" || !isWebPort(port)) {
		return false
	}
	host, patternHost = strings.TrimSuffix(host, "."), strings.TrimSuffix(patternHost, ".")
	if domain, wildcard := strings.CutPrefix(patternHost, "*."); wildcard {
		return strings.HasSuffix(host, "."+domain)
	}
	return host == patternHost
}
