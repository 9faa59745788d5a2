package calendar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/sorting"

	"github.com/emersion/go-ical"
	"github.com/teambition/rrule-go"
)

// A time on a wall clock is kept as a time in UTC, where no clock is ever changed.
const dateLayout, wallLayout = "20060102", "20060102T150405"

// zone gives the offset from UTC at an instant.
type zone func(time.Time) time.Duration

func zoneOf(location *time.Location) zone {
	return func(instant time.Time) time.Duration {
		_, seconds := instant.In(location).Zone()
		return time.Duration(seconds) * time.Second
	}
}

func (z zone) wall(instant time.Time) time.Time { return instant.UTC().Add(z(instant)) }

// instant takes the first of a time that is repeated, and for one that is skipped the offset before the gap, as RFC 5545 says.
func (z zone) instant(wall time.Time) time.Time {
	before, after := z(wall.Add(-day)), z(wall.Add(day))
	if z(wall.Add(-before)) != before && z(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}

const day = 24 * time.Hour

// moment is a time as a calendar writes it.
type moment struct {
	wall time.Time
	zone zone
	// zoneID is "" in UTC, and for a time that floats.
	zoneID      string
	isDate, utc bool
}

func (m moment) instant() time.Time { return m.zone.instant(m.wall) }

func (m moment) at(wall time.Time) moment {
	m.wall = wall
	return m
}

// wallOf reads another moment on this one's clock.
func (m moment) wallOf(other moment) time.Time {
	switch {
	case m.isDate:
		return other.wall.Truncate(day)
	case other.isDate:
		return other.wall.Add(m.wall.Sub(m.wall.Truncate(day)))
	case other.zoneID == m.zoneID && other.utc == m.utc:
		return other.wall
	}
	return m.zone.wall(other.instant())
}

func (m moment) prop(name string) *ical.Prop {
	p := ical.NewProp(name)
	switch p.Value = m.wall.Format(wallLayout); {
	case m.isDate:
		p.SetDate(m.wall)
	case m.utc:
		p.Value += "Z"
	case m.zoneID != "":
		p.Params.Set(ical.ParamTimezoneID, m.zoneID)
	}
	return p
}

// moments reads all that a component has under a name. Of a period it takes the start.
func (o *object) moments(c *ical.Component, name string) (all []moment, _ error) {
	for _, p := range c.Props[name] {
		for value := range strings.SplitSeq(p.Value, ",") {
			value, _, _ = strings.Cut(strings.TrimSpace(value), "/")
			m, err := o.moment(value, p.Params.Get(ical.ParamTimezoneID))
			if err != nil {
				return nil, fmt.Errorf("its %s: %w", name, err)
			}
			all = append(all, m)
		}
	}
	return all, nil
}

func (o *object) moment(value, zoneID string) (m moment, err error) {
	m.zone, m.isDate = zoneOf(o.floating), len(value) == len(dateLayout)
	value, m.utc = strings.CutSuffix(value, "Z")
	if m.wall, err = time.Parse(wallLayout[:min(max(len(value), len(dateLayout)), len(wallLayout))], value); err != nil {
		return m, fmt.Errorf("%.40q is not a time", value)
	} else if m.utc {
		m.zone = zoneOf(time.UTC)
	} else if zoneID != "" && !m.isDate {
		m.zoneID = zoneID
		m.zone, err = o.zone(zoneID)
	}
	return m, err
}

// zone is worked out once, also if that fails.
func (o *object) zone(id string) (zone, error) {
	if o.zones[id] == nil {
		o.zones[id] = sync.OnceValues(func() (zone, error) { return o.findZone(id) })
	}
	return o.zones[id]()
}

// findZone prefers the system's rules, since a file's own are often those of only one year.
func (o *object) findZone(id string) (zone, error) {
	if location, unknown := time.LoadLocation(id); unknown == nil && id != "Local" {
		return zoneOf(location), nil
	}
	defined := slices.IndexFunc(o.Children, func(c *ical.Component) bool { return c.Name == ical.CompTimezone && text(c, ical.PropTimezoneID) == id })
	if defined < 0 {
		return nil, fmt.Errorf("the time zone %.60q is neither known nor defined", id)
	}
	z, err := definedZone(o.Children[defined])
	if err != nil {
		return nil, fmt.Errorf("the time zone %.60q: %w", id, err)
	}
	return z, nil
}

// definedZone works out a VTIMEZONE, such as Outlook's "W. Europe Standard Time".
func definedZone(definition *ical.Component) (zone, error) {
	const maxChanges = 5000
	type change struct {
		at       time.Time
		from, to time.Duration
	}
	var changes []change
	utc := newObject(ical.NewCalendar(), time.UTC)
	for _, part := range definition.Children {
		from, errFrom := parseOffset(text(part, ical.PropTimezoneOffsetFrom))
		to, errTo := parseOffset(text(part, ical.PropTimezoneOffsetTo))
		starts, errStart := utc.moments(part, ical.PropDateTimeStart)
		rule := strings.ToUpper(text(part, ical.PropRecurrenceRule))
		if err := errors.Join(errFrom, errTo, errStart); err != nil || len(starts) == 0 || rule != "" && !strings.Contains(rule, "FREQ=YEARLY") {
			return nil, errors.New("its definition is not valid")
		}
		starts[0].zone = func(time.Time) time.Duration { return from }
		walls, err := utc.recurrences(part, starts[0], time.Time{}, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))
		if err != nil || len(changes)+len(walls) > maxChanges {
			return nil, errors.New("its rules are not valid")
		}
		for _, wall := range walls {
			changes = append(changes, change{wall.Add(-from), from, to})
		}
	}
	if len(changes) == 0 {
		return nil, errors.New("its definition is empty")
	}
	sorting.By(changes, func(a, b change) int { return a.at.Compare(b.at) })
	return func(instant time.Time) time.Duration {
		next, _ := slices.BinarySearchFunc(changes, instant.Add(time.Nanosecond), func(c change, t time.Time) int { return c.at.Compare(t) })
		if next == 0 {
			return changes[0].from
		}
		return changes[next-1].to
	}, nil
}

