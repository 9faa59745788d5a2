package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"baihu/internal/hint"
	"baihu/internal/oauth"
)

// ErrSignIn says that a server wants a sign-in that it does not have.
var ErrSignIn = errors.New("it wants you to sign in")

// signing gives each request the server's credentials, and lets none go to another origin.
type signing struct {
	next   http.RoundTripper
	name   string
	origin *url.URL
	header http.Header
	// tokens is nil if the owner has not signed in.
	tokens *oauth.Keeper

	// status is that of the latest response, and refusal why that request was not let in. The library keeps neither.
	status  atomic.Int64
	refusal atomic.Pointer[error]
}

func (s server) signing() (*signing, error) {
	origin, err := url.Parse(s.settings.URL)
	signer := &signing{next: s.Dialer.Client().Transport, name: s.name, origin: origin, header: http.Header{}} //nolint:forbidigo // It wraps the checked one.
	for name, value := range s.settings.Headers {
		signer.header.Set(name, value.Reveal())
	}
	if s.settings.LoginKey.IsSet() {
		signer.tokens = new(s.keeper())
	} else if s.settings.Token.IsSet() {
		signer.header.Set("Authorization", "Bearer "+s.settings.Token.Reveal())
	}
	return signer, err
}

func (s *signing) client() *http.Client { return &http.Client{Transport: s} } //nolint:forbidigo // It wraps the checked one.

func (s *signing) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if to := request.URL; to.Scheme != s.origin.Scheme || to.Host != s.origin.Host {
		return nil, fmt.Errorf("it redirects to %s://%s; if it has moved there, change its url", to.Scheme, to.Host)
	}
	request = request.Clone(request.Context())
	for name, values := range s.header {
		request.Header[name] = values
	}
	if s.tokens != nil {
		response, err = s.tokens.Send(request, s.next.RoundTrip)
	} else {
		response, err = s.next.RoundTrip(request)
	}
	refusal := err
	if err == nil {
		refusal = s.refusalIn(response)
		s.status.Store(int64(response.StatusCode))
		if request.Method != http.MethodGet { // The older transport's stream has no end, and each event is bounded.
			response.Body = http.MaxBytesReader(nil, response.Body, 2*maxMessageBytes)
		}
	}
	if hint.Of(refusal) == "" {
		refusal = nil
	}
	s.refusal.Store(&refusal)
	return response, err
}

func (s *signing) refusalIn(response *http.Response) error {
	if response.StatusCode == http.StatusUnauthorized && s.header.Get("Authorization") != "" && s.tokens == nil {
		return hint.With(errors.New("it turned down its token (401 Unauthorized)"), "set another with `baihu secret set mcp.%s.token`, or run: baihu mcp login %[1]s", s.name)
	} else if response.StatusCode == http.StatusUnauthorized {
		return hint.With(ErrSignIn, "run: baihu mcp login %s", s.name)
	}
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate"))
	for _, challenge := range challenges {
		if challenge.Params["error"] == "insufficient_scope" {
			return hint.With(fmt.Errorf("its sign-in lacks the scope %.200q", challenge.Params["scope"]), "add it with: baihu mcp login %s --scope SCOPE", s.name)
		}
	}
	return nil
}

// refused returns why the latest request was not let in, or nil.
func (s *signing) refused() error {
	if refusal := s.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

// connect starts a session over streamable HTTP or, if the server knows nothing of that, over HTTP+SSE.
func (s *signing) connect(ctx context.Context) (*Session, error) {
	session, err := inEitherVersion(func(version string) (*Session, error) {
		return connect(ctx, &sdk.StreamableClientTransport{Endpoint: s.origin.String(), HTTPClient: s.client(), DisableStandaloneSSE: true, MaxEventSize: maxMessageBytes}, version)
	})
	if err == nil || !slices.Contains([]int64{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, s.status.Load()) {
		return session, err
	}
	// The stream lasts as long as the context that opens it.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	if session, olderErr := connect(lasting, &sdk.SSEClientTransport{Endpoint: s.origin.String(), HTTPClient: s.client(), MaxEventSize: maxMessageBytes}, settledVersion); olderErr == nil {
		return session, nil
	} else if s.status.Load() == http.StatusOK {
		err = olderErr
	}
	return nil, err
}
