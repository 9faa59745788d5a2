package calendar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"baihu/internal/sorting"

	"github.com/emersion/go-ical"
)

// Event is one occurrence, in the owner's zone.
type Event struct {
	// ID is "" for one that cannot be changed.
	ID, Calendar           string
	Title, Location, Notes string
	Start, End             time.Time
	// Rule is how it repeats, if it does.
	Rule string
	// Free is set if it takes up no time.
	AllDay, Free bool
	// People are its organizer and guests, without the account's own person.
	People []string
}

// When words its time.
func (e Event) When() string {
	const date, clock = "Mon 2006-01-02", " 15:04"
	switch last := e.End.Add(-time.Second); {
	case e.AllDay && last.Format(date) == e.Start.Format(date):
		return e.Start.Format(date) + " all day"
	case e.AllDay:
		return e.Start.Format(date) + " to " + last.Format(date) + " all day"
	case e.End.Format(date) == e.Start.Format(date):
		return e.Start.Format(date+clock) + " to" + e.End.Format(clock)
	}
	return e.Start.Format(date+clock) + " to " + e.End.Format(date+clock)
}

// List returns the events that overlap a span, in order, and a note for each that could not be read.
func (a Account) List(ctx context.Context, from, to time.Time) (events []Event, notes []string, _ error) {
	add := func(o *object, series []*ical.Component, calendar, id string) {
		if ctx.Err() != nil {
			return
		}
		found, err := a.occurrences(o, series, from, to)
		if err != nil {
			notes = append(notes, fmt.Sprintf("%.100q in %s is left out, since %s", text(series[0], ical.PropSummary), calendar, err))
		}
		for _, e := range found {
			if e.Calendar, e.ID = calendar, id+e.ID; id == "" {
				e.ID = ""
			}
			events = append(events, e)
		}
	}
	if a.ReadOnly() {
		o, err := a.published(ctx)
		if err != nil {
			return nil, nil, err
		}
		for _, series := range o.series() {
			add(o, series, a.Name, "")
		}
		return events, notes, context.Cause(ctx)
	}
	collections, err := a.Collections(ctx)
	var failures []error
	for _, c := range collections {
		failure := a.between(ctx, c, from, to, func(file, data string) {
			o, err := parse(data, a.Zone)
			if err != nil {
				notes = append(notes, fmt.Sprintf("%.100q in %s is left out, since %s", file, c.Name, err))
				return
			}
			for _, series := range o.series() {
				add(o, series, c.Name, a.id(c, file, o))
			}
		})
		if failure != nil { // Such as a colleague's, of which only the free time may be seen.
			failures, notes = append(failures, failure), slices.Insert(notes, 0, fmt.Sprintf("the calendar %s is left out: %s", c.Name, failure))
		}
	}
	if err == nil && len(failures) == len(collections) {
		err = failures[0]
	}
	return events, notes, cmp.Or(context.Cause(ctx), err)
}

// id names an object as it is now. That of an occurrence has its start after a further slash.
func (a Account) id(c Collection, file string, o *object) string {
	return strings.Join([]string{a.Name, c.key(), file, o.version()}, "/")
}

// AccountOf returns the name of the account in an event's ID.
func AccountOf(id string) string { return strings.Split(id, "/")[0] }

