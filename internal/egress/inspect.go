package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"baihu/internal/hint"
)

// An Inspector reads the requests that a command makes of some hosts, for which baihu ends TLS.
type Inspector interface {
	Inspects(hostport string) bool
	// Certificate returns one for host that the command trusts.
	Certificate(host string) (*tls.Certificate, error)
	// Send passes a request on to next, or refuses it with a [*RefusedError]. Its URL has the scheme that the
	// command spoke and the host that it connected to. next follows no redirect and unpacks no response.
	Send(request *http.Request, hostport string, next http.RoundTripper) (*http.Response, error)
}

// ErrDistrusted says that a command hung up on seeing the inspector's certificate.
var ErrDistrusted = errors.New("the program hung up on seeing baihu's certificate, as one does that pins certificates or has its own list of authorities")

func (s *proxySession) inspects(to endpoint) bool {
	return s.inspector != nil && s.inspector.Inspects(to.String())
}

// inspect serves a connection as if it were the host. No byte reaches the host but in a request that was read.
func (s *proxySession) inspect(ctx context.Context, conn net.Conn, to endpoint) {
	refuse := func(err error) { s.refusal = &RefusedError{to.String(), err, true} }
	distrusted := hint.With(ErrDistrusted, "baihu ends TLS for a host that has a secret; have the program trust the file that SSL_CERT_FILE names")
	reader := bufio.NewReader(conn)
	secure := startsWithTLS(reader)
	spoke := reader.Buffered() > 0
	conn = withBuffered(conn, reader)
	scheme, usualPort := "http", ":80"
	if secure {
		var fault error
		server := tls.Server(conn, &tls.Config{
			NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
			GetCertificate: func(hello *tls.ClientHelloInfo) (certificate *tls.Certificate, _ error) {
				if fault = checkServerName(hello, to); fault == nil {
					certificate, fault = s.inspector.Certificate(cmp.Or(hello.ServerName, to.host))
				}
				fault = cmp.Or(fault, distrusted)
				if certificate == nil {
					return nil, fault
				}
				return certificate, nil
			},
		})
		if err := server.HandshakeContext(ctx); err != nil {
			refuse(cmp.Or(fault, fmt.Errorf("the host has a secret, so only HTTP/1.1 over TLS 1.2 or later is carried to it: %w", err)))
			return
		}
		conn, scheme, usualPort = server, "https", ":443"
	}
	asked := false
	serveRequests(ctx, conn, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = true
		named := url.URL{Host: r.Host}
		switch port := cmp.Or(named.Port(), usualPort[1:]); {
		case r.Method == http.MethodConnect || r.URL.Opaque != "" || !strings.HasPrefix(r.URL.Path, "/"):
			s.refuse(w, to, errors.New("the host has a secret, so only requests for a path are carried to it"))
		case !to.goesBy(named.Hostname()) || port != fmt.Sprint(to.port):
			s.refuse(w, to, hint.With(fmt.Errorf("the request's Host is %.253q, not the host that was connected to", r.Host), "connect to that host by its own name"))
		default:
			r.URL.Scheme, r.URL.Host = scheme, strings.TrimSuffix(to.String(), usualPort)
			s.relay(w, r, to)
		}
	}), make(chan struct{}))
	switch {
	case asked || !spoke:
	case secure: // Many clients judge the certificate only after the handshake.
		refuse(distrusted)
	default:
		refuse(errors.New("the host has a secret, so only HTTP is carried to it"))
	}
}

type inspectedTransport struct {
	session *proxySession
	to      endpoint
}

func (t inspectedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.session.inspector.Send(request.WithContext(untraced{request.Context()}), t.to.String(), t.session.pool)
	if bad, isBad := errors.AsType[*tls.CertificateVerificationError](err); isBad {
		return nil, &RefusedError{Err: hint.With(fmt.Errorf("the server's certificate is not valid, so nothing was sent: %w", bad.Err),
			"if it comes from the owner's own authority, they can add that to the system's or name it in SSL_CERT_FILE")}
	}
	return response, err
}

// untraced keeps the relay from passing on 1xx responses, which the inspector never sees.
type untraced struct{ context.Context }

func (untraced) Value(any) any { return nil }
