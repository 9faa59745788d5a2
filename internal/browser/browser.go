// Package browser drives Chromium over a pipe, in a sandbox of its own. It decides nothing: whoever uses it
// says where a tab may go, and the sandbox's outlet what it may connect to.
package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/policy"
	"baihu/internal/sandbox"
)

const (
	startTimeout = time.Minute
	// answerTimeout is how long a page may keep a command waiting.
	answerTimeout = 10 * time.Second
	maxTabs       = 8
	maxNotes      = 8
)

// Navigation is a tab's wish to load another document.
type Navigation struct {
	Method string
	// From is nil unless the tab, or the one that opened it, shows a web page.
	From, To *url.URL
}

// Guard returns an error for a navigation that must not happen.
type Guard func(context.Context, Navigation) error

// Options say how to start one.
type Options struct {
	Program string
	Sandbox sandbox.Options
	Outlet  sandbox.Outlet
	// Idle guards the tabs between uses.
	Idle Guard
	// Redact hides secrets in all that is read from a page.
	Redact func(string) string
}

// Browser is one running Chromium with a profile that ends with it. One user at a time has it, from [Browser.Use] on.
type Browser struct {
	*pipe
	options Options
	// home is the browser's scratch area, in which it could plant a symlink.
	home    *os.Root
	alive   context.Context
	end     context.CancelCauseFunc
	stopped chan struct{}
	turn    chan struct{}
	// profile, if it has an ID, is in memory. The one on the disk would hold cookies in the clear, and drop a session's with the last tab.
	profile struct{ BrowserContextID string }

	// mu guards the rest, and the tabs.
	mu sync.Mutex
	// changed is closed and replaced at each event.
	changed  chan struct{}
	guard    func(Navigation) error
	tabs     []*tab
	current  *tab
	lastTab  int
	sessions map[string]*session
	// deciding counts the navigations that wait for the guard, and refused is why the latest was stopped.
	deciding int
	refused  error
	// opening is the address that the user has had permitted already.
	opening string
	notes   []string
	// dialog, unless it is "", accepts what a page asks, and is the answer for a page on dialogHost.
	dialog, dialogHost string
	downloads          []*download
	chooser            *chooser
	controls           map[int]Control
	lastRef            int
}

// Start returns once the browser answers. Its sandbox must be the kernel's.
func Start(ctx context.Context, options Options) (*Browser, error) {
	box, err := sandbox.NewBrowser(options.Sandbox, options.Program)
	if err != nil {
		return nil, err
	}
	b, err := launch(ctx, options, box, strings.Fields(flags+" "+unseenFlags))
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		b.call(ctx, "Target.createBrowserContext", nil, &b.profile),
		b.call(ctx, "Fetch.enable", params{"patterns": []params{{"resourceType": "Document"}}}, nil),
		b.call(ctx, "Browser.setDownloadBehavior", b.inProfile(params{"behavior": "allowAndName", "downloadPath": filepath.Join(b.home.Name(), downloadFolder), "eventsEnabled": true}), nil),
		b.call(ctx, "Target.setAutoAttach", autoAttach("page"), nil))
	if err != nil {
		b.Stop()
		return nil, err
	}
	return b, nil
}

func launch(ctx context.Context, options Options, box *sandbox.Browser, args []string) (*Browser, error) {
	home, err := os.OpenRoot(box.Home())
	if err == nil {
		err = errors.Join(home.MkdirAll("profile/Default", 0o700), home.WriteFile("profile/Default/Preferences", []byte(preferences), 0o600))
	}
	if err != nil {
		box.Discard()
		return nil, err
	}
	in, answers := io.Pipe()
	b := &Browser{
		options: options, home: home, stopped: make(chan struct{}), turn: make(chan struct{}, 1),
		changed: make(chan struct{}), sessions: map[string]*session{}, controls: map[int]Control{},
	}
	b.alive, b.end = context.WithCancelCause(context.Background())
	b.pipe = &pipe{queued: make(chan struct{}, 1), done: b.alive.Done(), waiting: map[int]chan message{}}
	go func() {
		b.listen(in, b.onEvent)
		in.Close()
	}()
	go func() {
		defer close(b.stopped)
		var log lastLines
		status, err := box.Drive(b.alive, append(args, "--user-data-dir="+filepath.Join(box.Home(), "profile")), b.pipe, answers, &log, options.Outlet)
		if err == nil {
			err = fmt.Errorf("it exited with status %d: %s", status, log.text)
		}
		b.end(fmt.Errorf("the browser has stopped, and its pages are gone: %w", err))
		answers.Close()
		home.Close()
		box.Discard()
	}()
	starting, cancel := within(ctx, b.alive, startTimeout, errors.New("the browser did not start"))
	defer cancel()
	if err := b.send("", "Browser.getVersion", nil)(starting, nil); err != nil {
		b.Stop()
		return nil, err
	}
	return b, nil
}

