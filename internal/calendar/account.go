// Package calendar reads and changes calendars over CalDAV, and reads published ones. It decides nothing: effect
// calls it with a permit.
package calendar

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/oauth"
	"baihu/internal/store"
)

const (
	requestTime = time.Minute
	// maxBytes bounds one answer. Twenty years of a busy calendar are a third of it.
	maxBytes = 48 << 20
)

// Account is a [calendar.NAME] section, with what it takes to reach its server.
type Account struct {
	Name string
	*config.Calendar
	Dialer *egress.Dialer
	Store  *store.Store
	// Zone is the owner's, and Addresses are those of the account's person.
	Zone      *time.Location
	Addresses []string
}

// Keeper holds its OAuth tokens.
func (a Account) Keeper() oauth.Keeper {
	return oauth.Keeper{Store: a.Store, HTTP: a.Dialer.Client(), Section: "calendar." + a.Name, Key: a.LoginKey, Server: a.URL, Again: a.again()}
}

func (a Account) again() string { return "baihu calendar add --name " + a.Name + " " + a.URL }

// ReadOnly reports whether it is a published calendar.
func (a Account) ReadOnly() bool { return a.ICS.IsSet() }

type answer struct {
	status int
	header http.Header
	body   []byte
	// from is where it came from, after any redirects.
	from *url.URL
}

// do follows redirects itself, since Go's client would turn them into a GET. headers are names and values.
func (a Account) do(ctx context.Context, method string, to *url.URL, body []byte, headers ...string) (answer, error) {
	const maxRedirects = 5
	ctx, cancel := context.WithTimeoutCause(ctx, requestTime, fmt.Errorf("it did not answer within %s", requestTime))
	defer cancel()
	for range maxRedirects {
		got, err := a.once(ctx, method, to, body, headers)
		if ctx.Err() != nil && err != nil {
			err = context.Cause(ctx)
		}
		next, badLocation := to.Parse(got.header.Get("Location"))
		switch {
		case err != nil:
		case got.status/100 == 3 && badLocation == nil && *next != *to:
			to = next
			continue
		case got.status == http.StatusUnauthorized && !a.ReadOnly():
			err = hint.With(errors.New("it turned down the sign-in"), "most services want an app password; give it again with: %s", a.again())
		case got.status/100 != 2:
			err = fmt.Errorf("it answered %d %s", got.status, http.StatusText(got.status))
		default:
			return got, nil
		}
		return got, fmt.Errorf("the calendar server %s: %w", to.Host, err)
	}
	return answer{}, fmt.Errorf("the calendar server %s redirects more than %d times", to.Host, maxRedirects)
}

func (a Account) once(ctx context.Context, method string, to *url.URL, body []byte, headers []string) (got answer, _ error) {
	if to.Scheme != "https" && !a.Dialer.MayBePlain(egress.HostPort(to)) {
		if err := a.Dialer.Check(egress.HostPort(to)); err != nil {
			return got, err
		}
		return got, errors.New("TLS is required, so its address must start with https://")
	} else if !a.ReadOnly() && !a.isItsOwn(to) {
		return got, hint.With(errors.New("it is not the account's server, so the password is not sent there"), "if the calendars have moved there, add that address")
	}
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return got, errors.New("its address is not valid")
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	send := a.Dialer.Client().Transport.RoundTrip //nolint:forbidigo // It is the checked one.
	var response *http.Response
	if a.LoginKey.IsSet() {
		response, err = a.Keeper().Send(request, send)
	} else {
		if !a.ReadOnly() {
			request.SetBasicAuth(a.Username, a.Password.Reveal())
		}
		response, err = send(request)
	}
	if err != nil {
		return got, err
	}
	defer response.Body.Close()
	got = answer{status: response.StatusCode, header: response.Header, from: to}
	if got.body, err = io.ReadAll(io.LimitReader(response.Body, maxBytes+1)); len(got.body) > maxBytes {
		err = fmt.Errorf("its answer is larger than %d MiB", maxBytes>>20)
	}
	return got, err
}

// isItsOwn reports whether an address may be sent the account's credential. iCloud keeps each account on a numbered host.
func (a Account) isItsOwn(to *url.URL) bool {
	own, err := url.Parse(a.URL)
	atICloud := func(u *url.URL) bool {
		return u.Scheme == "https" && strings.HasSuffix(u.Hostname(), "caldav.icloud.com")
	}
	return err == nil && (to.Scheme == own.Scheme && strings.EqualFold(egress.HostPort(to), egress.HostPort(own)) || atICloud(own) && atICloud(to))
}
