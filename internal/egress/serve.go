package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"baihu/internal/hint"
)

const maxHeaderBytes = 64 << 10

// A RefusedError says that a sandboxed command was denied a host. Its message and hint are Err's.
type RefusedError struct {
	HostPort string
	Err      error
}

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// ServeProxy speaks HTTP proxy on one connection from a sandboxed command, and closes it. It
// returns when the connection or ctx has ended.
//
// permit is asked about each request, before any DNS look-up, with a valid, lower-case host:port.
// It may block, but must return when its context ends. It is not asked about what [Dialer.Check]
// blocks anyway.
//
// A refusal ends the connection and is returned as a [*RefusedError], even if ctx has ended since.
// Pass it on: most programs do not show the body of a proxy's 403. Any other failure is the
// command's business and gives nil.
func (d *Dialer) ServeProxy(ctx context.Context, conn net.Conn, permit func(ctx context.Context, hostport string) error) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	// A pool of its own: baihu's requests never share a connection with a command's.
	s := &proxySession{dialer: d, permit: permit, pool: d.newTransport(), done: make(chan struct{})}
	s.pool.dialled.DisableCompression = true
	s.pool.relayed.DisableCompression = true
	defer s.pool.CloseIdleConnections()

	server := http.Server{
		Handler:                      s,
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            time.Minute,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quietLog(),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(s.done)
			}
		},
	}
	// Serve returns at the second Accept, while the first connection is still being served.
	_ = server.Serve(&oneConnListener{conn: conn})
	<-s.done
	if s.tunnel != nil {
		s.tunnel(ctx)
	}
	return s.refusal
}

type proxySession struct {
	dialer *Dialer
	permit func(context.Context, string) error
	pool   *transport

	done    chan struct{}         // closed when the HTTP server has let go of the connection
	tunnel  func(context.Context) // set if a CONNECT took it over
	refusal error
}

func (s *proxySession) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hostport := r.URL.Host
	switch {
	case r.Method == http.MethodConnect:
	case r.Method == http.MethodTrace: // An upstream proxy would echo its own password.
		answer(w, http.StatusMethodNotAllowed, errors.New("TRACE is not relayed"))
		return
	case r.URL.Scheme == "http":
		hostport = HostPort(r.URL)
	default:
		answer(w, http.StatusBadRequest, errors.New("this is a proxy: send CONNECT or an absolute http:// URI"))
		return
	}
	to, err := s.dialer.check(hostport)
	if err != nil {
		s.fail(w, http.StatusBadRequest, to, err)
		return
	}
	if err := s.permit(r.Context(), to.String()); err != nil {
		s.refuse(w, to, err)
		return
	}
	if r.Method == http.MethodConnect {
		s.connect(w, r, to)
	} else {
		s.relay(w, r, to)
	}
}

func (s *proxySession) connect(w http.ResponseWriter, r *http.Request, to endpoint) {
	server, err := s.dialer.DialContext(r.Context(), "tcp", to.String())
	if err != nil {
		s.fail(w, http.StatusBadGateway, to, err)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		server.Close()
		return
	}
	client := withBuffered(conn, buffered.Reader)
	s.tunnel = func(ctx context.Context) {
		// If this write fails, so does the splice.
		_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
		_ = splice(ctx, client, server, func() (io.Reader, error) {
			source, err := screenHello(client, to)
			if err != nil {
				s.refusal = &RefusedError{to.String(), err}
			}
			return source, err
		})
	}
	close(s.done)
}

func (s *proxySession) relay(w http.ResponseWriter, r *http.Request, to endpoint) {
	r.Header.Del("Upgrade")
	w.Header()["Content-Type"] = nil // Keeps the server from guessing one.
	relay := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.Host = p.In.URL.Host
			p.Out.URL.RawQuery = p.In.URL.RawQuery
		},
		Transport:     s.pool,
		FlushInterval: -1,
		ErrorLog:      quietLog(),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			s.fail(w, http.StatusBadGateway, to, err)
		},
	}
	relay.ServeHTTP(w, r)
}

// fail answers with status, unless err is a blocked address.
func (s *proxySession) fail(w http.ResponseWriter, status int, to endpoint, err error) {
	if _, blocked := errors.AsType[*BlockedError](err); blocked {
		s.refuse(w, to, err)
	} else {
		answer(w, status, err)
	}
}

func (s *proxySession) refuse(w http.ResponseWriter, to endpoint, err error) {
	s.refusal = &RefusedError{to.String(), err}
	answer(w, http.StatusForbidden, err)
}

func answer(w http.ResponseWriter, status int, err error) {
	body := "baihu: " + err.Error()
	if advice := hint.Of(err); advice != "" {
		body += "\nhint: " + advice
	}
	w.Header().Set("Connection", "close")
	http.Error(w, body, status)
}

// quietLog keeps what a command sent off the owner's terminal.
func quietLog() *log.Logger { return log.New(io.Discard, "", 0) }

type oneConnListener struct {
	conn     net.Conn
	accepted bool
}

func (l *oneConnListener) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConnListener) Addr() net.Addr { return l.conn.LocalAddr() }
func (*oneConnListener) Close() error     { return nil }
