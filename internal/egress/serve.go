package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"baihu/internal/hint"
)

const maxHeaderBytes = 64 << 10

// A RefusedError says that a sandboxed command was denied a host. Its message and hint are Err's.
type RefusedError struct {
	HostPort string
	Err      error
	// Inspected is set if an [Inspector] was to read the connection.
	Inspected bool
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
// command's business and gives nil. inspector may be nil.
func (d *Dialer) ServeProxy(ctx context.Context, conn net.Conn, permit func(ctx context.Context, hostport string) error, inspector Inspector) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	s := d.newSession(inspector)
	s.permit = permit
	defer s.pool.CloseIdleConnections()
	if serveRequests(ctx, conn, s, s.done); s.tunnel != nil {
		s.tunnel(ctx)
	}
	return s.refusal
}

func (d *Dialer) newSession(inspector Inspector) *proxySession {
	// A pool of its own: baihu's requests never share a connection with a command's.
	s := &proxySession{dialer: d, inspector: inspector, pool: d.newTransport(), done: make(chan struct{})}
	for _, pool := range []*http.Transport{s.pool.dialled, s.pool.relayed} {
		// It carries one request at a time, for which HTTP/2 only costs time.
		pool.DisableCompression, pool.ForceAttemptHTTP2 = true, false
	}
	return s
}

// serveRequests serves one connection. It closes done when that ends, unless the handler has taken it over and done so.
func serveRequests(ctx context.Context, conn net.Conn, handler http.Handler, done chan struct{}) {
	server := http.Server{
		Handler:                      handler,
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            time.Minute,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quietLog(),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(done)
			}
		},
	}
	// Serve returns at the second Accept, while the first connection is still being served.
	_ = server.Serve(&oneConnListener{conn: conn})
	<-done
}

type proxySession struct {
	dialer    *Dialer
	permit    func(context.Context, string) error
	pool      *transport
	inspector Inspector

	done    chan struct{}         // closed when the HTTP server has let go of the connection
	tunnel  func(context.Context) // set if a CONNECT took it over
	refusal error
}

func (s *proxySession) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hostport := r.URL.Host
	switch {
	case r.Method == http.MethodConnect:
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
	var server net.Conn
	if !s.inspects(to) {
		var err error
		if server, err = s.dialer.DialContext(r.Context(), "tcp", to.String()); err != nil {
			s.fail(w, http.StatusBadGateway, to, err)
			return
		}
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		if server != nil {
			server.Close()
		}
		return
	}
	client := withBuffered(conn, buffered.Reader)
	s.tunnel = func(ctx context.Context) {
		// If this write fails, so does what follows.
		_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
		if server == nil {
			s.inspect(ctx, client, to)
		} else {
			s.refusal = tunnel(ctx, client, server, to)
		}
	}
	close(s.done)
}

func (s *proxySession) relay(w http.ResponseWriter, r *http.Request, to endpoint) {
	if r.Method == http.MethodTrace { // The other end would echo a key, or an upstream proxy its own password.
		answer(w, http.StatusMethodNotAllowed, errors.New("TRACE is not relayed"))
		return
	}
	r.Header.Del("Upgrade")
	w.Header()["Content-Type"] = nil // Keeps the server from guessing one.
	// A server may begin its answer while a long body is still on its way.
	_ = http.NewResponseController(w).EnableFullDuplex()
	defer r.Body.Close()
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
	if s.inspects(to) {
		relay.Transport = inspectedTransport{s, to}
	}
	relay.ServeHTTP(w, r)
}

// fail answers with status, unless err is a refusal.
func (s *proxySession) fail(w http.ResponseWriter, status int, to endpoint, err error) {
	if refused, isRefusal := errors.AsType[*RefusedError](err); isRefusal {
		s.refuse(w, to, refused.Err)
	} else if _, blocked := errors.AsType[*BlockedError](err); blocked {
		s.refuse(w, to, err)
	} else {
		answer(w, status, err)
	}
}

func (s *proxySession) refuse(w http.ResponseWriter, to endpoint, err error) {
	s.refusal = &RefusedError{to.String(), err, s.inspects(to)}
	answer(w, http.StatusForbidden, err)
}

func answer(w http.ResponseWriter, status int, err error) {
	body := "baihu: " + err.Error()
	if advice := hint.Of(err); advice != "" {
		body += "\nhint: " + advice
	}
	w.Header().Set("Connection", "close")
	body += "\n"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
	// The client may be waiting for this before it sends the rest of its request.
	_ = http.NewResponseController(w).Flush()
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
