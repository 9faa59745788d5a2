package mail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// ErrUnsure says that a message was handed over, and no answer came.
var ErrUnsure = errors.New("the message may or may not have been sent; look in the Sent folder or ask the recipient before sending it again")

func isSMTPRefusal(err error) bool {
	_, refused := errors.AsType[*smtp.SMTPError](err)
	return refused
}

// submit signs in to the SMTP server, and runs use unless that is nil.
func (a Account) submit(ctx context.Context, use func(*smtp.Client) error) (err error) {
	ctx, cancel := within(ctx, workTime)
	defer cancel()
	defer func() { err = a.explain(ctx, "SMTP", a.SMTP, err) }()
	conn, startTLS, err := a.dial(ctx, a.SMTP)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	overdue := time.AfterFunc(greetTime, func() { conn.Close() })
	client := smtp.NewClient(conn)
	if startTLS != nil {
		if client, err = smtp.NewClientStartTLS(conn, startTLS); err != nil {
			return noTLS(err)
		}
	}
	if err := client.Noop(); err != nil { // Asking what it supports would hide a failed greeting.
		return err
	}
	if takesSignIn, _ := client.Extension("AUTH"); takesSignIn {
		err = a.signIn(ctx, isSMTPRefusal, func(user, password, token string) error {
			if token != "" {
				return client.Auth(xoauth2{user, token})
			} else if client.SupportsAuth(sasl.Plain) {
				return client.Auth(sasl.NewPlainClient("", user, password))
			}
			return client.Auth(sasl.NewLoginClient(user, password))
		})
	}
	if overdue.Stop(); err == nil && use != nil {
		err = use(client)
	}
	if err == nil {
		client.CommandTimeout = time.Second
		_ = client.Quit() // The work is done.
	}
	return err
}

// Send hands a message over for all of its recipients, or for none. It is never tried again. starting is
// called at the last moment at which nothing has gone out, and its error stops that.
func (a Account) Send(ctx context.Context, letter Letter, starting func() error) error {
	raw, recipients := letter.onTheWire(), letter.Recipients()
	var unsure bool
	err := a.submit(ctx, func(client *smtp.Client) error {
		if limit, _ := client.MaxMessageSize(); limit > 0 && len(raw) > limit {
			return fmt.Errorf("it takes messages of up to %s, and this one has %s once encoded", Size(limit), Size(len(raw)))
		}
		international := slices.ContainsFunc(append(recipients, a.Address), func(address string) bool { return strings.ContainsFunc(address, isNotASCII) })
		if err := client.Mail(a.Address, &smtp.MailOptions{UTF8: international}); err != nil {
			return err
		}
		for _, recipient := range recipients {
			if err := client.Rcpt(recipient, nil); err != nil {
				return fmt.Errorf("it does not take %s: %w", recipient, err)
			}
		}
		data, err := client.Data()
		if err == nil {
			_, err = data.Write(raw)
		}
		if err == nil {
			err = starting()
		}
		if err == nil {
			err = data.Close()
			unsure = err != nil && !isSMTPRefusal(err)
		}
		return err
	})
	if unsure {
		return fmt.Errorf("%w; %w", err, ErrUnsure)
	} else if err != nil {
		return fmt.Errorf("nothing was sent: %w", err)
	}
	return nil
}

func isNotASCII(r rune) bool { return r > '~' }

// FileAsSent keeps a copy of a message that has gone out, moves its draft to the bin, and marks what it answers.
func (b *Box) FileAsSent(letter Letter) error {
	if !ProviderOf(b.SMTP).keepsSent {
		if err := b.add(imap.MailboxAttrSent, letter.raw, time.Now(), imap.FlagSeen); err != nil {
			return err
		}
	}
	unrecorded := func(Reversal) (func(), error) { return func() {}, nil }
	if letter.draft != "" {
		_, err := b.Move([]string{letter.draft}, "bin", unrecorded)
		return err
	} else if letter.answers != "" {
		_, err := b.setFlag([]string{letter.answers}, imap.FlagAnswered, true, unrecorded)
		return err
	}
	return nil
}
