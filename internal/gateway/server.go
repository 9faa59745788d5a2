package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"baihu/internal/config"
	"baihu/internal/hint"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
)

// IsLoopback reports whether binding host keeps the gateway to this machine. No name but localhost
// counts, since another could come to mean something else.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && address.Unmap().IsLoopback()
}

// MayBindPublicly reports whether the configuration admits an address beyond loopback (G1).
func MayBindPublicly(cfg *config.Config) bool {
	return cfg.Gateway.AllowPublicBind || cfg.Tunnel.Provider != "none"
}

// Server is the gateway on its sockets.
type Server struct {
	// URL is where it listens, and Port the port of that.
	URL  string
	Port int

	gateway *Gateway
	mu      sync.Mutex
	// bound listens on the configured address. local, on 127.0.0.1, is for a tunnel that cannot reach
	// that, and for what is left when a public bind has ended.
	bound, local *http.Server
	first        net.Listener
	address      netip.Addr
	connections  connections
}

// Listen binds the configured address, if G1 allows it. Nothing is served until [Server.Serve].
func Listen(cfg *config.Config, host string, port int) (*Server, error) {
	if !IsLoopback(host) && !MayBindPublicly(cfg) {
		return nil, hint.With(fmt.Errorf("refused (G1): listening on %q would open the gateway to other machines", host),
			"use 127.0.0.1, configure a [tunnel], or set gateway.allow_public_bind = true")
	}
	if host = strings.Trim(host, "[]"); strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	network := "tcp"
	if host == "0.0.0.0" {
		network = "tcp4" // Go would listen on IPv6 as well.
	}
	listener, err := net.Listen(network, net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, hint.With(fmt.Errorf("the gateway cannot start: %w", err), "choose another address with --host or --port")
	}
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	return &Server{URL: "http://" + listener.Addr().String(), Port: int(bound.Port()), address: bound.Addr().Unmap(), first: listener}, nil
}

// Serve starts answering requests with g.
func (s *Server) Serve(g *Gateway) {
	s.gateway = g
	g.resumePushing()
	g.public.Store(!s.address.IsLoopback())
	s.bound = s.serve(s.first)
}

func (s *Server) serve(listener net.Listener) *http.Server {
	server := &http.Server{
		Handler: s.gateway, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ConnContext: withConnection, ConnState: trackState, DisableGeneralOptionsHandler: true,
		ErrorLog: slog.NewLogLogger(s.gateway.log.Handler(), slog.LevelWarn),
	}
	// It retries failures to accept, and so ends only when it is closed.
	go func() { _ = server.Serve(limitedListener{listener, &s.connections}) }()
	return server
}

// ServeLoopback makes sure that 127.0.0.1 reaches the gateway.
func (s *Server) ServeLoopback() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.local != nil || s.bound != nil && (s.address.IsUnspecified() || s.address.String() == "127.0.0.1") {
		return nil
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(s.Port))
	if err == nil {
		s.local = s.serve(listener)
	}
	return err
}

// EndPublicBind closes the public socket and its connections for good, and reports whether there was
// one. The gateway stays on loopback.
func (s *Server) EndPublicBind() (ended bool, _ error) {
	s.mu.Lock()
	if ended = s.gateway.public.Swap(false); ended {
		s.bound.Close()
		s.first.Close() // Close does not know of it if Serve has yet to run.
		s.bound = nil
	}
	s.mu.Unlock()
	if !ended {
		return false, nil
	}
	return true, s.ServeLoopback()
}

// Shutdown lets the responses that are under way finish until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range []*http.Server{s.bound, s.local} {
		if server != nil && errors.Is(server.Shutdown(ctx), context.DeadlineExceeded) {
			server.Close()
		}
	}
	s.first.Close()
}
