package browser

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"baihu/internal/policy"
	"baihu/internal/sandbox"
)

// Stored is what one site has put in the browser.
type Stored struct {
	Cookies []json.RawMessage `json:"cookies"`
	// Items are those of the origin's localStorage.
	Items [][2]string `json:"items"`
}

// IsEmpty reports whether that is nothing.
func (s Stored) IsEmpty() bool { return len(s.Cookies)+len(s.Items) == 0 }

// Equal takes nil for empty.
func (s Stored) Equal(other Stored) bool {
	return slices.Equal(s.Items, other.Items) && slices.EqualFunc(s.Cookies, other.Cookies, slices.Equal)
}

// Restore signs the browser in to an origin's site as it was before.
func (b *Browser) Restore(ctx context.Context, origin *url.URL, s Stored) (err error) {
	if len(s.Cookies) > 0 {
		err = b.call(ctx, "Storage.setCookies", b.inProfile(params{"cookies": s.Cookies}), nil)
	}
	if err != nil || len(s.Items) == 0 {
		return err
	}
	return b.restoreItems(ctx, originOf(origin), s.Items)
}

func originOf(address *url.URL) string { return address.Scheme + "://" + address.Host }

// restoreItems needs a document of the origin. It shows an empty one in a tab of its own, so the site hears nothing.
func (b *Browser) restoreItems(ctx context.Context, origin string, items [][2]string) error {
	before := read(b, func() *tab { return b.current })
	t, err := b.newTab(ctx)
	if err != nil {
		return err
	}
	b.update(func() { t.blank = true })
	defer b.update(func() { b.close(t.session, errClosed); b.show(before) })
	if err := b.ask(ctx, t.session, "Page.navigate", params{"url": origin}, nil); err != nil {
		return err
	}
	b.await(ctx, answerTimeout, func() bool { return t.url != nil })
	return b.onTop(ctx, t, func(top *frame) error { return b.invoke(ctx, top, nil, "store", origin, items) })
}

// StoredBy returns what an origin's site has stored, and nothing of any other. Only a page of the origin can give its
// items, so without one they are as before.
func (b *Browser) StoredBy(ctx context.Context, origin *url.URL, before Stored) (Stored, error) {
	s := Stored{Items: before.Items}
	if err := b.call(ctx, "Storage.getCookies", b.inProfile(params{}), &s); err != nil {
		return before, err
	}
	s.Cookies = slices.DeleteFunc(s.Cookies, func(cookie json.RawMessage) bool {
		var c struct{ Domain string }
		return json.Unmarshal(cookie, &c) != nil || !strings.HasSuffix("."+strings.Trim(c.Domain, "[]"), "."+CookieSite(origin))
	})
	for _, t := range read(b, func() []*tab {
		return slices.DeleteFunc(slices.Clone(b.tabs), func(t *tab) bool { return !strings.HasPrefix(t.address, originOf(origin)+"/") })
	}) {
		var items [][2]string
		if b.onTop(ctx, t, func(top *frame) error { return b.invoke(ctx, top, &items, "stored", originOf(origin)) }) == nil {
			s.Items = items
			break
		}
	}
	return s, nil
}

// CookieSite is how far an address's cookies reach: its site, whatever the port.
func CookieSite(address *url.URL) string {
	site := policy.Site(address)
	if host, _, err := net.SplitHostPort(site); err == nil {
		return host
	}
	return site
}

// StartWindow shows a browser to the owner, who alone drives it. It has Chromium's own sandbox and not baihu's,
// which would keep it from the screen. proxy is where it sends its traffic.
func StartWindow(ctx context.Context, options Options, proxy string, address *url.URL) (*Browser, error) {
	box, err := sandbox.NewWindow(options.Sandbox, options.Program)
	if err != nil {
		return nil, err
	}
	args := append(strings.Fields(flags), "--proxy-server="+proxy)
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium has none for root.
	}
	b, err := launch(ctx, options, box, args)
	if err != nil {
		return nil, err
	}
	if err = errors.Join(b.call(ctx, "Target.setAutoAttach", autoAttach("page"), nil), b.call(ctx, "Target.createTarget", params{"url": address.String()}, nil)); err != nil {
		b.Stop()
		return nil, err
	}
	return b, nil
}
