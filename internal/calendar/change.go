package calendar

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-ical"
)

var errUnsure = errors.New("the change may or may not have been made")

var errStale = errors.New("nothing was changed, since the event has been changed or removed after it was listed; list it again")

// Change is an edit that has been worked out, and not yet made.
type Change struct {
	// Event is as it will be, or as it was if it is cancelled.
	Event Event
	// Told are all whom the server may write to about it.
	Told []string
	// Others are the exceptions of its series, if the edit is for all of that. New guests get those too.
	Others []Event

	collection Collection
	file       string
	before     stored
	// after is nil if no event is left.
	after *object
}

// stored is an object as the server has it. It is zero if there is none.
type stored struct {
	*object
	raw  []byte
	etag string
}

// Reversal puts Content, or nothing, in place of an object that is still at Version.
type Reversal struct {
	URL     string `json:"url"`
	Version string `json:"version"`
	Content string `json:"content"`
}

// Journal stores a reversal before its change is made, so that a crash loses none. drop takes it out again.
type Journal func(Reversal) (drop func(), _ error)

func (a Account) get(ctx context.Context, at *url.URL) (s stored, _ error) {
	got, err := a.do(ctx, http.MethodGet, at, nil, "Accept-Encoding", "identity") // Compressing alters the ETag on some servers.
	if got.status == http.StatusNotFound || got.status == http.StatusGone {
		return s, nil
	} else if err != nil {
		return s, err
	}
	s.raw, s.etag = got.body, got.header.Get("ETag")
	s.object, err = parse(string(got.body), a.Zone)
	return s, err
}

// replace succeeds only if nobody has changed the object since it was read. Empty content removes it.
func (a Account) replace(ctx context.Context, at *url.URL, before stored, content []byte) error {
	method, condition := http.MethodPut, []string{"If-Match", before.etag}
	if before.object == nil {
		condition = []string{"If-None-Match", "*"}
	} else if before.etag == "" {
		return errors.New("the server gives no ETag, so another program's edit could be overwritten")
	}
	if len(content) == 0 {
		method = http.MethodDelete
	}
	got, err := a.do(ctx, method, at, content, append(condition, "Content-Type", "text/calendar; charset=utf-8")...)
	switch {
	case got.status == http.StatusPreconditionFailed:
		return errStale
	case err != nil && got.status/100 != 4: // A gateway's 502 or 504 can come after the server has done it.
		return fmt.Errorf("%w: %w", errUnsure, err)
	}
	return err
}

// Prepare only reads.
func (a Account) Prepare(ctx context.Context, edit Edit, now time.Time) (c Change, err error) {
	if a.ReadOnly() {
		return c, fmt.Errorf("the calendar %s is published, and can only be read", a.Name)
	}
	collections, err := a.Collections(ctx)
	if err != nil {
		return c, err
	}
	e := editor{Account: a, Edit: edit}
	if edit.ID == "" {
		err = c.begin(&e, collections)
	} else {
		err = c.load(ctx, &e, collections)
	}
	if err != nil {
		return c, err
	}
	told := people(e.o.Component)
	if c.Event, err = e.apply(now); err != nil {
		return c, err
	}
	c.Event.Calendar = c.collection.Name
	c.Told = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(append(told, people(e.o.Component)...)))), a.isOwn)
	if len(e.o.events()) > 0 {
		c.after = e.o
	}
	for _, other := range e.o.events() {
		if s, err := e.o.span(other); edit.Guests != nil && other.Props.Get(ical.PropRecurrenceID) != nil && (edit.Series || e.occurrence.IsZero()) {
			if err != nil {
				return c, err
			}
			c.Others = append(c.Others, a.event(other, s, s.start.wall))
		}
	}
	return c, nil
}

func (c *Change) begin(e *editor, collections []Collection) error {
	collection, found := e.DefaultAmong(collections, e.Edit.Calendar)
	if !found {
		var names []string
		for _, c := range collections {
			names = append(names, c.Name)
		}
		return fmt.Errorf("there is no calendar %.100q to write to among %q", cmp.Or(e.Edit.Calendar, e.Default), names)
	}
	uid, event := strings.ToLower(rand.Text()), ical.NewEvent()
	event.Props.SetText(ical.PropUID, uid)
	c.collection, c.file, e.o = collection, uid+".ics", newObject(ical.NewCalendar(), e.Account.Zone)
	e.o.Props.SetText(ical.PropVersion, "2.0")
	e.o.Props.SetText(ical.PropProductID, "-//baihu//EN")
	e.o.Children = append(e.o.Children, event.Component)
	return nil
}

