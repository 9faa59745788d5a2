package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-ical"

	"baihu/internal/safetext"
)

// Edit creates an event or, with an ID, changes or cancels one. What is nil or "" stays as it is.
type Edit struct {
	ID, Calendar string
	// Series makes it count for every occurrence.
	Series, Cancel bool
	// End is the last day of an event of whole days. Zone is the one that both are in.
	Start, End, Zone               string
	Title, Location, Notes, Repeat *string
	// Guests are plain addresses.
	Guests *[]string
}

// editor applies an edit to an object.
type editor struct {
	Account
	Edit
	o *object
	// occurrence is the start of the one that the ID names, or zero.
	occurrence time.Time
}

// apply returns the event that is left, or that was cancelled.
func (e editor) apply(now time.Time) (Event, error) {
	master, c := masterOf(e.o.events()), masterOf(e.o.events())
	if !e.occurrence.IsZero() && (!e.Series || master == nil) {
		var err error
		if c, err = e.single(master); err != nil {
			return Event{}, err
		}
	} else if c == nil {
		return Event{}, errors.New("it is not an event")
	}
	if e.Cancel {
		return e.cancel(master, c, now)
	}
	if err := errors.Join(e.setTexts(c, c == master), e.setTimes(c, c == master), e.setGuests(c, c == master)); err != nil {
		return Event{}, err
	}
	touch(c, now, e.ID != "")
	s, err := e.o.span(c)
	if err != nil {
		return Event{}, err
	}
	return e.event(c, s, s.start.wall), nil
}

func touch(c *ical.Component, now time.Time, again bool) {
	c.Props.SetDateTime(ical.PropDateTimeStamp, now.UTC())
	if sequence, _ := strconv.Atoi(text(c, ical.PropSequence)); again {
		c.Props.Set(&ical.Prop{Name: ical.PropSequence, Value: strconv.Itoa(sequence + 1)})
		c.Props.SetDateTime(ical.PropLastModified, now.UTC())
	}
}

// single returns the component of just the one occurrence, and makes one if there is none.
func (e editor) single(master *ical.Component) (*ical.Component, error) {
	exceptions, err := e.o.exceptions(e.o.events())
	if err != nil {
		return nil, err
	} else if e.Repeat != nil {
		return nil, errors.New("repeat is for a whole series; add series: true")
	} else if slices.ContainsFunc(exceptions, func(x exception) bool { return x.onward && !x.replaces.After(e.occurrence) }) {
		return nil, errors.New("this part of the series was changed as a whole by another program; change it there")
	} else if i := slices.IndexFunc(exceptions, func(x exception) bool { return x.replaces.Equal(e.occurrence) }); i >= 0 {
		return exceptions[i].Component, nil
	} else if master == nil {
		return nil, errStale
	}
	s, _ := e.o.span(master) // Finding the exceptions has read it.
	if walls, err := e.o.recurrences(master, s.start, e.occurrence, e.occurrence); len(walls) == 0 {
		return nil, cmp.Or(err, errors.New("the series has no occurrence then"))
	}
	c := clone(master)
	for _, name := range []string{ical.PropRecurrenceRule, ical.PropRecurrenceDates, ical.PropExceptionDates} {
		c.Props.Del(name)
	}
	c.Props.Set(s.start.at(e.occurrence).prop(ical.PropRecurrenceID))
	setSpan(c, s.start.at(e.occurrence), s.end(e.occurrence))
	e.o.Children = append(e.o.Children, c)
	return c, nil
}

func setSpan(c *ical.Component, start moment, end time.Time) {
	c.Props.Del(ical.PropDuration)
	c.Props.Set(start.prop(ical.PropDateTimeStart))
	c.Props.Set(start.at(start.zone.wall(end)).prop(ical.PropDateTimeEnd))
}

