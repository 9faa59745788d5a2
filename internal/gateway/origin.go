package gateway

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"baihu/internal/config"
)

// SetTunnelHost makes a tunnel's public name one of the gateway's own.
func (g *Gateway) SetTunnelHost(host string) { g.tunnelHost.Store(&host) }

// checkOrigin keeps web pages out, also those whose name has been pointed at this machine (G5).
func (g *Gateway) checkOrigin(r *http.Request, cfg *config.Config) error {
	host := hostName(r.Host)
	if !g.isNamed(host, cfg) && !g.isThisMachine(host) {
		return problem{http.StatusForbidden, "foreign_host", fmt.Sprintf(
			"%.100q is not a name of this gateway; if it should be, add it to gateway.allowed_hosts", host)}
	}
	origins := r.Header.Values("Origin")
	if len(origins) == 0 {
		return nil
	}
	// A proxy may have replaced the Host that the page was loaded from.
	origin, err := url.Parse(origins[0])
	if err == nil && len(origins) == 1 && (origin.Scheme == "http" || origin.Scheme == "https") &&
		(strings.EqualFold(origin.Host, r.Host) || origin.Port() == "" && g.isNamed(hostName(origin.Host), cfg)) {
		return nil
	}
	return problem{http.StatusForbidden, "foreign_origin", "requests from the pages of other sites are refused"}
}

func hostName(hostport string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostport}).Hostname()), ".")
}

func (g *Gateway) isNamed(host string, cfg *config.Config) bool {
	tunnel := g.tunnelHost.Load()
	return host != "" && (tunnel != nil && *tunnel == host || slices.Contains(cfg.Gateway.AllowedHosts, host))
}

// isThisMachine takes any port, since a container's published port need not be the gateway's own.
func (g *Gateway) isThisMachine(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		// No stranger's page can be served from an address that leads here.
		return address.IsLoopback() || g.public.Load()
	}
	if host == "localhost" {
		return true
	}
	name, _ := os.Hostname()
	return g.public.Load() && host != "" && (strings.EqualFold(host, name) || host == "host.docker.internal")
}
