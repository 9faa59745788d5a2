package mcp

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/oauth"
	"baihu/internal/secret"
	"baihu/internal/vault"
)

// Login is how the owner wants to sign in to a server.
type Login struct {
	Browser oauth.Browser
	// ClientID is that of a client that the owner registered, or "" to have baihu register one.
	ClientID     string
	ClientSecret secret.Value
	// Scopes are asked for besides those that the server names.
	Scopes []string
}

func (s server) keeper() oauth.Keeper {
	return oauth.Keeper{
		Store: s.Store, HTTP: s.Dialer.Client(), Section: "mcp." + s.name, Key: s.settings.LoginKey, Server: s.settings.URL, Again: "baihu mcp login " + s.name,
	}
}

// redact also knows the tokens, which are not in the configuration.
func (s server) redact(text string) string {
	if s.settings.LoginKey.IsSet() {
		grant, _ := s.keeper().Grant() // One that cannot be read was not sent.
		text = grant.Redact(text)
	}
	return s.Redactor.Redact(text)
}

// SignIn finds a server's authorization server, signs in there and stores the tokens. It returns their key, which
// belongs in the server's login_key.
func (s *Servers) SignIn(ctx context.Context, name string, login Login) (secret.Value, error) {
	named, err := s.named(name)
	if err == nil && named.settings.URL == "" {
		err = hint.With(errors.New("it is a program, and only a server with a url has a sign-in"), "give it its key with: baihu secret set mcp.%s.env.NAME", name)
	}
	if err != nil {
		return secret.Value{}, serverError(name, err)
	}
	keeper := named.keeper()
	if before, err := keeper.Grant(); err == nil {
		login.Scopes = append(login.Scopes, before.Client.Scopes...)
	} else if !keeper.Key.IsSet() {
		keeper.Key = vault.NewKey()
	}
	grant, err := named.authorize(ctx, login)
	if err != nil {
		return secret.Value{}, serverError(name, err)
	}
	return keeper.Key, keeper.Keep(grant)
}

func (s server) authorize(ctx context.Context, login Login) (grant oauth.Grant, _ error) {
	client := s.Dialer.Client()
	watch := &blockWatch{RoundTripper: client.Transport}
	client.Transport, client.Timeout = watch, s.timeout()
	settings := &auth.AuthorizationCodeHandlerConfig{
		Client: client, RedirectURL: login.Browser.Callback, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		ScopeFilter: func(named []string) []string {
			return slices.Compact(slices.Sorted(slices.Values(slices.Concat(named, login.Scopes))))
		},
		AuthorizationCodeFetcher: func(ctx context.Context, page *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			if address, err := url.Parse(page.URL); err == nil {
				grant.Resource = address.Query().Get("resource")
			}
			answer, err := login.Browser.Authorize(ctx, page.URL)
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, err
		},
		NewTokenSource: func(_ context.Context, registered *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			grant.Client, grant.Token = *registered, token
			return oauth2.StaticTokenSource(token), nil
		},
	}
	login.register(settings)
	handler, err := auth.NewAuthorizationCodeHandler(settings)
	if err != nil {
		return grant, err
	}
	// The answer to a request with no token says where to sign in.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.settings.URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return grant, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := client.Do(request)
	if failure, failed := errors.AsType[*url.Error](err); failed {
		return grant, failure.Err // The url may be a credential.
	}
	defer response.Body.Close()
	response.StatusCode = http.StatusUnauthorized // Some servers let a ping through, or forbid it.
	switch err = handler.Authorize(ctx, request, response); {
	case err != nil && watch.blocked != nil:
		return grant, watch.blocked
	case err != nil && strings.Contains(err.Error(), "regist"):
		return grant, hint.With(err, "if it registers no clients, make one in its settings, and give its --client-id")
	}
	return grant, err
}

func (l Login) register(settings *auth.AuthorizationCodeHandlerConfig) {
	if l.ClientID == "" {
		settings.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "baihu", RedirectURIs: []string{l.Browser.Callback}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return
	}
	settings.PreregisteredClient = &oauthex.ClientCredentials{ClientID: l.ClientID}
	if l.ClientSecret.IsSet() {
		settings.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: l.ClientSecret.Reveal()}
	} else if strings.HasPrefix(l.ClientID, "https://") {
		settings.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: l.ClientID}
	}
}

// blockWatch keeps the dialer's refusal, which the library would pass over or turn into text.
type blockWatch struct {
	http.RoundTripper
	once    sync.Once
	blocked error
}

func (w *blockWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.RoundTripper.RoundTrip(request)
	if _, isBlocked := errors.AsType[*egress.BlockedError](err); isBlocked {
		w.once.Do(func() { w.blocked = err })
	}
	return response, err
}