func parseOffset(value string) (time.Duration, error) {
	parsed, err := time.Parse("-070000"[:min(max(len(value), 5), 7)], value)
	_, seconds := parsed.Zone()
	return time.Duration(seconds) * time.Second, err
}

// inZone returns a moment on a zone's clock, and gives the object that zone's definition for the next decades.
func (o *object) inZone(location *time.Location, wall time.Time) moment {
	const years = 30
	m := moment{wall: wall, zone: zoneOf(location), zoneID: nameOf(location)}
	if m.zoneID == "UTC" {
		return moment{wall: wall, zone: m.zone, utc: true}
	} else if slices.ContainsFunc(o.Children, func(c *ical.Component) bool { return text(c, ical.PropTimezoneID) == m.zoneID }) {
		return m
	}
	definition := ical.NewComponent(ical.CompTimezone)
	definition.Props.SetText(ical.PropTimezoneID, m.zoneID)
	at := m.instant().AddDate(-1, 0, 0).In(location)
	for before := at; !at.IsZero() && at.Year() < wall.Year()+years; at = nextBound(at) {
		part := ical.NewComponent(map[bool]string{false: ical.CompTimezoneStandard, true: ical.CompTimezoneDaylight}[at.IsDST()])
		part.Props.Set(moment{wall: at.UTC().Add(m.zone(before))}.prop(ical.PropDateTimeStart))
		part.Props.Set(&ical.Prop{Name: ical.PropTimezoneOffsetFrom, Value: before.Format("-0700")})
		part.Props.Set(&ical.Prop{Name: ical.PropTimezoneOffsetTo, Value: at.Format("-0700")})
		if len(definition.Children) == 0 || m.zone(before) != m.zone(at) {
			definition.Children = append(definition.Children, part)
		}
		before = at
	}
	o.Children = slices.Insert(o.Children, 0, definition)
	return m
}

// nextBound is when a zone may change next, or zero. On the last day of some leap years, Go gives a time that has passed.
func nextBound(at time.Time) time.Time {
	if _, end := at.ZoneBounds(); end.IsZero() || end.After(at) {
		return end
	}
	return at.Add(day)
}