func (e editor) cancel(master, c *ical.Component, now time.Time) (Event, error) {
	s, err := e.o.span(c)
	if err != nil {
		return Event{}, err
	}
	e.o.Children = slices.DeleteFunc(e.o.Children, func(other *ical.Component) bool { return other == c || c == master || e.Series })
	if master != nil && c != master {
		series, _ := e.o.span(master) // Finding the occurrence has read it.
		master.Props.Add(series.start.at(e.occurrence).prop(ical.PropExceptionDates))
		touch(master, now, true)
	}
	return e.event(c, s, s.start.wall), nil
}

// setTexts also changes those exceptions of a series that said the same as it.
func (e editor) setTexts(c *ical.Component, whole bool) error {
	for name, value := range map[string]*string{ical.PropSummary: e.Title, ical.PropLocation: e.Location, ical.PropDescription: e.Notes} {
		before := text(c, name)
		for _, other := range e.o.events() {
			if value == nil || other != c && (!whole || text(other, name) != before) {
				continue
			} else if other.Props.SetText(name, safetext.Strip(*value)); *value == "" {
				other.Props.Del(name)
			}
		}
	}
	if e.ID == "" && text(c, ical.PropSummary) == "" {
		return errors.New("a new event needs a title")
	}
	return nil
}

func (e editor) setGuests(c *ical.Component, whole bool) error {
	if e.Guests == nil {
		return nil
	}
	organizer := append(slices.Clone(e.Addresses), "")[0]
	if strings.Contains(e.Username, "@") {
		organizer = e.Username
	}
	for _, other := range e.o.events() {
		if other != c && !whole {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(other.Props[ical.PropAttendee]), func(p ical.Prop) bool {
			return !e.isOwn(addressIn(p)) && !slices.ContainsFunc(*e.Guests, func(guest string) bool { return strings.EqualFold(guest, addressIn(p)) })
		})
		for _, guest := range *e.Guests {
			if !slices.ContainsFunc(kept, func(p ical.Prop) bool { return strings.EqualFold(guest, addressIn(p)) }) {
				kept = append(kept, ical.Prop{Name: ical.PropAttendee, Value: "mailto:" + guest, Params: ical.Params{"PARTSTAT": {"NEEDS-ACTION"}, "RSVP": {"TRUE"}}})
			}
		}
		if other.Props[ical.PropAttendee] = kept; len(kept) == 0 || other.Props.Get(ical.PropOrganizer) != nil {
			continue
		} else if organizer == "" {
			return errors.New("an invitation needs the sender's own address: add a mail account, or set people.NAME.addresses")
		}
		other.Props.Set(&ical.Prop{Name: ical.PropOrganizer, Value: "mailto:" + organizer})
	}
	return nil
}

// setTimes takes the times for those of the occurrence that the ID names, and moves a series by as much.
func (e editor) setTimes(c *ical.Component, whole bool) error {
	if e.Start == "" && e.ID == "" {
		return errors.New("a new event needs a start")
	} else if e.Start == "" && e.End == "" && e.Repeat == nil {
		return nil
	}
	old, err := e.o.span(c)
	if e.ID != "" && err != nil {
		return err
	}
	was := old.start.wall
	if whole && !e.occurrence.IsZero() {
		was = e.occurrence
	}
	next, err := e.newSpan(old, was, repeats(c) || e.Repeat != nil)
	if err != nil {
		return err
	}
	if whole && repeats(c) {
		if next.start, err = e.shiftSeries(c, old.start, was, next.start); err != nil {
			return err
		}
	}
	setSpan(c, next.start, next.end(next.start.wall))
	return e.setRule(c, next.start)
}

