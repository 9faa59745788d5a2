package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"baihu/internal/backoff"
)

const (
	// loadTimeout is how long a document may take to arrive, and restTimeout all that it loads.
	loadTimeout, restTimeout = 30 * time.Second, 3 * time.Second
	// requestPatience keeps a long poll from holding up every step.
	requestPatience = 2 * time.Second
)

// settle waits until the page has done what an action set off. Its error says why a navigation was refused.
func (b *Browser) settle(ctx context.Context) error {
	started := time.Now()
	for range 10 {
		t := read(b, func() *tab { return b.current })
		if t == nil {
			break
		}
		if !b.await(ctx, loadTimeout, func() bool { return !t.navigating || t.alive.Err() != nil }) && ctx.Err() == nil {
			b.update(func() { b.note("the page was still loading after %s, and was stopped", loadTimeout) })
			return b.ask(ctx, t.session, "Page.stopLoading", nil, nil)
		}
		if !b.await(ctx, restTimeout, func() bool { return t.isAtRest() || t.alive.Err() != nil }) {
			b.update(func() { t.loading = false; clear(t.requests) }) // They are not waited for again.
		}
		if err := b.awaitQuiet(ctx, t); err != nil && !errors.Is(err, errClosed) {
			return err
		}
		if read(b, func() bool {
			return b.current == t && b.deciding == 0 && !t.navigating && (t.isAtRest() || time.Since(started) > restTimeout)
		}) {
			break
		}
	}
	var refused error
	b.update(func() { refused, b.refused = b.refused, nil })
	return refused
}

// awaitQuiet counts the time that setting up the script takes as a part of the wait.
func (b *Browser) awaitQuiet(ctx context.Context, t *tab) error {
	since := time.Now()
	return b.onTop(ctx, t, func(top *frame) error { return b.invoke(ctx, top, nil, "quiet", time.Since(since).Milliseconds()) })
}

func (t *tab) isAtRest() bool {
	for _, sent := range t.requests {
		if time.Since(sent) < requestPatience {
			return false
		}
	}
	return !t.loading
}

// newTab waits for its empty document, since Chromium can crash on leaving one that is still being set up.
func (b *Browser) newTab(ctx context.Context) (*tab, error) {
	var created struct{ TargetID string }
	if err := b.call(ctx, "Target.createTarget", b.inProfile(params{"url": "about:blank"}), &created); err != nil {
		return nil, err
	}
	t := read(b, func() *tab { return b.tabOf(created.TargetID) })
	if t == nil {
		return nil, errors.New("no further tab can be opened; close one")
	}
	return t, b.awaitQuiet(ctx, t)
}

// Open loads an address that has been permitted, in the current tab.
func (b *Browser) Open(ctx context.Context, address *url.URL, fragment string) error {
	t := read(b, func() *tab { return b.current })
	if t == nil {
		var err error
		if t, err = b.newTab(ctx); err != nil {
			return err
		}
	}
	b.update(func() { b.opening, t.seen = address.String(), nil })
	var outcome struct {
		ErrorText  string
		IsDownload bool
	}
	wait, arrived := b.send(t.id, "Page.navigate", params{"url": address.String() + fragment}), false
	waiting, cancel := context.WithCancel(t.alive)
	defer cancel()
	var err error
	go func() {
		failure := wait(waiting, &outcome)
		b.update(func() { arrived, err = true, failure })
	}()
	if !b.await(ctx, loadTimeout, func() bool { return arrived }) {
		b.send(t.id, "Page.stopLoading", nil)
		return cmp.Or(context.Cause(ctx), context.Cause(b.alive), fmt.Errorf("%s did not answer within %s", address.Host, loadTimeout))
	} else if err != nil {
		return err
	}
	if err := b.settle(ctx); err != nil || outcome.ErrorText == "" || outcome.IsDownload {
		return err
	}
	return fmt.Errorf("the page could not be loaded: %s", outcome.ErrorText)
}

