// Package oauth signs in through the owner's browser, and keeps the tokens encrypted and fresh.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"baihu/internal/backoff"
	"baihu/internal/hint"
	"baihu/internal/secret"
	"baihu/internal/store"
	"baihu/internal/vault"
)

// Grant is what a sign-in gave, with all that renewing it takes.
type Grant struct {
	Client oauth2.Config
	// Resource is the server that the tokens are asked for, or "".
	Resource string
	Token    *oauth2.Token
}

// Keeper holds one grant, in a [vault.Box]. It is safe for concurrent use, also by several processes.
type Keeper struct {
	Store *store.Store
	HTTP  *http.Client
	// Section is that of the configuration, such as mcp.tracker.
	Section string
	Key     secret.Value
	// Server is where the tokens may go. They do not decrypt for any other.
	Server string
	// Again is the command that signs in anew.
	Again string
}

func (k Keeper) box() vault.Box {
	return vault.Box{Store: k.Store, Section: k.Section, Key: k.Key, For: k.Server}
}

// Forget removes its grant.
func (k Keeper) Forget() error { return k.box().Forget() }

// Keep stores a grant in place of the last.
func (k Keeper) Keep(grant Grant) error { return k.box().Put(grant) }

// Grant returns the stored one.
func (k Keeper) Grant() (grant Grant, _ error) {
	err := k.box().Get(&grant)
	if errors.Is(err, vault.ErrEmpty) {
		err = k.signInAgain(err)
	} else if errors.Is(err, vault.ErrForAnother) {
		err = k.signInAgain(fmt.Errorf("%w than [%s] has now, so the token is not sent", err, k.Section))
	}
	return grant, err
}

func (k Keeper) signInAgain(err error) error {
	return hint.With(err, "sign in again with: %s", k.Again)
}

// Token returns an access token that has not expired. rejected is one that the server has turned down, or "".
func (k Keeper) Token(ctx context.Context, rejected string) (string, error) {
	// Many services take a refresh token once, and end the sign-in if it comes again. So only one renews it.
	var release func()
	for {
		grant, err := k.Grant()
		switch {
		case err != nil:
			return "", err
		case grant.Token.Valid() && grant.Token.AccessToken != rejected:
			return grant.Token.AccessToken, nil
		case release != nil:
			return k.renew(ctx, grant)
		}
		if release, err = k.Store.Claim("sign-in " + k.Section); err == nil {
			defer release()
		} else if !errors.Is(err, store.ErrClaimed) || !backoff.Sleep(ctx, 20*time.Millisecond) {
			return "", cmp.Or(context.Cause(ctx), err)
		}
	}
}

func (k Keeper) renew(ctx context.Context, grant Grant) (string, error) {
	refresh := grant.Token.RefreshToken
	if refresh == "" {
		return "", k.signInAgain(errors.New("its sign-in has expired"))
	}
	// A stop must not lose the answer, since the old refresh token may be used up by then.
	ctx, cancel := context.WithTimeout(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, k.HTTP), 30*time.Second)
	defer cancel()
	// The library's own refresh cannot name the resource, which MCP demands.
	request := clientcredentials.Config{
		ClientID: grant.Client.ClientID, ClientSecret: grant.Client.ClientSecret, TokenURL: grant.Client.Endpoint.TokenURL, AuthStyle: grant.Client.Endpoint.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refresh}},
	}
	if grant.Resource != "" {
		request.EndpointParams.Set("resource", grant.Resource)
	}
	token, err := request.Token(ctx)
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused && isFinal(refusal.Response.StatusCode) {
		return "", k.signInAgain(fmt.Errorf("its sign-in has expired or was revoked (%.100s)", cmp.Or(refusal.ErrorCode, refusal.Response.Status)))
	} else if err != nil {
		return "", fmt.Errorf("its sign-in could not be renewed just now: %.300s", grant.Redact(err.Error()))
	}
	token.RefreshToken = cmp.Or(token.RefreshToken, refresh)
	grant.Token = token
	return token.AccessToken, k.Keep(grant)
}

// isFinal takes in 200, with which some services refuse.
func isFinal(status int) bool {
	return status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
}

// Redact takes the grant's credentials out of what a server said.
func (g Grant) Redact(text string) string {
	if g.Token == nil {
		return text
	}
	return secret.NewEchoRedactor(secret.New(g.Token.AccessToken), secret.New(g.Token.RefreshToken), secret.New(g.Client.ClientSecret)).Redact(text)
}

// Send makes a request with a token, and once more with a new one if that is turned down. A server that
// answers 401 has done nothing.
func (k Keeper) Send(request *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	for rejected := ""; ; {
		token, err := k.Token(request.Context(), rejected)
		if err != nil {
			return nil, err
		}
		signed := request.Clone(request.Context())
		signed.Header.Set("Authorization", "Bearer "+token)
		if request.GetBody != nil {
			signed.Body, _ = request.GetBody() // It is in memory.
		}
		response, err := send(signed)
		if err != nil || response.StatusCode != http.StatusUnauthorized || rejected != "" {
			return response, err
		}
		response.Body.Close()
		rejected = token
	}
}