func (b *Browser) inProfile(arguments params) params {
	if id := b.profile.BrowserContextID; id != "" {
		arguments["browserContextId"] = id
	}
	return arguments
}

// lastLines keeps the end of the browser's log, which says why it would not start.
type lastLines struct{ text string }

func (l *lastLines) Write(p []byte) (int, error) {
	l.text += string(p)
	l.text = l.text[max(len(l.text)-600, 0):]
	return len(p), nil
}

// Stop returns once the browser has ended and its profile is gone.
func (b *Browser) Stop() {
	b.end(errors.New("the browser was closed"))
	<-b.stopped
}

// Broken reports whether it has ended.
func (b *Browser) Broken() bool { return b.alive.Err() != nil }

// within ends with ctx, with life, or after a time.
func within(ctx, life context.Context, limit time.Duration, late error) (context.Context, func()) {
	ctx, end := context.WithCancelCause(ctx)
	unlink := context.AfterFunc(life, func() { end(context.Cause(life)) })
	timer := time.AfterFunc(limit, func() { end(late) })
	return ctx, func() { unlink(); timer.Stop(); end(nil) }
}

// call is a command for the browser itself. One that no longer answers is ended.
func (b *Browser) call(ctx context.Context, method string, arguments params, result any) error {
	late := errors.New("the browser stopped answering, and was closed")
	ctx, cancel := within(ctx, b.alive, startTimeout, late)
	defer cancel()
	err := b.send("", method, arguments)(ctx, result)
	if errors.Is(err, late) {
		b.end(late)
	}
	return err
}

// Use waits until nobody else has the browser. Until done is called, guard decides where tabs go.
func (b *Browser) Use(ctx context.Context, guard Guard) (done func(), _ error) {
	select {
	case b.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	b.update(func() {
		b.guard = func(n Navigation) error { return guard(ctx, n) }
		if b.refused != nil {
			b.note("a page tried to go elsewhere by itself: %v", b.refused)
		}
		b.refused = nil
	})
	return func() {
		stopped := ctx.Err() != nil
		cancel()
		b.update(func() {
			b.guard, b.dialog, b.opening = nil, "", ""
			if t := b.current; stopped && t != nil { // Until then, the page that it shows would not answer.
				b.send(t.id, "Page.stopLoading", nil)
			}
		})
		<-b.turn
	}, nil
}

// update changes the state, and wakes those who wait for that.
func (b *Browser) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

// read looks at the state.
func read[T any](b *Browser, look func() T) T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return look()
}

// await reports whether the state came to be as wanted in time. The time stands still while the owner is asked.
func (b *Browser) await(ctx context.Context, limit time.Duration, wanted func() bool) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for {
		b.mu.Lock()
		deciding, changed := b.deciding > 0, b.changed
		done := !deciding && wanted()
		b.mu.Unlock()
		if done {
			return true
		}
		expired := timer.C
		if deciding {
			expired = nil
		}
		select {
		case <-changed:
			if deciding {
				timer.Reset(limit)
			}
		case <-expired:
			return false
		case <-ctx.Done():
			return false
		case <-b.alive.Done():
			return false
		}
	}
}

// note keeps something to tell the model. The caller holds the lock.
func (b *Browser) note(format string, args ...any) {
	if text := b.options.Redact(fmt.Sprintf(format, args...)); len(b.notes) < maxNotes && !slices.Contains(b.notes, text) {
		b.notes = append(b.notes, text)
	}
}

// Redact is that of its options.
func (b *Browser) Redact(text string) string { return b.options.Redact(text) }

// quoted makes a page's text fit for a note or a question. It is redacted before it is cut.
func (b *Browser) quoted(text string) string { return fmt.Sprintf("%.200q", b.options.Redact(text)) }

// Shows reports whether a tab is at an address with this host and port, or on its way there.
func (b *Browser) Shows(host string) bool {
	at := func(u *url.URL) bool { return u != nil && u.Host == host }
	return read(b, func() bool { return slices.ContainsFunc(b.tabs, func(t *tab) bool { return at(t.url) || at(t.bound) }) })
}

// webAddress is nil for any other, such as about:blank.
func webAddress(text string) *url.URL {
	address, err := policy.ParseURL(strings.TrimPrefix(text, "blob:"))
	if err != nil || !strings.HasPrefix(strings.TrimPrefix(text, "blob:"), "http") {
		return nil
	}
	return address
}