func (e editor) newSpan(old span, was time.Time, repeating bool) (next span, err error) {
	location := e.Account.Zone
	if e.Edit.Zone != "" {
		if location, err = time.LoadLocation(e.Edit.Zone); err != nil {
			return next, fmt.Errorf("%.60q is not a time zone such as Europe/Berlin", e.Edit.Zone)
		}
	}
	var start time.Time
	isDate := old.start.isDate
	if e.Start == "" {
		start = old.start.at(was).instant()
	} else if start, isDate, err = ParseTime(e.Start, location); err != nil {
		return next, err
	}
	switch next = old; {
	case isDate && e.Start != "":
		next.start = moment{wall: zoneOf(location).wall(start).Truncate(day), zone: zoneOf(e.Account.Zone), isDate: true}
	case e.ID != "" && isDate == old.start.isDate && (isDate || e.Edit.Zone == "" && (!old.start.utc || e.Repeat == nil)):
		next.start.wall = old.start.zone.wall(start)
	case repeating || e.Edit.Zone != "": // It keeps its hour when the clocks change.
		next.start = e.o.inZone(location, zoneOf(location).wall(start))
	default:
		next.start = moment{wall: start.UTC(), zone: zoneOf(time.UTC), utc: true}
	}
	if e.ID == "" || isDate != old.start.isDate {
		next.nominal, next.exact = map[bool]time.Duration{true: day}[isDate], map[bool]time.Duration{false: time.Hour}[isDate]
	}
	if e.End == "" {
		return next, nil
	}
	end, endsOnDate, err := ParseTime(e.End, location)
	if next.nominal, next.exact = 0, end.Sub(start); isDate {
		next.nominal, next.exact = zoneOf(location).wall(end).Truncate(day).Sub(next.start.wall)+day, 0
	}
	if err == nil && (endsOnDate != isDate || next.exact < 0 || isDate && next.nominal < day) {
		err = errors.New("start and end must both be dates or both be times, and the end cannot come first")
	}
	return next, err
}

// shiftSeries moves the exceptions and the end of a series along with its occurrences, and returns its new start.
func (e editor) shiftSeries(master *ical.Component, old moment, was time.Time, now moment) (moment, error) {
	rule, shift := text(master, ical.PropRecurrenceRule), now.wall.Sub(was)
	if !now.wall.Truncate(day).Equal(was.Truncate(day)) && strings.Contains(rule, "BY") && e.Repeat == nil {
		return now, fmt.Errorf("the series repeats by %s, so to move it to another day give repeat too", rule)
	}
	moved := func(m moment) moment { return now.at(old.wallOf(m).Add(shift)) }
	for _, c := range e.o.events() {
		for _, name := range []string{ical.PropExceptionDates, ical.PropRecurrenceDates, ical.PropRecurrenceID} {
			moments, err := e.o.moments(c, name)
			if err != nil {
				return now, err
			}
			c.Props.Del(name)
			for _, m := range moments {
				c.Props.Add(moved(m).prop(name))
			}
		}
	}
	if _, rest, ends := strings.Cut(rule, "UNTIL="); ends {
		until, _, _ := strings.Cut(rest, ";")
		end, err := e.o.moment(until, old.zoneID)
		if err != nil {
			return now, err
		}
		master.Props.Set(&ical.Prop{Name: ical.PropRecurrenceRule, Value: strings.Replace(rule, until, ruleEnd(moved(end)), 1)})
	}
	return moved(old), nil
}

// ruleEnd writes an UNTIL, which is in UTC unless its series floats.
func ruleEnd(m moment) string {
	if m.zoneID != "" {
		m = moment{wall: m.instant().UTC(), utc: true}
	}
	return m.prop(ical.PropDateTimeEnd).Value
}

func (e editor) setRule(c *ical.Component, start moment) error {
	if e.Repeat == nil {
		return nil
	}
	rule := strings.TrimPrefix(strings.ToUpper(strings.Join(strings.Fields(*e.Repeat), "")), "RRULE:")
	if rule == "" {
		if len(e.o.events()) > 1 || repeats(c) {
			return errors.New("to end a series, give its rule with an UNTIL, or cancel it")
		}
		return nil
	} else if !strings.Contains(rule, "=") {
		rule = "FREQ=" + rule
	}
	if _, err := e.o.rule(rule, start, start.wall); err != nil {
		return err
	}
	if _, rest, ends := strings.Cut(rule, "UNTIL="); ends {
		until, _, _ := strings.Cut(rest, ";")
		end, _ := e.o.moment(until, start.zoneID) // The rule has been read.
		rule = strings.Replace(rule, until, ruleEnd(start.at(start.wallOf(end))), 1)
	}
	c.Props.Set(&ical.Prop{Name: ical.PropRecurrenceRule, Value: rule})
	return nil
}
