package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/hint"
)

const maxRedirects = 10

// Client returns a client that checks every request and redirect. All clients of one Dialer share
// its pool. It has no overall time limit, because replies stream: give each request a context.
func (d *Dialer) Client() *http.Client {
	d.poolOnce.Do(func() { d.pool = d.newTransport() })
	return &http.Client{Transport: d.pool, CheckRedirect: checkRedirect}
}

type transport struct {
	dialer *Dialer
	// HTTP proxies commonly refuse CONNECT to port 80, so plain requests are relayed through them
	// as absolute URIs. Everything else is dialled.
	dialled, relayed *http.Transport
}

func (d *Dialer) newTransport() *transport {
	pool := func() *http.Transport {
		return &http.Transport{
			TLSClientConfig:        &tls.Config{RootCAs: d.roots},
			TLSHandshakeTimeout:    connectTimeout,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: time.Minute},
			MaxIdleConns:           2048,
			MaxIdleConnsPerHost:    1024,
			IdleConnTimeout:        50 * time.Second, // under the minute after which many load balancers hang up
			ExpectContinueTimeout:  time.Second,
			MaxResponseHeaderBytes: 1 << 20,
		}
	}
	t := &transport{d, pool(), pool()}
	t.dialled.DialContext = d.DialContext
	t.relayed.Proxy = http.ProxyURL(d.proxy)
	t.relayed.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		return d.dialProxy(ctx)
	}
	return t
}

// startReadingRoots uses the wait for a server. A handshake would read them only once its certificate has come.
var startReadingRoots = sync.OnceFunc(func() { go x509.SystemCertPool() }) //nolint:errcheck // The handshake meets the same error.

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	to, err := t.dialer.check(HostPort(request.URL))
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	if request.URL.Scheme == "https" {
		startReadingRoots()
	}
	if request.URL.Scheme == "http" && t.dialer.proxies(to) && t.dialer.proxy.Scheme != "socks5" {
		// The proxy goes by the Host, so that must be the one that was checked.
		request = request.Clone(request.Context())
		request.Host = strings.TrimSuffix(to.String(), ":80")
		return t.relayed.RoundTrip(request)
	}
	return t.dialled.RoundTrip(request)
}

func (t *transport) CloseIdleConnections() {
	t.dialled.CloseIdleConnections()
	t.relayed.CloseIdleConnections()
}

// A RedirectError says that a redirect was not followed.
type RedirectError struct {
	// Origin is the scheme, host and port that it led to.
	Origin string
	reason string
}

func (e *RedirectError) Error() string {
	return fmt.Sprintf("the redirect to %s was refused: %s", e.Origin, e.reason)
}

// Permanent says that trying again will not help.
func (*RedirectError) Permanent() bool { return true }

func checkRedirect(next *http.Request, via []*http.Request) error {
	target := origin(next.URL)
	if len(via) > maxRedirects {
		return &RedirectError{target, fmt.Sprintf("%d were followed already", maxRedirects)}
	}
	if next.URL.Scheme != "http" && next.URL.Scheme != "https" {
		return &RedirectError{target, "it is neither http nor https"}
	}
	next.Header.Del("Referer")
	// Each hop starts from the first request's headers, and a stranger can redirect back.
	if !slices.ContainsFunc(via, func(hop *http.Request) bool { return origin(hop.URL) != target }) {
		return nil
	}
	if next.Body != nil && next.Body != http.NoBody {
		return hint.With(&RedirectError{target, "it would send the request's content to another origin"},
			"if the service has moved there, use its new address")
	}
	// A credential can have any name, so only headers known to hold none are kept.
	for name := range next.Header {
		switch name {
		case "Accept", "Accept-Encoding", "Accept-Language", "Range", "User-Agent":
		default:
			delete(next.Header, name)
		}
	}
	return nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(HostPort(u)) }
