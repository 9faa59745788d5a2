package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/oauth"
	"baihu/internal/secret"
)

// oauthFlags are those of every command that signs in with OAuth.
type oauthFlags struct {
	clientID  string
	hasSecret bool
	scopes    []string
	port      int
}

func (f *oauthFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.clientID, "client-id", "", "sign in with OAuth as the client of this `ID`, which you have registered")
	flags.BoolVar(&f.hasSecret, "client-secret", false, "ask for that client's secret, or read it from a pipe")
	flags.StringArrayVar(&f.scopes, "scope", nil, "a `scope` to ask for")
	flags.IntVar(&f.port, "port", 0, "the `port` of the redirect address, if that client has a fixed one")
}

func (s *session) clientSecret(ctx context.Context, f oauthFlags) (secret.Value, error) {
	if !f.hasSecret {
		return secret.Value{}, nil
	}
	return s.needSecret(ctx, "Client secret: ")
}

// signInTime is how long the owner has in the browser.
const signInTime = 10 * time.Minute

// ownersBrowser listens on loopback until ctx ends. A browser on another machine cannot come there, so its
// last address can be pasted instead.
func (s *session) ownersBrowser(ctx context.Context, port int) (oauth.Browser, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return oauth.Browser{}, err
	}
	arrived := make(chan url.Values, 8)
	serveCallback(ctx, listener, "/callback", func(query url.Values) {
		select {
		case arrived <- query:
		default:
		}
	})
	callback := fmt.Sprintf("http://localhost:%d/callback", listener.Addr().(*net.TCPAddr).Port)
	return oauth.Browser{Callback: callback, Visit: func(ctx context.Context, page string) (url.Values, error) { return s.visit(ctx, page, arrived) }}, nil
}

func (s *session) visit(ctx context.Context, page string, arrived <-chan url.Values) (url.Values, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, signInTime, errors.New("nobody signed in within ten minutes"))
	s.progress.Line("Open this page in a browser, on any machine, and sign in:\n%s", page)
	var pasted string
	var err error
	read := make(chan struct{})
	go func() {
		defer close(read)
		pasted, err = s.input.Ask(ctx, "Waiting. If the page that it leads to does not load, paste that page's address: ")
	}()
	defer func() { cancel(); <-read }()
	asked, _ := url.Parse(page) // The caller has parsed it.
	for typed := read; ; {
		select {
		case query := <-arrived:
			if query.Get("state") == asked.Query().Get("state") { // Other pages in the browser cannot spoil the sign-in.
				return query, nil
			}
		case <-typed:
			if typed = nil; errors.Is(err, io.EOF) && !s.input.Interactive() {
				continue
			} else if address, parseErr := url.Parse(strings.TrimSpace(pasted)); err == nil && parseErr == nil {
				return address.Query(), nil
			}
			return nil, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// allowingPrivate runs try again after each private address that the owner lets it reach, and adds those to the
// configuration. typed are the hosts and ports that a flag has agreed to. One that a server named needs a yes.
func (s *session) allowingPrivate(ctx context.Context, typed []string, try func() error) error {
	for {
		err := try()
		blocked, isBlocked := errors.AsType[*egress.BlockedError](err)
		if !isBlocked || !blocked.Liftable() || slices.Contains(s.config.Network.AllowPrivate, blocked.HostPort) {
			return err
		}
		if !slices.Contains(typed, blocked.HostPort) {
			if !s.input.Interactive() {
				return err
			} else if agreed, _ := s.confirm(ctx, blocked.HostPort+" is a private address. Add it to network.allow_private?"); !agreed {
				return hint.With(err, "nothing was changed")
			}
		}
		if err := s.editConfig(config.AddToList("network.allow_private", blocked.HostPort)); err != nil {
			return err
		}
		s.forgetConfig()
	}
}
