package provider

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm/wire"
	"baihu/internal/secret"
)

// SignIn is OpenRouter's way for any app to be given a key: OAuth with PKCE, and no client identity.
type SignIn struct {
	service *wire.Service
	// verifier never leaves baihu until the exchange, so the code is of no use to whoever sees it.
	verifier string
}

// NewSignIn starts to sign in to a model's service.
func NewSignIn(m config.Model, client *http.Client) (*SignIn, error) {
	preset, service, err := connect(m, client)
	if err != nil {
		return nil, err
	}
	if !preset.SignsIn {
		return nil, hint.With(fmt.Errorf("%s has no sign-in for other apps", preset.Title), "give it an API key, or sign in with --provider openrouter")
	}
	return &SignIn{service: service, verifier: rand.Text() + rand.Text()}, nil
}

// Page is the address that the owner opens. With no callback, it shows the code in place of going there.
func (s *SignIn) Page(callback string) string {
	challenge := sha256.Sum256([]byte(s.verifier))
	query := url.Values{"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"}, "key_label": {"baihu"}}
	if callback != "" {
		query.Set("callback_url", callback)
	}
	return (&url.URL{Scheme: s.service.URL.Scheme, Host: s.service.URL.Host, Path: "/auth", RawQuery: query.Encode()}).String()
}

// Key trades the code, or the address that holds it, for a key.
func (s *SignIn) Key(ctx context.Context, code string) (secret.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if address, err := url.Parse(code); err == nil && address.RawQuery != "" {
		code = address.Query().Get("code")
	}
	const again = "a code works once, for ten minutes; run `baihu onboard --sign-in --provider openrouter` again"
	if code == "" {
		return secret.Value{}, hint.With(errors.New("the sign-in gave no code"), again)
	}
	var answer struct{ Key string }
	err := s.service.Fetch(ctx, "auth/keys", map[string]string{"code": code, "code_verifier": s.verifier, "code_challenge_method": "S256"}, &answer)
	if f, ok := errors.AsType[*wire.Failure](err); ok && failedWith(err, wire.Rejected, wire.Forbidden, wire.WrongKey) {
		err = hint.With(fmt.Errorf("%s did not accept the code (HTTP %d) %s", s.service.Title, f.Status, f.Said), again)
	} else if err == nil && (answer.Key == "" || strings.ContainsFunc(answer.Key, unicode.IsControl)) {
		err = hint.With(errors.New(s.service.Title+" gave no key for the code"), again)
	}
	return secret.New(answer.Key), err
}

// NeedsWorkspace reports whether a key was turned down for want of the header [WorkspaceHeader].
func NeedsWorkspace(err error) bool { return failedWith(err, wire.NoWorkspace) }

// WorkspaceHeader says in which of Anthropic's workspaces a key that spans several acts.
const WorkspaceHeader = "anthropic-workspace-id"
