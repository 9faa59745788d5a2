package egress

import (
	"context"
	"net"
	"time"
)

// MayBePlain reports whether a password may go to hostport without TLS: it is on this machine, and allow_private lists it.
func (d *Dialer) MayBePlain(hostport string) bool {
	to, err := parseEndpoint(hostport)
	return err == nil && to.isLoopback() && d.exempts(to)
}

// MailExchanges returns the hosts that take a domain's mail. Behind a proxy, baihu looks up no names itself.
func (d *Dialer) MailExchanges(ctx context.Context, domain string) (hosts []string) {
	if d.proxy != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	records, _ := net.DefaultResolver.LookupMX(ctx, domain) // There are other ways to find its servers.
	for _, record := range records {
		hosts = append(hosts, record.Host)
	}
	return hosts
}
