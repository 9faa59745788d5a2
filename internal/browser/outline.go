package browser

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// pageScript gives the object through which a document is read and used.
//
//go:embed page.js
var pageScript string

const (
	maxFrames = 40
	// frameTimeout keeps an advertisement that hangs from holding up its page.
	frameTimeout = 3 * time.Second
)

// frame is one document. Its script runs in a world of its own, which the page can neither see nor change.
type frame struct {
	*session
	id string
	// object is the script's. Calls on it fail once the frame shows another document.
	object string
	// parent has the element with the reference slot that holds this frame.
	parent *frame
	slot   int
}

// Control is something that the latest outlines gave a reference.
type Control struct {
	Ref int
	// Label is how the outline showed it.
	Label string
	// Origin is that of its document.
	Origin                *url.URL
	IsLink, TakesPassword bool
	frame                 *frame
}

type evaluated struct {
	Result struct {
		Value    json.RawMessage
		ObjectID string
	}
	ExceptionDetails *struct {
		Exception struct{ Value, Description string }
	}
}

// ask is a command for a page. A tab that does not answer is closed.
func (b *Browser) ask(ctx context.Context, s *session, method string, arguments params, result any) error {
	limit := answerTimeout
	if s != s.tab.session {
		limit = frameTimeout
	}
	wait, answered := b.send(s.id, method, arguments), make(chan struct{})
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(s.alive, func() { end(context.Cause(s.alive)) })()
	defer close(answered)
	// The browser holds a page's commands back while the page is on its way to another.
	go func() {
		for held := false; ; {
			select {
			case <-answered:
				return
			case <-time.After(limit):
			}
			was := held
			if held = read(b, func() bool { return b.deciding > 0 }); !held && !was {
				end(errHung)
				return
			}
		}
	}()
	err := wait(ctx, result)
	if errors.Is(err, errHung) && s == s.tab.session {
		b.update(func() { b.close(s, errHung) })
	}
	return err
}

// invoke calls a method of the script. If result is an *evaluated, it gets the object and not a copy.
func (b *Browser) invoke(ctx context.Context, f *frame, result any, method string, args ...any) error {
	answer, wantsObject := result.(*evaluated)
	if !wantsObject {
		answer = new(evaluated)
	}
	err := b.ask(ctx, f.session, "Runtime.callFunctionOn", params{
		"objectId": f.object, "functionDeclaration": "function(method, args) { return this[method](...args) }",
		"arguments": []params{{"value": method}, {"value": append([]any{}, args...)}}, "returnByValue": !wantsObject, "awaitPromise": true,
	}, answer)
	switch {
	case err != nil:
		return err
	case answer.ExceptionDetails != nil:
		thrown := answer.ExceptionDetails.Exception
		return fmt.Errorf("%.1000s", b.options.Redact(cmp.Or(thrown.Value, thrown.Description)))
	case result == nil || wantsObject:
		return nil
	}
	return json.Unmarshal(answer.Result.Value, result)
}

func (b *Browser) enter(ctx context.Context, f *frame) error {
	var world struct{ ExecutionContextID int }
	if err := b.ask(ctx, f.session, "Page.createIsolatedWorld", params{"frameId": f.id, "worldName": "baihu"}, &world); err != nil {
		return err
	}
	var script evaluated
	expression := "globalThis[Symbol.for('baihu')] ??= (() => {" + pageScript + "\nreturn page})()"
	err := b.ask(ctx, f.session, "Runtime.evaluate", params{"contextId": world.ExecutionContextID, "expression": expression}, &script)
	f.object = script.Result.ObjectID
	return err
}

func (b *Browser) topOf(ctx context.Context, t *tab) (*frame, error) {
	if known := read(b, func() *frame { return t.top }); known != nil {
		return known, nil
	}
	top := &frame{session: t.session, id: t.target}
	err := b.enter(ctx, top)
	if err == nil {
		b.update(func() { t.top = top })
	}
	return top, err
}

// onTop does something with a tab's own document, and again if that was replaced meanwhile.
func (b *Browser) onTop(ctx context.Context, t *tab, do func(*frame) error) (err error) {
	for range 5 {
		var top *frame
		if top, err = b.topOf(ctx, t); err == nil {
			err = do(top)
		}
		if !isRefusal(err) {
			break
		}
		b.update(func() { t.top = nil })
		b.await(ctx, answerTimeout, func() bool { return !t.navigating })
	}
	return err
}

// drawing is the script's outline of one document. A frame stands in the text as a line with its reference.
type drawing struct {
	Title, Origin, Text string
	LastRef             int
	Controls            []struct {
		Ref   int
		Label string
		Link  bool
	}
	Frames []int
}

