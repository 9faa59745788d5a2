// Package mail reads a mailbox over IMAP and sends over SMTP. It decides nothing: effect calls it with a permit.
package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
	"github.com/emersion/go-sasl"

	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/lease"
	"baihu/internal/oauth"
	"baihu/internal/secret"
	"baihu/internal/store"
)

const (
	// greetTime is for connecting and signing in, and workTime for all that one action does.
	greetTime, workTime = 30 * time.Second, 5 * time.Minute
	// idleTime is how long a connection outlasts its last use.
	idleTime = 2 * time.Minute
)

// Account is a [mail.NAME] section, with what it takes to reach its servers.
type Account struct {
	Name string
	*config.Mail
	Dialer *egress.Dialer
	Store  *store.Store
	Leases *lease.Pool
	// Surroundings stand for the dialer.
	Surroundings lease.Terms
}

// Keeper holds its OAuth tokens.
func (a Account) Keeper() oauth.Keeper {
	return oauth.Keeper{Store: a.Store, HTTP: a.Dialer.Client(), Section: "mail." + a.Name, Key: a.LoginKey, Server: a.IMAP + " " + a.SMTP, Again: a.again()}
}

func (a Account) again() string { return "baihu mail add " + a.Address }

// Key is that of the lease of its connection.
func (a Account) Key() lease.Key {
	return lease.Key{Name: "mail " + a.Name, Terms: lease.TermsOf(a.Surroundings, a.Address, a.IMAP, a.SMTP, a.Username, a.Password.Reveal(), a.LoginKey.Reveal())}
}

// HostPort returns where an imap or smtp address leads.
func HostPort(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"imaps": "993", "imap": "143", "smtps": "465", "smtp": "587"}[u.Scheme]))
}

// dial also returns the settings for STARTTLS, or nil if there is no need of it.
func (a Account) dial(ctx context.Context, address string) (_ net.Conn, startTLS *tls.Config, _ error) {
	hostPort := HostPort(address)
	conn, err := a.Dialer.DialContext(ctx, "tcp", hostPort)
	if err != nil {
		return nil, nil, err
	}
	host, _, _ := net.SplitHostPort(hostPort)
	settings := &tls.Config{ServerName: host}
	if strings.Contains(address, "s://") {
		secured := tls.Client(conn, settings)
		if err := secured.HandshakeContext(ctx); err != nil {
			conn.Close()
			return nil, nil, err
		}
		return secured, nil, nil
	}
	if a.Dialer.MayBePlain(hostPort) {
		return conn, nil, nil
	}
	return conn, settings, nil
}

func noTLS(err error) error {
	return fmt.Errorf("TLS is required, so nothing was sent to it, and STARTTLS failed: %w", err)
}

// signIn gives the password or a token to try. A token that is turned down is renewed once.
func (a Account) signIn(ctx context.Context, isRefusal func(error) bool, try func(user, password, token string) error) error {
	user, advice := cmp.Or(a.Username, a.Address), "most services want an app password; give it again with: %s"
	if !a.LoginKey.IsSet() && !a.Password.IsSet() {
		return hint.With(errors.New("it has no password"), "run: %s", a.again())
	}
	for rejected := ""; ; {
		var token string
		var err error
		if a.LoginKey.IsSet() {
			advice = "sign in again with: %s"
			if token, err = a.Keeper().Token(ctx, rejected); err != nil {
				return err
			}
		}
		if err = try(user, a.Password.Reveal(), token); err == nil || !isRefusal(err) {
			return err
		} else if token == "" || rejected != "" {
			said := secret.NewEchoRedactor(a.Password, secret.New(token)).Redact(err.Error())
			return hint.With(fmt.Errorf("it turned down the sign-in of %s: %.300s", user, said), advice, a.again())
		}
		rejected = token
	}
}

// xoauth2 is the one way to present a token that both Google and Microsoft take.
type xoauth2 struct{ user, token string }

func (x xoauth2) Start() (string, []byte, error) {
	return "XOAUTH2", []byte("user=" + x.user + "\x01auth=Bearer " + x.token + "\x01\x01"), nil
}

// Next answers an error's details with nothing, upon which the server refuses.
func (xoauth2) Next([]byte) ([]byte, error) { return []byte{}, nil }

