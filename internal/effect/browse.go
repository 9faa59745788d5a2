package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"baihu/internal/browser"
	"baihu/internal/gate"
	"baihu/internal/policy"
)

// Browse is one step in the conversation's browser.
type Browse struct {
	changing
	// Action is one of the browser tool's, and the others are its arguments.
	Action, URL, Text string
	Ref               int
	// Secret names the login whose password is typed.
	Secret string
	// Path is a file to upload, or where to save a download.
	Path     string
	Patience time.Duration
}

// Browsed is the handle of [Browse], which has been done by then. Its text has secrets redacted.
type Browsed struct {
	// View has no address if no page could be read.
	browser.View
	Picture []byte
	// Saved is the path of a download.
	Saved string
	Notes []string
	Err   error
}

// browserStep is what an action does once it is permitted.
type browserStep func(ctx context.Context, b *browsing, permit gate.Permit, done *Browsed) error

func (e Browse) prepare(ctx context.Context, t *Turn, tool string) (asked gate.Request, _ opener[Browsed], err error) {
	var step browserStep
	opens := e.URL != "" && (e.Action == "open" || e.Action == "download")
	b, err := t.holdBrowser(ctx, false)
	switch {
	case opens:
		asked, step, err = e.prepareOpen(ctx, t, b)
	case err != nil:
	case e.Ref == 0 || e.Action == "tab":
		asked, step, err = e.prepareOnPage(t, b)
	default:
		asked, step, err = e.prepareOnControl(t, b)
	}
	if e.Action == "download" && err == nil {
		if refusal := t.refusesChange(tool, cmp.Or(e.Path, downloadFolder)); refusal != nil {
			return request(e.Path, refusal), nil, nil
		}
		step = e.download(t, tool, step)
	}
	return asked, func(ctx context.Context, permit gate.Permit) (Browsed, error) {
		b, err := t.holdBrowser(ctx, opens)
		if err != nil {
			return Browsed{}, err
		}
		return perform(ctx, t, b, tool, permit, step)
	}, err
}

func (e Browse) prepareOpen(ctx context.Context, t *Turn, b *browsing) (gate.Request, browserStep, error) {
	text := strings.TrimSpace(e.URL)
	if strings.HasPrefix(text, "localhost:") || strings.HasPrefix(text, "127.0.0.1:") {
		text = "http://" + text
	}
	address, err := policy.ParseURL(text)
	if err != nil {
		return gate.Request{}, nil, err
	}
	var fragment, of string
	if i := strings.IndexByte(text, '#'); i >= 0 {
		fragment = text[i:]
	}
	if j, port := t.jobAt(ctx, address); j != nil {
		address.Host, of = strings.TrimSuffix(fmt.Sprint(policy.JobHost, ":", port), ":80"), fmt.Sprintf(", of job %d: %s", j.ID, j.Command)
	} else if address.Hostname() == policy.JobHost {
		return gate.Request{}, nil, errors.New("no job of yours listens on that port")
	}
	wanted := policy.Navigate{Place: t.place(b, address), Method: http.MethodGet, Fragment: fragment}
	return request("open "+address.String()+fragment+of, t.navigation(wanted)), func(ctx context.Context, b *browsing, _ gate.Permit, _ *Browsed) error {
		if err := t.arrive(ctx, b, address); err != nil {
			return err
		}
		return b.Open(ctx, address, fragment)
	}, nil
}

func (e Browse) prepareOnPage(t *Turn, b *browsing) (gate.Request, browserStep, error) {
	address, err := b.Address()
	if e.Action == "download" {
		return request("download", policy.UsePage{Place: policy.Place{URL: new(url.URL)}}), nil, nil
	} else if err != nil {
		return gate.Request{}, nil, err
	}
	use := policy.UsePage{Place: t.place(b, address)}
	var step browserStep
	switch e.Action {
	case "open":
		err = errors.New("open needs a url")
	case "read", "screenshot", "wait", "scroll", "tab", "close":
		step = e.look
	case "back":
		use.Touch, step = policy.Follows, e.look
	case "click", "type", "select", "press", "hover", "upload":
		err = fmt.Errorf("%s needs the ref of a control", e.Action)
	default:
		err = fmt.Errorf("there is no action %.40q", e.Action)
	}
	return request(strings.TrimSpace(e.Action+" "+b.Redact(address.String())), use), step, err
}

func (e Browse) look(ctx context.Context, b *browsing, _ gate.Permit, done *Browsed) (err error) {
	switch e.Action {
	case "screenshot":
		done.Picture, err = b.Screenshot(ctx)
	case "wait":
		err = b.Wait(ctx, e.Text, e.Patience)
	case "scroll":
		err = b.Scroll(ctx, e.Text)
	case "tab":
		err = b.Switch(e.Ref)
	case "close":
		err = b.CloseTab()
	case "back":
		err = b.Back(ctx)
	}
	return err
}