// outline is not yet redacted. origin is what a document with none of its own counts as.
func (b *Browser) outline(ctx context.Context, f *frame, origin *url.URL, framesLeft *int) (drawing, error) {
	var d drawing
	if err := b.invoke(ctx, f, &d, "outline", b.lastRef); err != nil {
		return d, err
	}
	b.lastRef, origin = d.LastRef, cmp.Or(webAddress(d.Origin), origin)
	b.update(func() {
		for _, c := range d.Controls {
			b.controls[c.Ref] = Control{Ref: c.Ref, Label: c.Label, Origin: origin, IsLink: c.Link, TakesPassword: strings.HasPrefix(c.Label, "password:"), frame: f}
		}
	})
	for _, slot := range d.Frames {
		text := "[a frame that cannot be read]"
		if *framesLeft--; *framesLeft >= 0 {
			if inner, err := b.outlineFrame(ctx, f, slot, origin, framesLeft); err == nil && inner.Text == "" {
				text = ""
			} else if err == nil {
				text = fmt.Sprintf("[frame of %s]\n%s\n[end of frame]", inner.Origin, inner.Text)
			}
		}
		d.Text = strings.Replace(d.Text, fmt.Sprintf("\x00%d\x00", slot), text, 1)
	}
	return d, nil
}

func (b *Browser) outlineFrame(ctx context.Context, parent *frame, slot int, origin *url.URL, framesLeft *int) (drawing, error) {
	var element evaluated
	var described struct{ Node struct{ FrameID string } }
	if err := b.invoke(ctx, parent, &element, "element", slot); err != nil {
		return drawing{}, err
	} else if err := b.ask(ctx, parent.session, "DOM.describeNode", params{"objectId": element.Result.ObjectID}, &described); err != nil {
		return drawing{}, err
	}
	f := &frame{session: parent.session, id: described.Node.FrameID, parent: parent, slot: slot}
	b.update(func() {
		for _, s := range b.sessions {
			if s.target == f.id {
				f.session = s
			}
		}
	})
	if err := b.enter(ctx, f); err != nil {
		return drawing{}, err
	}
	return b.outline(ctx, f, origin, framesLeft)
}

func (b *Browser) outlineTab(ctx context.Context, t *tab) (d drawing, _ error) {
	err := b.onTop(ctx, t, func(top *frame) (err error) {
		d, err = b.outline(ctx, top, read(b, func() *url.URL { return t.url }), new(maxFrames))
		return err
	})
	return d, err
}

// View is the current tab, with secrets redacted.
type View struct {
	// URL is nil if the tab shows no web page.
	URL            *url.URL
	Address, Title string
	Status         int
	// Lines are the outline, and Before those that the last view of the same document had.
	Lines, Before []string
	// Tabs lists them all, if there are several.
	Tabs []string
}

// ErrNoPage is the cause for an action that needs one.
var ErrNoPage = errors.New("no page is open; open one first")

func (b *Browser) currentTab() (*tab, error) {
	if t := read(b, func() *tab { return b.current }); t != nil {
		return t, nil
	}
	return nil, cmp.Or(context.Cause(b.alive), ErrNoPage)
}

// Address is that of the current tab.
func (b *Browser) Address() (*url.URL, error) {
	t, err := b.currentTab()
	if err != nil {
		return nil, err
	} else if address := read(b, func() *url.URL { return t.url }); address != nil {
		return address, nil
	}
	return nil, ErrNoPage
}

// View reads the current tab.
func (b *Browser) View(ctx context.Context) (View, error) {
	t, err := b.currentTab()
	if err != nil {
		return View{}, err
	}
	d, err := b.outlineTab(ctx, t)
	if err != nil {
		return View{}, err
	}
	redact := b.options.Redact
	v := View{Title: redact(d.Title), Lines: slices.DeleteFunc(strings.Split(redact(d.Text), "\n"), func(line string) bool { return line == "" })}
	b.update(func() {
		v.URL, v.Address, v.Status, v.Before, t.seen = t.url, redact(t.address), t.status, t.seen, v.Lines
		for _, other := range b.tabs {
			if len(b.tabs) > 1 {
				v.Tabs = append(v.Tabs, fmt.Sprintf("%d %.80s%s", other.number, redact(other.address), map[bool]string{true: " (this one)"}[other == t]))
			}
		}
	})
	return v, nil
}

// TakeNotes returns what has happened beside the page since it was last called.
func (b *Browser) TakeNotes() (notes []string) {
	b.update(func() { notes, b.notes = b.notes, nil })
	return notes
}

// Control finds one by its reference. Its label is quoted and redacted.
func (b *Browser) Control(ref int) (Control, error) {
	c := read(b, func() Control { return b.controls[ref] })
	if c.Origin == nil {
		return c, fmt.Errorf("there is no ref %d on an open page; read gives the page as it is now", ref)
	}
	c.Label = b.quoted(c.Label)
	return c, nil
}