func (c *Change) load(ctx context.Context, e *editor, collections []Collection) (err error) {
	parts := append(strings.Split(e.ID, "/"), "", "", "", "")
	i := slices.IndexFunc(collections, func(c Collection) bool { return c.key() == parts[1] })
	name, err := url.PathUnescape(parts[2])
	if parts[4] != "" && err == nil {
		e.occurrence, err = time.Parse(wallLayout, parts[4])
	}
	if err != nil || i < 0 || strings.Trim(name, ".") == "" || slices.Contains(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' }), "..") {
		return fmt.Errorf("%.200q is not an event's id; calendar_list gives those", e.ID)
	}
	c.collection, c.file = collections[i], parts[2]
	if c.before, err = e.get(ctx, c.url()); err != nil {
		return err
	} else if c.before.object == nil || c.before.version() != parts[3] {
		return errStale
	}
	e.o = newObject(&ical.Calendar{Component: clone(c.before.Component)}, e.Account.Zone)
	e.o.Props.Del(ical.PropMethod)
	for _, event := range e.o.events() {
		if event.Props.Get(ical.PropDateTimeStamp) == nil {
			touch(event, time.Now(), false)
		}
	}
	return nil
}

func (c Change) url() *url.URL { return c.collection.url.JoinPath(c.file) }

// Apply makes a change. It returns the ID that the event has now, or "".
func (a Account) Apply(ctx context.Context, c Change, journal Journal) (id string, err error) {
	var content []byte
	if c.after != nil {
		if content, err = c.after.encode(); err != nil {
			return "", err
		}
	}
	reversal := Reversal{URL: c.url().String(), Version: c.after.version(), Content: string(c.before.raw)}
	drop, err := journal(reversal)
	if err != nil {
		return "", err
	}
	if err = a.replace(ctx, c.url(), c.before, content); err != nil && !errors.Is(err, errUnsure) {
		drop()
	}
	if err != nil || c.after == nil {
		return "", err
	}
	// A server may add to what it is sent.
	if now, err := a.get(ctx, c.url()); err == nil && now.object != nil && now.version() != reversal.Version {
		c.after, reversal.Version = now.object, now.version()
		if _, err := journal(reversal); err == nil {
			drop()
		}
	}
	if repeats(c.after.events()[0]) || len(c.after.events()) > 1 {
		return "", nil // Each occurrence has its own.
	}
	return a.id(c.collection, c.file, c.after), nil
}

// Reverse takes a change back, unless the event has been changed since. It returns what would bring it back.
func (a Account) Reverse(ctx context.Context, r Reversal) (again Reversal, changedSince bool, _ error) {
	at, err := url.Parse(r.URL)
	if err != nil {
		return again, false, err
	}
	now, err := a.get(ctx, at)
	if err != nil || now.version() != r.Version {
		return again, err == nil, err
	}
	if err = a.replace(ctx, at, now, a.asNewerThan(now.object, r.Content)); err != nil {
		if errors.Is(err, errStale) {
			return again, true, nil
		}
		return again, false, err
	}
	restored, _ := a.get(ctx, at) // Without it, a redo finds the event changed.
	return Reversal{URL: r.URL, Version: restored.version(), Content: string(now.raw)}, false, nil
}

// asNewerThan numbers an earlier version as the next. Servers and guests' programs turn down one whose number has gone back.
func (a Account) asNewerThan(current *object, content string) []byte {
	earlier, err := parse(content, a.Zone)
	if current == nil || err != nil {
		return []byte(content)
	}
	var highest int
	for _, c := range current.events() {
		sequence, _ := strconv.Atoi(text(c, ical.PropSequence))
		highest = max(highest, sequence)
	}
	for _, c := range earlier.events() {
		c.Props.Set(&ical.Prop{Name: ical.PropSequence, Value: strconv.Itoa(highest)})
		touch(c, time.Now(), true)
	}
	if renumbered, err := earlier.encode(); err == nil {
		return renumbered
	}
	return []byte(content)
}

// Invites reports whether the server writes to guests itself.
func (a Account) Invites(ctx context.Context, c Change) bool {
	got, _ := a.do(ctx, http.MethodOptions, c.collection.url, nil)
	return strings.Contains(strings.Join(got.header.Values("DAV"), ","), "calendar-auto-schedule")
}