func (a Account) published(ctx context.Context) (*object, error) {
	address, err := url.Parse(strings.Replace(a.ICS.Reveal(), "webcal://", "https://", 1))
	if err != nil || address.Host == "" {
		return nil, fmt.Errorf("calendar.%s.ics is not an address", a.Name)
	}
	got, err := a.do(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	o, err := parse(string(got.body), a.Zone)
	if err != nil {
		return nil, fmt.Errorf("the calendar %s: %w", a.Name, err)
	}
	return o, nil
}

// series groups the events by their UID.
func (o *object) series() (all [][]*ical.Component) {
	index := map[string]int{}
	for _, c := range o.events() {
		uid := text(c, ical.PropUID)
		if i, known := index[uid]; known && uid != "" {
			all[i] = append(all[i], c)
		} else {
			index[uid], all = len(all), append(all, []*ical.Component{c})
		}
	}
	return all
}

// span is when a component starts, and how long it is: in days on the clock, and then exactly.
type span struct {
	start          moment
	nominal, exact time.Duration
}

func (s span) end(wall time.Time) time.Time {
	return s.start.at(wall.Add(s.nominal)).instant().Add(s.exact)
}

func (s span) at(wall time.Time, zone *time.Location) (start, end time.Time) {
	return s.start.at(wall).instant().In(zone), s.end(wall).In(zone)
}

func (o *object) span(c *ical.Component) (s span, _ error) {
	starts, errStart := o.moments(c, ical.PropDateTimeStart)
	ends, errEnd := o.moments(c, ical.PropDateTimeEnd)
	if err := errors.Join(errStart, errEnd); err != nil || len(starts) == 0 {
		return s, cmp.Or(err, errors.New("it has no start"))
	}
	switch s.start = starts[0]; {
	case len(ends) > 0 && s.start.isDate:
		s.nominal = ends[0].wall.Sub(s.start.wall)
	case len(ends) > 0:
		s.exact = max(ends[0].instant().Sub(s.start.instant()), 0)
	case c.Props.Get(ical.PropDuration) != nil:
		length, err := c.Props.Get(ical.PropDuration).Duration()
		if s.exact = max(length, 0); err != nil {
			return s, err
		} else if !strings.Contains(text(c, ical.PropDuration), "T") {
			s.nominal, s.exact = s.exact, 0
		}
	}
	if s.start.isDate && s.nominal+s.exact < day {
		s.nominal, s.exact = day, 0
	}
	return s, nil
}

// occurrences has in each ID only the part that names the occurrence.
func (a Account) occurrences(o *object, series []*ical.Component, from, to time.Time) (events []Event, _ error) {
	const maxRules = 16
	if len(slices.DeleteFunc(slices.Clone(series), func(c *ical.Component) bool { return !repeats(c) || c.Props.Get(ical.PropRecurrenceID) != nil })) > maxRules {
		return nil, errors.New("it repeats by too many rules to be worked out")
	}
	described := map[*ical.Component]Event{}
	add := func(c *ical.Component, s span, wall time.Time, id string) {
		e, known := described[c]
		if !known {
			e = a.event(c, s, wall)
			described[c] = e
		}
		e.Start, e.End = s.at(wall, a.Zone)
		if e.ID = id; !strings.EqualFold(text(c, ical.PropStatus), "CANCELLED") && e.Start.Before(to) && (e.End.After(from) || !e.Start.Before(from)) {
			events = append(events, e)
		}
	}
	exceptions, err := o.exceptions(series)
	if err != nil {
		return nil, err
	}
	for _, x := range exceptions {
		add(x.Component, x.span, x.start.wall, "/"+x.replaces.Format(wallLayout))
	}
	for _, c := range series {
		if c.Props.Get(ical.PropRecurrenceID) != nil {
			continue
		}
		s, err := o.span(c)
		if err != nil {
			return nil, err
		}
		margin := 2*day + s.nominal + s.exact
		for _, x := range exceptions {
			if x.onward {
				margin += x.start.wall.Sub(x.replaces).Abs()
			}
		}
		walls, err := o.recurrences(c, s.start, from.UTC().Add(-margin), to.UTC().Add(margin))
		if err != nil {
			return nil, err
		}
		for _, wall := range walls {
			id := map[bool]string{true: "/" + wall.Format(wallLayout)}[repeats(c)]
			next, replaced := slices.BinarySearchFunc(exceptions, wall, func(x exception, t time.Time) int { return x.replaces.Compare(t) })
			for next > 0 && !exceptions[next-1].onward {
				next--
			}
			if !replaced && next == 0 {
				add(c, s, wall, id)
			} else if !replaced {
				x := exceptions[next-1]
				add(x.Component, x.span, wall.Add(x.start.wall.Sub(x.replaces)), id)
			}
		}
	}
	return events, nil
}

func repeats(c *ical.Component) bool {
	return len(c.Props[ical.PropRecurrenceRule])+len(c.Props[ical.PropRecurrenceDates]) > 0
}

func masterOf(series []*ical.Component) *ical.Component {
	if i := slices.IndexFunc(series, func(c *ical.Component) bool { return c.Props.Get(ical.PropRecurrenceID) == nil }); i >= 0 {
		return series[i]
	}
	return nil
}

// exception takes the place of the occurrence at a time on its series' clock and, if onward, of the later ones.
type exception struct {
	*ical.Component
	span
	replaces time.Time
	onward   bool
}

// exceptions are in order.
func (o *object) exceptions(series []*ical.Component) (all []exception, _ error) {
	first, err := o.span(cmp.Or(masterOf(series), series[0]))
	if err != nil {
		return nil, err
	}
	for _, c := range series {
		ids, errID := o.moments(c, ical.PropRecurrenceID)
		s, errSpan := o.span(c)
		if err := errors.Join(errID, errSpan); err != nil {
			return nil, err
		} else if len(ids) > 0 {
			all = append(all, exception{c, s, first.start.wallOf(ids[0]), c.Props.Get(ical.PropRecurrenceID).Params.Get(ical.ParamRange) == "THISANDFUTURE"})
		}
	}
	sorting.By(all, func(a, b exception) int { return a.replaces.Compare(b.replaces) })
	return all, nil
}

func (a Account) event(c *ical.Component, s span, wall time.Time) Event {
	declined := slices.ContainsFunc(c.Props[ical.PropAttendee], func(p ical.Prop) bool {
		return a.isOwn(addressIn(p)) && strings.EqualFold(p.Params.Get(ical.ParamParticipationStatus), "DECLINED")
	})
	start, end := s.at(wall, a.Zone)
	return Event{
		Title: oneLine(text(c, ical.PropSummary)), Location: oneLine(text(c, ical.PropLocation)), Notes: text(c, ical.PropDescription), Rule: oneLine(text(c, ical.PropRecurrenceRule)),
		Start: start, End: end, AllDay: s.start.isDate,
		Free: declined || strings.EqualFold(text(c, ical.PropTransparency), "TRANSPARENT"), People: slices.DeleteFunc(people(c), a.isOwn),
	}
}

func (a Account) isOwn(address string) bool {
	same := func(own string) bool { return strings.EqualFold(own, address) }
	return same(a.Username) || slices.ContainsFunc(a.Addresses, same)
}

// FreeTime returns the gaps of at least some length between events, within the same hours of each day. The
// events are in order, and opens and closes are times of day.
func FreeTime(events []Event, from, to time.Time, opens, closes, length time.Duration) (gaps []Event) {
	z := zoneOf(from.Location())
	for date := z.wall(from).Truncate(day); z.instant(date).Before(to); date = date.Add(day) {
		start, end := slices.MaxFunc([]time.Time{from, z.instant(date.Add(opens))}, time.Time.Compare), slices.MinFunc([]time.Time{to, z.instant(date.Add(closes))}, time.Time.Compare)
		for _, e := range append(slices.Clip(events), Event{Start: end, End: end.Add(time.Second)}) {
			if e.Free || !e.End.After(start) || !e.End.After(e.Start) || e.Start.After(end) {
				continue
			} else if e.Start.Sub(start) >= length {
				gaps = append(gaps, Event{Start: start.In(from.Location()), End: e.Start.In(from.Location())})
			}
			start = e.End
		}
	}
	return gaps
}

// ParseTime reads a date, or a date and time. One with no offset is in location.
func ParseTime(value string, location *time.Location) (_ time.Time, isDate bool, _ error) {
	value = strings.Replace(strings.TrimSpace(value), "T", " ", 1)
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime} {
		if wall, err := time.Parse(layout, value); err == nil {
			return zoneOf(location).instant(wall).In(location), layout == time.DateOnly, nil
		} else if instant, err := time.Parse(layout+"Z07:00", value); err == nil && layout != time.DateOnly {
			return instant.In(location), false, nil
		}
	}
	return time.Time{}, false, fmt.Errorf("%.40q is not a date such as 2027-01-31 or a time such as 2027-01-31 15:30", value)
}