// nameOf gives the machine's zone, whose name Go does not tell, one that no program will mistake for another's.
func nameOf(location *time.Location) string {
	if name := location.String(); name != "Local" {
		return name
	}
	winter, summer := time.Date(time.Now().Year(), 1, 1, 0, 0, 0, 0, location), time.Date(time.Now().Year(), 7, 1, 0, 0, 0, 0, location)
	if name := winter.Format("MST-0700") + summer.Format(" MST-0700"); name != "UTC+0000 UTC+0000" {
		return "Local " + name
	}
	return "UTC"
}

const (
	// maxSteps bounds the work of one rule. A daily event of a hundred years takes a fifth of it.
	maxSteps = 200_000
	// maxOccurrences of one rule in a span is an hourly event for over a year.
	maxOccurrences = 10_000
)

// recurrences returns the starts of a component on its own clock, within a span of that clock, less its exceptions.
func (o *object) recurrences(c *ical.Component, start moment, from, to time.Time) ([]time.Time, error) {
	added, errAdded := o.moments(c, ical.PropRecurrenceDates)
	removed, errRemoved := o.moments(c, ical.PropExceptionDates)
	if err := errors.Join(errAdded, errRemoved); err != nil {
		return nil, err
	}
	walls, gone := []time.Time{start.wall}, map[time.Time]bool{}
	for _, m := range added {
		walls = append(walls, start.wallOf(m))
	}
	for _, m := range removed {
		gone[start.wallOf(m)] = true
	}
	if p := c.Props.Get(ical.PropRecurrenceRule); p != nil {
		next, err := o.rule(p.Value, start, to)
		if err != nil {
			return nil, err
		}
		for steps := 0; ; steps++ {
			if wall, more := next(); !more {
				break
			} else if steps > maxSteps || len(walls) > maxOccurrences {
				return nil, errors.New("it repeats too often to be worked out")
			} else if !wall.Before(from) {
				walls = append(walls, wall)
			}
		}
	}
	walls = slices.DeleteFunc(walls, func(wall time.Time) bool { return gone[wall] || wall.Before(from) || wall.After(to) })
	sorting.By(walls, time.Time.Compare)
	return slices.CompactFunc(walls, time.Time.Equal), nil
}

// rule reads an RRULE for the clock of start, and ends it at last if it goes on longer. It gives the starts in turn.
func (o *object) rule(value string, start moment, last time.Time) (next func() (time.Time, bool), _ error) {
	var parts []string
	for part := range strings.SplitSeq(strings.ToUpper(value), ";") {
		if until, isEnd := strings.CutPrefix(part, "UNTIL="); isEnd {
			end, err := o.moment(until, start.zoneID)
			if err != nil {
				return nil, fmt.Errorf("its rule's end: %w", err)
			} else if wall := start.wallOf(end); wall.Before(last) {
				last = wall
			}
		} else if part != "" && !strings.HasPrefix(part, "X-") {
			parts = append(parts, part)
		}
	}
	option, err := rrule.StrToROption(strings.Join(parts, ";"))
	if err != nil {
		return nil, fmt.Errorf("its rule %.100q is not valid: %w", value, err)
	}
	// The library searches without end for a time that such a rule never has, and makes all of a year's times at once.
	const maxTimesADay, maxPositions, maxRuleBytes = 96, 8, 500
	if option.Freq > rrule.HOURLY || option.Freq == rrule.HOURLY && len(option.Byhour)+len(option.Bysetpos) > 0 || len(value) > maxRuleBytes ||
		max(len(option.Byhour), 1)*max(len(option.Byminute), 1)*max(len(option.Bysecond), 1) > maxTimesADay || len(option.Bysetpos) > maxPositions {
		return nil, fmt.Errorf("its rule %.100q repeats too often to be worked out", value)
	}
	// For a day that never comes it searches up to the year 9999, so the rule is moved close to that. Dates repeat every 400 years.
	years := (rrule.MAXYEAR - 1 - max(last.Year(), start.wall.Year())) / 400 * 400
	option.Dtstart, option.Until = start.wall.AddDate(years, 0, 0), last.AddDate(years, 0, 0)
	moved, err := rrule.NewRRule(*option)
	if err != nil {
		return nil, err
	}
	nextMoved := moved.Iterator()
	return func() (time.Time, bool) {
		wall, more := nextMoved()
		return wall.AddDate(-years, 0, 0), more
	}, nil
}