func isIMAPRefusal(err error) bool {
	_, refused := errors.AsType[*imap.Error](err)
	return refused
}

func (a Account) connect(ctx context.Context, news *imapclient.UnilateralDataHandler) (_ *imapclient.Client, err error) {
	ctx, cancel := within(ctx, greetTime)
	defer cancel()
	defer func() { err = a.explain(ctx, "IMAP", a.IMAP, err) }()
	conn, startTLS, err := a.dial(ctx, a.IMAP)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	options := &imapclient.Options{TLSConfig: startTLS, UnilateralDataHandler: news, WordDecoder: wordDecoder()}
	var client *imapclient.Client
	if startTLS == nil {
		client = imapclient.New(conn, options)
	} else if client, err = imapclient.NewStartTLS(conn, options); err != nil {
		return nil, noTLS(err)
	}
	if err = client.WaitGreeting(); err == nil {
		err = a.signIn(ctx, isIMAPRefusal, func(user, password, token string) error {
			if token != "" {
				return client.Authenticate(xoauth2{user, token})
			} else if client.Caps().Has(imap.AuthCap(sasl.Plain)) {
				return client.Authenticate(sasl.NewPlainClient("", user, password))
			}
			return client.Login(user, password).Wait()
		})
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	if client.Caps().Has(imap.CapID) {
		_, _ = client.ID(&imap.IDData{Name: "baihu"}).Wait() // NetEase opens no folder without it, and others do not care.
	}
	return client, nil
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer within %s", limit))
}

func (a Account) explain(ctx context.Context, protocol, address string, err error) error {
	switch {
	case err == nil:
		return nil
	case address == "":
		return hint.With(fmt.Errorf("[mail.%s] names no %s server", a.Name, protocol), "run: %s", a.again())
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed):
		err = errors.New("the connection was dropped")
	}
	return fmt.Errorf("the %s server %s: %w", protocol, HostPort(address), err)
}

// connection serves one action at a time.
type connection struct {
	client *imapclient.Client
	// busy is a channel so that waiting can be given up.
	busy chan struct{}
}

// Stop implements [lease.Thing].
func (c *connection) Stop() { c.client.Close() }

// With runs use on a connection that works. What use began is never tried again.
func (a Account) With(ctx context.Context, use func(*Box) error) error {
	ctx, cancel := within(ctx, workTime)
	defer cancel()
	for {
		held, err := lease.Take(ctx, a.Leases, a.Key(), idleTime, func() (*connection, error) {
			client, err := a.connect(ctx, nil)
			return &connection{client, make(chan struct{}, 1)}, err
		})
		if err != nil {
			return err
		}
		began, broken, err := held.Thing.run(ctx, held.Fresh, func() error { return use(&Box{Account: a, client: held.Thing.client}) })
		if held.Release(broken); !began && ctx.Err() == nil {
			continue
		} else if broken && err != nil && ctx.Err() == nil {
			err = fmt.Errorf("the connection was dropped (%v)", err) //nolint:errorlint // It is no refusal.
		} else if !broken && !isIMAPRefusal(err) {
			return err
		}
		return a.explain(ctx, "IMAP", a.IMAP, err)
	}
}

func (c *connection) run(ctx context.Context, fresh bool, use func() error) (began, broken bool, err error) {
	select {
	case c.busy <- struct{}{}:
		defer func() { <-c.busy }()
	case <-ctx.Done():
		return false, false, context.Cause(ctx)
	}
	keep := context.AfterFunc(ctx, c.Stop)
	if !fresh { // The server may have hung up, or a router forgotten the connection.
		overdue := time.AfterFunc(greetTime/3, c.Stop)
		err = c.client.Noop().Wait()
		overdue.Stop()
	}
	if began = err == nil; began {
		err = use()
	}
	return began, !keep() || !began || c.client.State() == imap.ConnStateLogout, err
}

// Check signs in to both servers, and sends nothing.
func (a Account) Check(ctx context.Context) (messages uint32, _ error) {
	err := a.With(ctx, func(b *Box) error {
		err := b.open("INBOX", false)
		messages = b.count
		return err
	})
	if err != nil {
		return 0, err
	}
	return messages, a.submit(ctx, nil)
}
