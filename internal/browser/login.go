package browser

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/atomicfile"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
)

// Kept is the file with what one site has stored in one person's browser.
type Kept struct {
	path string
	// site is the name that was registered, without a port, since cookies know none.
	site   string
	origin string
}

// KeptFor goes by the person too, so that a login which is given to another name starts empty.
func KeptFor(home, person string, origin *url.URL) Kept {
	site := policy.Site(origin)
	if host, _, err := net.SplitHostPort(site); err == nil {
		site = host
	}
	k := Kept{site: site, origin: origin.Scheme + "://" + origin.Host}
	k.path = filepath.Join(home, policy.StateFolder, "logins", fmt.Sprintf("%x.json", sha256.Sum256([]byte(person+" "+k.origin))))
	return k
}

// state is the content of that file.
type state struct {
	Cookies []json.RawMessage `json:"cookies"`
	// Items are those of the origin's localStorage.
	Items [][2]string `json:"items"`
}

// Forget removes it.
func (k Kept) Forget() error { return os.RemoveAll(k.path) }

func (k Kept) load() (s state, _ error) {
	content, err := os.ReadFile(k.path)
	if errors.Is(err, os.ErrNotExist) {
		return s, nil
	} else if err == nil {
		err = json.Unmarshal(content, &s)
	}
	if err != nil {
		return s, fmt.Errorf("the kept login for %s cannot be read, and `baihu browser login` makes a new one: %w", k.origin, err)
	}
	return s, nil
}

func (k Kept) save(content []byte) error {
	if err := os.MkdirAll(filepath.Dir(k.path), 0o700); err != nil {
		return err
	}
	folder, err := os.OpenRoot(filepath.Dir(k.path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return atomicfile.Write(folder, filepath.Base(k.path), content, 0o600)
}

func (k Kept) covers(cookie json.RawMessage) bool {
	var c struct{ Domain string }
	return json.Unmarshal(cookie, &c) == nil && strings.HasSuffix("."+strings.Trim(c.Domain, "[]"), "."+k.site)
}

// Restore signs the browser in as it was when the site was last used.
func (b *Browser) Restore(ctx context.Context, k Kept) error {
	s, err := k.load()
	if err == nil && len(s.Cookies) > 0 {
		err = b.call(ctx, "Storage.setCookies", params{"cookies": s.Cookies}, nil)
	}
	if err != nil || len(s.Items) == 0 {
		return err
	}
	return b.restoreItems(ctx, k.origin, s.Items)
}

// restoreItems needs a document of the origin. It shows an empty one in a tab of its own, so the site hears nothing.
func (b *Browser) restoreItems(ctx context.Context, origin string, items [][2]string) error {
	before := read(b, func() *tab { return b.current })
	t, err := b.newTab(ctx)
	if err != nil {
		return err
	}
	b.update(func() { t.blank = true })
	defer b.update(func() { b.close(t.session, errClosed); b.current = before })
	if err := b.ask(ctx, t.session, "Page.navigate", params{"url": origin}, nil); err != nil {
		return err
	}
	b.await(ctx, answerTimeout, func() bool { return t.url != nil })
	return b.onTop(ctx, t, func(top *frame) error { return b.invoke(ctx, top, nil, "store", origin, items) })
}

// Keep saves what the site has stored, and nothing of any other. It returns how many cookies and items those are.
func (b *Browser) Keep(ctx context.Context, k Kept) (int, error) {
	before, _ := k.load() // One that is damaged is replaced.
	s := state{Items: before.Items}
	if err := b.call(ctx, "Storage.getCookies", nil, &s); err != nil {
		return 0, err
	}
	s.Cookies = slices.DeleteFunc(s.Cookies, func(cookie json.RawMessage) bool { return !k.covers(cookie) })
	for _, t := range read(b, func() []*tab {
		return slices.DeleteFunc(slices.Clone(b.tabs), func(t *tab) bool { return !strings.HasPrefix(t.address, k.origin+"/") })
	}) {
		// A page that cannot be read leaves the items as they were.
		_ = b.onTop(ctx, t, func(top *frame) error { return b.invoke(ctx, top, &s.Items, "stored", k.origin) })
	}
	old, _ := json.Marshal(before)
	content, err := json.Marshal(s)
	if err == nil && !slices.Equal(old, content) {
		err = k.save(content)
	}
	return len(s.Cookies) + len(s.Items), err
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