// Back goes to the tab's previous page.
func (b *Browser) Back(ctx context.Context) error {
	t, err := b.currentTab()
	if err != nil {
		return err
	}
	var history struct {
		CurrentIndex int
		Entries      []struct {
			ID  int
			URL string
		}
	}
	if err := b.ask(ctx, t.session, "Page.getNavigationHistory", nil, &history); err != nil {
		return err
	}
	i := history.CurrentIndex - 1
	if i < 0 || i >= len(history.Entries) || webAddress(history.Entries[i].URL) == nil {
		return errors.New("this tab has no earlier page")
	}
	b.update(func() { b.opening = webAddress(history.Entries[i].URL).String() })
	if err := b.ask(ctx, t.session, "Page.navigateToHistoryEntry", params{"entryId": history.Entries[i].ID}, nil); err != nil {
		return err
	}
	return b.settle(ctx)
}

// Switch makes the tab with a number the current one.
func (b *Browser) Switch(number int) (err error) {
	b.update(func() {
		if i := slices.IndexFunc(b.tabs, func(t *tab) bool { return t.number == number }); i < 0 {
			err = fmt.Errorf("there is no tab %d", number)
		} else {
			b.current, b.tabs[i].seen = b.tabs[i], nil
		}
	})
	return err
}

// CloseTab closes the current one.
func (b *Browser) CloseTab() error {
	t, err := b.currentTab()
	if err == nil {
		b.update(func() { b.close(t.session, errClosed) })
	}
	return err
}

// use calls a method of the script on a control, whose tab becomes the current one.
func (b *Browser) use(ctx context.Context, c Control, result any, method string, args ...any) error {
	b.update(func() { b.show(c.frame.tab) })
	err := b.invoke(ctx, c.frame, result, method, append([]any{c.Ref}, args...)...)
	if isRefusal(err) {
		return fmt.Errorf("ref %d is on a page that has gone; read gives the page as it is now", c.Ref)
	}
	return err
}

type point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// locate brings a control into view, and returns where in its tab nothing covers it.
func (b *Browser) locate(ctx context.Context, c Control) (at point, _ error) {
	err := b.use(ctx, c, &at, "locate")
	for f := c.frame; f.parent != nil && err == nil; f = f.parent {
		err = b.invoke(ctx, f.parent, &at, "through", f.slot, at)
	}
	return at, err
}

// input sends events to a tab, and waits for what comes of them.
func (b *Browser) input(ctx context.Context, t *tab, method string, events ...params) error {
	last := len(events) - 1
	for _, e := range events[:last] {
		b.send(t.id, method, e)
	}
	if err := b.ask(ctx, t.session, method, events[last], nil); err != nil && !errors.Is(err, errClosed) && !isRefusal(err) {
		return err
	}
	return b.settle(ctx)
}

func mouse(kind string, at point) params {
	e := params{"type": "mouse" + kind, "x": at.X, "y": at.Y}
	if kind == "Pressed" || kind == "Released" {
		e["button"], e["clickCount"] = "left", 1
	}
	return e
}

// Click presses the mouse on a control. Unless answer is "", a dialog that follows is accepted with it.
func (b *Browser) Click(ctx context.Context, c Control, answer string) error {
	at, err := b.locate(ctx, c)
	if err != nil {
		return err
	}
	b.update(func() { b.dialog, b.dialogHost = answer, c.Origin.Host })
	return b.input(ctx, c.frame.tab, "Input.dispatchMouseEvent", mouse("Moved", at), mouse("Pressed", at), mouse("Released", at))
}

// Hover rests the mouse on a control.
func (b *Browser) Hover(ctx context.Context, c Control) error {
	at, err := b.locate(ctx, c)
	if err != nil {
		return err
	}
	return b.input(ctx, c.frame.tab, "Input.dispatchMouseEvent", mouse("Moved", at))
}

