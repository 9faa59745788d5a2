package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"golang.org/x/net/proxy"

	"baihu/internal/hint"
)

func parseProxy(raw string) (*url.URL, error) {
	// The parser's own errors quote the URL, and with it the password.
	invalid := hint.With(errors.New("network.proxy is not a valid proxy URL"),
		"write http://, https:// or socks5://, then [user:password@]host:port; percent-encode any / ? # or %% in the password")
	u, err := url.Parse(raw)
	if err != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		return nil, invalid
	}
	switch u.Scheme {
	case "http", "https":
		u.Host = HostPort(u)
	case "socks5", "socks5h":
		u.Scheme = "socks5"
		if u.Port() == "" {
			u.Host = net.JoinHostPort(u.Hostname(), "1080")
		}
	default:
		return nil, invalid
	}
	if _, err := parseEndpoint(u.Host); err != nil {
		return nil, invalid
	}
	return u, nil
}

// dialProxy reaches the proxy itself, which the owner named and which is usually private.
func (d *Dialer) dialProxy(ctx context.Context) (net.Conn, error) {
	return d.connect(ctx, "tcp", d.proxy.Host, func(addr netip.Addr) error {
		if kindOfAddr(addr) == Metadata {
			return &BlockedError{d.proxy.Host, addr, Metadata}
		}
		return nil
	})
}

func (d *Dialer) dialThroughProxy(ctx context.Context, to endpoint) (net.Conn, error) {
	conn, err := d.dialProxy(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot reach network.proxy %s: %w", d.proxy.Host, err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	tunnel := conn
	if d.proxy.Scheme == "socks5" {
		err = d.askSOCKS(conn, to)
	} else {
		tunnel, err = d.askConnect(conn, to)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("network.proxy %s did not connect to %s: %w", d.proxy.Host, to, err)
	}
	return tunnel, nil
}

func (d *Dialer) askSOCKS(conn net.Conn, to endpoint) error {
	socks, err := proxy.FromURL(d.proxy, dialled{conn})
	if err != nil {
		return err
	}
	_, err = socks.Dial("tcp", to.String())
	return err
}

// dialled hands the SOCKS client a connection that is already open.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func (d *Dialer) askConnect(conn net.Conn, to endpoint) (net.Conn, error) {
	if d.proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: d.proxy.Hostname(), RootCAs: d.roots})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if user := d.proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return nil, err
	}
	if code := response.StatusCode; code/100 != 2 {
		return nil, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
	return withBuffered(conn, reader), nil
}
