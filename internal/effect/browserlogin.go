package effect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"baihu/internal/browser"
	"baihu/internal/gate"
	"baihu/internal/policy"
	"baihu/internal/secret"
	"baihu/internal/vault"
)

// login is a stored one with what only the browser gets.
type login struct {
	policy.Login
	username string
	password secret.Value
	kept     vault.Box
}

// LoginSection is the section of the configuration for a login.
func LoginSection(name string) string { return "browser.logins." + name }

// LoginBox holds a [browser.Stored]. It goes by the person too, so that a login which is given to another name starts empty.
func (m *Machine) LoginBox(l policy.Login, key secret.Value) vault.Box {
	return vault.Box{Store: m.Store, Section: LoginSection(l.Name), Key: key, For: fmt.Sprintf("%q %s://%s", l.Person, l.Origin.Scheme, l.Origin.Host)}
}

// logins are those that the turn may use.
func (t *Turn) logins() (logins []login) {
	all := t.m.Config.Browser.Logins
	for _, name := range slices.Sorted(maps.Keys(all)) {
		origin, err := policy.ParseURL(all[name].URL)
		if l := (policy.Login{Name: name, Person: all[name].Person, Origin: origin}); err == nil && l.IsOpenTo(t.Authority()) {
			logins = append(logins, login{l, all[name].Username, all[name].Password, t.m.LoginBox(l, all[name].LoginKey)})
		}
	}
	return logins
}

func (t *Turn) loginsAt(address *url.URL) []login {
	return slices.DeleteFunc(t.logins(), func(l login) bool { return browser.CookieSite(l.Origin) != browser.CookieSite(address) })
}

// signIn is a login in one browser. last is what the site had stored there at the latest look.
type signIn struct {
	login
	last browser.Stored
}

func (t *Turn) restoreLogins(ctx context.Context, b *browsing, address *url.URL) error {
	for _, l := range t.loginsAt(address) {
		if _, restored := b.signedIn.Load(l.Name); restored {
			continue
		} else if err := t.seen.MarkSensitive(); err != nil {
			return gate.AsFault(err)
		}
		var kept browser.Stored
		if err := l.kept.Get(&kept); err != nil && !errors.Is(err, vault.ErrEmpty) && !errors.Is(err, vault.ErrForAnother) {
			return err
		} else if err := b.Restore(ctx, l.Origin, kept); err != nil {
			return err
		}
		last, err := b.StoredBy(ctx, l.Origin, kept)
		if err != nil {
			return err
		}
		b.signedIn.Store(l.Name, &signIn{l, last})
	}
	return nil
}

// keepLogins saves only what has changed in this browser, since another may have renewed the login meanwhile.
func (b *browsing) keepLogins(ctx context.Context) error {
	for _, value := range b.signedIn.Range {
		s := value.(*signIn)
		if !s.kept.Key.IsSet() {
			continue
		}
		now, err := b.StoredBy(ctx, s.Origin, s.last)
		if err == nil && !now.Equal(s.last) {
			err = s.kept.Put(now)
		}
		if err == nil {
			s.last = now
		} else if !b.Broken() {
			return fmt.Errorf("the login could not be kept: %w", err)
		}
	}
	return nil
}