// Type replaces what a field holds. The text goes to that document alone, whichever takes the focus meanwhile.
func (b *Browser) Type(ctx context.Context, c Control, text string) error {
	return b.useAndSettle(ctx, c, "type", text)
}

// FillPassword refuses any field but a password's in a document of that origin.
func (b *Browser) FillPassword(ctx context.Context, c Control, password string, origin *url.URL) error {
	return b.useAndSettle(ctx, c, "fillPassword", password, originOf(origin))
}

// Select chooses an option by its text. Several go on a line each.
func (b *Browser) Select(ctx context.Context, c Control, options string) error {
	return b.useAndSettle(ctx, c, "select", strings.Split(options, "\n"))
}

// Reveal scrolls to a control.
func (b *Browser) Reveal(ctx context.Context, c Control) error {
	return b.useAndSettle(ctx, c, "reveal")
}

func (b *Browser) useAndSettle(ctx context.Context, c Control, method string, args ...any) error {
	if err := b.use(ctx, c, nil, method, args...); err != nil {
		return err
	}
	return b.settle(ctx)
}

// Press sends a key that enters no text to a control.
func (b *Browser) Press(ctx context.Context, c Control, key string) error {
	codes := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
	if codes[key] == 0 {
		return errors.New("text must be Enter, Escape, Tab, ArrowUp, ArrowDown, ArrowLeft or ArrowRight")
	} else if err := b.use(ctx, c, nil, "focus"); err != nil {
		return err
	}
	event := func(kind, text string) params {
		return params{"type": kind, "key": key, "code": key, "windowsVirtualKeyCode": codes[key], "text": text}
	}
	return b.input(ctx, c.frame.tab, "Input.dispatchKeyEvent", event("keyDown", map[string]string{"Enter": "\r"}[key]), event("keyUp", ""))
}

// Scroll goes up or down by most of a screen, or to the top or the bottom.
func (b *Browser) Scroll(ctx context.Context, where string) error {
	screens, known := map[string]float64{"": 0.9, "down": 0.9, "up": -0.9, "bottom": 1e6, "top": -1e6}[where]
	t, err := b.currentTab()
	if !known {
		err = errors.New("text must be up, down, top or bottom")
	}
	if err == nil {
		err = b.onTop(ctx, t, func(top *frame) error { return b.invoke(ctx, top, nil, "scroll", screens) })
	}
	if err != nil {
		return err
	}
	return b.settle(ctx)
}

// Wait returns once the page shows text, or after limit.
func (b *Browser) Wait(ctx context.Context, text string, limit time.Duration) error {
	const interval = 150 * time.Millisecond
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		t, err := b.currentTab()
		if err != nil {
			return err
		}
		if text != "" {
			// Redacted, or waiting would be a way to guess a password.
			if d, err := b.outlineTab(ctx, t); err != nil || strings.Contains(b.options.Redact(d.Text), text) {
				return err
			}
		}
		if !backoff.Sleep(ctx, interval) {
			return context.Cause(ctx)
		}
	}
	if err := b.settle(ctx); err != nil || text == "" {
		return err
	}
	return fmt.Errorf("%.100q did not appear within %s", text, limit)
}

// Screenshot is a JPEG of what the current tab has in view.
func (b *Browser) Screenshot(ctx context.Context) ([]byte, error) {
	t, err := b.currentTab()
	if err != nil {
		return nil, err
	}
	check := func() error {
		d, err := b.outlineTab(ctx, t)
		if err == nil && b.options.Redact(d.Text) != d.Text {
			err = errors.New("the page shows a stored secret, so no picture is taken of it (S7)")
		}
		return err
	}
	var picture struct{ Data []byte }
	b.send(t.id, "Page.bringToFront", nil)
	if err := check(); err != nil {
		return nil, err
	} else if err := b.ask(ctx, t.session, "Page.captureScreenshot", params{"format": "jpeg", "quality": 80}, &picture); err != nil {
		return nil, err
	}
	return picture.Data, check()
}
