package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"baihu/internal/egress"

	"golang.org/x/oauth2"
)

// Browser is the owner's, which may be on another machine.
type Browser struct {
	// Callback is where a service sends it back to.
	Callback string
	// Visit has the owner open a page, and returns the query of the address that it led to.
	Visit func(ctx context.Context, page string) (url.Values, error)
}

// Authorize is Visit for the page of an authorization request. What it returns has that request's state, and a code.
func (b Browser) Authorize(ctx context.Context, page string) (url.Values, error) {
	asked, err := url.Parse(page)
	if err != nil {
		return nil, err
	}
	answer, err := b.Visit(ctx, page)
	switch {
	case err != nil:
		return nil, err
	case answer.Get("state") != asked.Query().Get("state"):
		return nil, errors.New("that address is not the answer to this sign-in: paste the whole of the last page's address")
	case answer.Get("code") == "":
		return nil, fmt.Errorf("the sign-in was refused: %.300q", cmp.Or(answer.Get("error_description"), answer.Get("error"), "it gave no code"))
	}
	return answer, nil
}

// CheckTokenURL refuses an address that is blocked or has no TLS, before the owner takes the trouble to sign in.
func CheckTokenURL(dialer *egress.Dialer, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	} else if err := dialer.Check(egress.HostPort(u)); err != nil {
		return err
	} else if u.Scheme != "https" && !dialer.MayBePlain(egress.HostPort(u)) {
		return errors.New("TLS is required, so the token address must start with https://")
	}
	return nil
}

// SignIn gets a grant for a client that the owner has registered, with PKCE.
func SignIn(ctx context.Context, web *http.Client, client oauth2.Config, browser Browser) (Grant, error) {
	client.RedirectURL = browser.Callback
	verifier := oauth2.GenerateVerifier()
	// Without the last two, Google gives no refresh token.
	page := client.AuthCodeURL(rand.Text(), oauth2.S256ChallengeOption(verifier), oauth2.AccessTypeOffline, oauth2.ApprovalForce)
	answer, err := browser.Authorize(ctx, page)
	if err != nil {
		return Grant{}, err
	}
	token, err := client.Exchange(context.WithValue(ctx, oauth2.HTTPClient, web), answer.Get("code"), oauth2.VerifierOption(verifier))
	if err != nil {
		return Grant{}, fmt.Errorf("the service gave no token for the code: %w", err)
	}
	return Grant{Client: client, Token: token}, nil
}