func (e Browse) prepareOnControl(t *Turn, b *browsing) (gate.Request, browserStep, error) {
	c, err := b.Control(e.Ref)
	if err != nil {
		return gate.Request{}, nil, err
	}
	at, what := t.place(b, c.Origin), fmt.Sprintf("%s on %s://%s", c.Label, c.Origin.Scheme, c.Origin.Host)
	use := func(touch policy.Touch, target string, do func(context.Context) error) (gate.Request, browserStep, error) {
		return request(target, policy.UsePage{Place: at, Touch: touch}), func(ctx context.Context, _ *browsing, _ gate.Permit, _ *Browsed) error { return do(ctx) }, nil
	}
	click := func(ctx context.Context) error { return b.Click(ctx, c, e.Text) }
	switch action := strings.Replace(e.Action, "download", "click", 1); {
	case action == "click" && e.Text != "" && !strings.EqualFold(e.Text, "ok"):
		return use(policy.Enters, fmt.Sprintf("click %s, and answer %q", what, e.Text), click)
	case action == "click" && c.IsLink && e.Text == "":
		return use(policy.Follows, "click "+what, click)
	case action == "click":
		e.Text = strings.ToLower(e.Text)
		return use(policy.Presses, "click "+what, click)
	case action == "hover":
		return use(policy.Follows, "point at "+what, func(ctx context.Context) error { return b.Hover(ctx, c) })
	case action == "scroll":
		return use(policy.Follows, "scroll to "+what, func(ctx context.Context) error { return b.Reveal(ctx, c) })
	case action == "select":
		touch := map[bool]policy.Touch{true: policy.Enters, false: policy.Presses}[strings.Contains(e.Text, "\n")] // A set of options can spell anything.
		return use(touch, fmt.Sprintf("choose %q in %s", e.Text, what), func(ctx context.Context) error { return b.Select(ctx, c, e.Text) })
	case action == "press":
		return use(policy.Presses, fmt.Sprintf("press %.20q in %s", e.Text, what), func(ctx context.Context) error { return b.Press(ctx, c, e.Text) })
	case action == "type" && e.Secret == "":
		return use(policy.Enters, fmt.Sprintf("type %q into %s", e.Text, what), func(ctx context.Context) error {
			if c.TakesPassword {
				b.givenPassword.Store(policy.Site(c.Origin), true)
			}
			return b.Type(ctx, c, e.Text)
		})
	case action == "type":
		return e.preparePassword(t, at, c, what)
	case action == "upload" && e.Path != "":
		return request(fmt.Sprintf("upload %s to %s", e.Path, what), policy.Upload{Place: at, Path: e.Path}), e.upload(t, c), nil
	case action == "upload":
		return gate.Request{}, nil, errors.New("upload needs a path")
	}
	return e.prepareOnPage(t, b)
}

func (e Browse) preparePassword(t *Turn, at policy.Place, c browser.Control, what string) (gate.Request, browserStep, error) {
	logins, target := t.logins(), fmt.Sprintf("type the stored password %.100q into %s", e.Secret, what)
	i := slices.IndexFunc(logins, func(l login) bool { return l.Name == e.Secret && l.password.IsSet() })
	if i < 0 {
		return request(target, policy.Refuse("H5", "this turn has no stored password %.100q; a login is used only in its person's direct chats, "+
			"and is stored with: baihu browser login SITE --username NAME", e.Secret)), nil, nil
	}
	l := logins[i]
	return request(target, policy.FillPassword{Place: at, Login: l.Login}), func(ctx context.Context, b *browsing, _ gate.Permit, _ *Browsed) error {
		if err := t.arrive(ctx, b, l.Origin); err != nil { // The field may be in another site's frame.
			return err
		}
		return b.FillPassword(ctx, c, l.password.Reveal(), l.Origin)
	}, nil
}

func (e Browse) upload(t *Turn, c browser.Control) browserStep {
	return func(ctx context.Context, b *browsing, permit gate.Permit, _ *Browsed) error {
		file, err := t.m.Workspace.OpenFile(permit.Decision().Path)
		if err != nil {
			return err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, browser.MaxFileBytes+1))
		if err != nil {
			return err
		} else if len(data) > browser.MaxFileBytes {
			return fmt.Errorf("the file is over %d MiB, which is the most", browser.MaxFileBytes>>20)
		}
		return b.Upload(ctx, c, permit.Decision().Path, data)
	}
}

// downloadFolder is where a download goes that is given no path.
const downloadFolder = "downloads"

// download saves the file that a step makes the page offer. With no step, it saves the latest.
func (e Browse) download(t *Turn, tool string, step browserStep) browserStep {
	return func(ctx context.Context, b *browsing, permit gate.Permit, done *Browsed) error {
		var begin func() error
		if step != nil {
			begin = func() error { return step(ctx, b, permit, done) }
		}
		name, data, err := b.Download(ctx, begin)
		path := e.Path
		if err == nil && path == "" {
			path, err = t.saveNew(ctx, tool, downloadFolder, name, data)
		} else if err == nil {
			err = t.save(ctx, tool, path, data)
		}
		if err == nil {
			done.Saved, done.Notes = path, append(done.Notes, fmt.Sprintf("saved %d bytes as %s", len(data), path))
		}
		return err
	}
}

func perform(ctx context.Context, t *Turn, b *browsing, tool string, permit gate.Permit, step browserStep) (done Browsed, _ error) {
	t.noteApproval(permit)
	release, err := b.Use(ctx, t.guard(b, tool))
	if err != nil {
		return done, err
	}
	defer release()
	done.Err = step(ctx, b, permit, &done)
	if done.View, err = b.View(ctx); done.Err == nil && !errors.Is(err, browser.ErrNoPage) {
		done.Err = err
	}
	if done.Err = errors.Join(done.Err, b.keepLogins(ctx)); done.Err != nil && b.Redact(done.Err.Error()) != done.Err.Error() {
		done.Err = errors.New(b.Redact(done.Err.Error()))
	}
	done.Notes = slices.Concat(done.Notes, b.TakeNotes(), b.outlet.TakeRefusals())
	if done.URL == nil {
		return done, nil
	}
	for _, l := range t.loginsAt(done.URL) {
		if l.password.IsSet() && slices.ContainsFunc(done.Lines, func(line string) bool { return strings.Contains(line, " password:") }) && done.Before == nil {
			done.Notes = append(done.Notes, fmt.Sprintf("to sign in, the user name is %q, and the password is typed with secret %q", l.username, l.Name))
		}
	}
	return done, nil
}
