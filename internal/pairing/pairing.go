// Package pairing gives out and checks the gateway's codes and tokens (G2 to G4).
package pairing

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"baihu/internal/config"
	"baihu/internal/secret"
	"baihu/internal/store"
)

// The terms of pairing.
const (
	CodeLifetime = 15 * time.Minute
	MaxFailures  = 5
	Lockout      = 5 * time.Minute
)

// ErrWrongCode covers a used and an expired code too.
var ErrWrongCode = errors.New("the pairing code is wrong, used or expired")

// LockedError says that no code is being looked at.
type LockedError struct{ Until time.Time }

func (e LockedError) Error() string {
	return fmt.Sprintf("pairing is locked after %d wrong codes; try again in %s", MaxFailures, time.Until(e.Until).Round(time.Second))
}

// NewCode replaces the code. It does not lift a lockout.
func NewCode(db *store.Store, now time.Time) (string, error) {
	number, err := rand.Int(rand.Reader, big.NewInt(1_000_000))
	if err != nil {
		return "", err
	}
	code := fmt.Sprintf("%06d", number)
	return code, db.UpdatePairing(func(p *store.Pairing) { p.Code, p.Expires = code, now.Add(CodeLifetime) })
}

// UseCode takes one guess. The comparison and its count are one transaction, whose failure hides the
// outcome, so neither parallel guesses, a restart nor a full disk gives another try.
func UseCode(db *store.Store, guess string, now time.Time) error {
	var outcome error
	err := db.UpdatePairing(func(p *store.Pairing) {
		if latest := now.Add(Lockout); p.LockedUntil.After(latest) {
			p.LockedUntil = latest // The clock was set back.
		}
		switch {
		case now.Before(p.LockedUntil):
			outcome = LockedError{p.LockedUntil}
		case subtle.ConstantTimeCompare([]byte(guess), []byte(p.Code)) == 1 && p.Code != "" && now.Before(p.Expires):
			p.Code, p.Failures = "", 0
		default:
			outcome = ErrWrongCode
			if p.Failures++; p.Failures >= MaxFailures {
				p.Failures, p.LockedUntil = 0, now.Add(Lockout)
			}
		}
	})
	if err != nil {
		return err
	}
	return outcome
}

// AddClient makes a token, and stores it encrypted in the configuration (S4).
func AddClient(db *store.Store, cfg *config.Config, name string) (secret.Value, error) {
	token := secret.New("bh_" + rand.Text() + rand.Text())
	if err := db.AddClient(store.Client{ID: ClientID(token), Name: name, Paired: time.Now()}); err != nil {
		return secret.Value{}, err
	}
	_, err := cfg.Edit(config.AddToken(token))
	return token, err
}

// ClientID names a token without giving it away.
func ClientID(token secret.Value) string {
	digest := sha256.Sum256([]byte(token.Reveal()))
	return hex.EncodeToString(digest[:4])
}

// Clients lists the paired clients.
func Clients(db *store.Store, cfg *config.Config) ([]store.Client, error) {
	clients := []store.Client{}
	for _, token := range cfg.Gateway.PairedTokens {
		client, err := db.Client(ClientID(token))
		if err != nil {
			return nil, err
		}
		clients = append(clients, client)
	}
	return clients, nil
}

// ErrNoClient says that no token has that ID.
var ErrNoClient = errors.New("there is no paired client with that ID")

// Revoke removes the token with an ID.
func Revoke(cfg *config.Config, id string) error {
	matches := func(token secret.Value) bool { return ClientID(token) == id }
	if !slices.ContainsFunc(cfg.Gateway.PairedTokens, matches) {
		return ErrNoClient
	}
	_, err := cfg.Edit(config.RemoveTokens(cfg.Home, matches))
	return err
}

// Tokens are the paired tokens, ready to be checked.
type Tokens map[[sha256.Size]byte]string

// NewTokens prepares the tokens of a configuration.
func NewTokens(cfg *config.Config) Tokens {
	tokens := Tokens{}
	for _, token := range cfg.Gateway.PairedTokens {
		tokens[sha256.Sum256([]byte(token.Reveal()))] = ClientID(token)
	}
	return tokens
}

// Client returns the ID of the client that has a token, or "". Only hashes are compared, so the time
// that it takes says nothing of a token.
func (t Tokens) Client(token string) string { return t[sha256.Sum256([]byte(token))] }
