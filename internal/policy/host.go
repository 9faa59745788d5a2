package policy

import (
	"net"
	"slices"
	"strings"
)

// Host decides whether program may reach hostport, which is in lower case and has a port.
// private says that the address is one that only network.allow_private makes reachable at all.
func (p rules) Host(program, hostport string, private bool) Decision {
	host, port, _ := net.SplitHostPort(hostport)
	if p.barsHost(hostport) {
		return deny("A7", "%s is not among the hosts that this turn was given", hostport)
	}
	if slices.ContainsFunc(p.AllowedHosts, hostMatcher(hostport)) {
		return allow("N4", "the host is in network.allowed_hosts")
	}
	name := hostport
	if isWebPort(port) && !private && !strings.Contains(host, ":") {
		name = host
	}
	if private {
		return deny("N3", "%s is a private address, which tools reach only if it is in both network.allow_private and network.allowed_hosts", name)
	}
	reason := program + " wants to reach " + name + ", which is not in network.allowed_hosts"
	return p.outsideAllowlist("N4", reason, Grant{ReachHost, program + " reach " + name})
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
