// Package schedule works out when jobs are due, and runs them then.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"baihu/internal/store"
)

// Zone loads a time zone. "" is the machine's.
func Zone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%.100q is not a time zone; use a name such as Asia/Shanghai, America/New_York or UTC", name)
	}
	return zone, nil
}

// Cron is a cron expression in a zone.
type Cron struct {
	// calendar is read in UTC, which stands for a clock on the wall that is never changed.
	calendar cron.Schedule
	zone     *time.Location
}

// searchYears reaches the rarest day, a fifth Monday in February, across a century that has no leap day.
const searchYears = 41

// ParseCron reads five fields, or a name such as @daily.
func ParseCron(expression string, zone *time.Location) (Cron, error) {
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.Extended | cron.DowOrDom).
		WithMaxSearchYears(searchYears)
	parsed, err := parser.Parse(strings.TrimSpace(expression))
	_, isCalendar := parsed.(*cron.SpecSchedule)
	switch {
	case strings.Contains(expression, "TZ="):
		err = errors.New("the time zone is given apart from it")
	case err != nil:
		err = faultyField(parser, expression, err)
	case !isCalendar:
		err = errors.New("an interval is given apart from it, as \"every\"")
	case parsed.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero():
		err = errors.New("there is no such day")
	}
	if err != nil {
		return Cron{}, fmt.Errorf("bad cron expression %.100q: %.200w (the fields are minute, hour, day of month, month and day of week, as in \"0 9 * * mon-fri\")", expression, err)
	}
	return Cron{parsed, zone}, nil
}

// faultyField names the field that the parser objects to, by trying each alone.
func faultyField(parser cron.Parser, expression string, err error) error {
	names, fields := []string{"minute", "hour", "day of month", "month", "day of week"}, strings.Fields(expression)
	for i := 0; i < len(names) && len(fields) == len(names); i++ {
		if _, err := parser.Parse(strings.Repeat("* ", i) + fields[i] + strings.Repeat(" *", len(names)-1-i)); err != nil {
			return fmt.Errorf("the %s: %w", names[i], err)
		}
	}
	return err
}

// Next returns the first firing after a time.
func (c Cron) Next(after time.Time) time.Time {
	for wall := onTheWall(after.In(c.zone)); ; {
		if wall = c.calendar.Next(wall); wall.IsZero() {
			return wall
		}
		if instant := firstReading(wall, c.zone); instant.After(after) {
			return instant
		}
	}
}

func onTheWall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstReading returns when a zone's clocks first read wall or later. So a time that is repeated is its
// first occurrence, and one that is skipped is the end of the gap.
func firstReading(wall time.Time, zone *time.Location) time.Time {
	const beyondAnyOffset = 26 * time.Hour
	for from := wall.Add(-beyondAnyOffset).In(zone); ; {
		instant := from.Add(max(wall.Sub(onTheWall(from)), 0))
		_, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) { // ZoneBounds ends a leap year a day early.
			end = from.Add(time.Hour)
		}
		if end.IsZero() || instant.Before(end) {
			return instant
		}
		from = end
	}
}

// next returns the first time after now that a job is due again, or the zero time. All the runs that
// were missed before now are thus made up for by one.
func next(job store.Job, now time.Time) (time.Time, error) {
	if every := time.Duration(job.EverySeconds) * time.Second; every > 0 {
		// It keeps its beat, so that the time a run takes does not make it drift.
		return job.Due.Add((max(now.Sub(job.Due), 0)/every + 1) * every), nil
	}
	if job.OnMail != "" {
		return never(), nil
	} else if job.Cron == "" {
		return time.Time{}, nil
	}
	c, err := cronOf(job)
	if err != nil {
		return time.Time{}, err
	}
	if now.Before(job.Due) { // The clock was set back during the run.
		now = job.Due
	}
	return c.Next(now), nil
}

func cronOf(job store.Job) (Cron, error) {
	zone, err := Zone(job.Zone)
	if err != nil {
		return Cron{}, err
	}
	return ParseCron(job.Cron, zone)
}

// ShortestGap is the least time between two runs of a job by the clock on the wall, or 0 if it runs once.
func ShortestGap(job store.Job) time.Duration {
	c, err := cronOf(job)
	if job.OnMail != "" {
		return MailGap
	} else if err != nil {
		return time.Duration(job.EverySeconds) * time.Second
	}
	// Every day on which it runs has the same times, so one day and the step to the next show them all.
	// Two days in a row may come only later, so that step is taken as if they did.
	first := c.calendar.Next(onTheWall(job.Due).Truncate(24 * time.Hour).Add(-time.Second))
	for last, gap := first, 24*time.Hour; ; {
		following := c.calendar.Next(last)
		if following.IsZero() || following.Sub(first) >= 24*time.Hour {
			return min(gap, first.Add(24*time.Hour).Sub(last))
		}
		last, gap = following, min(gap, following.Sub(last))
	}
}
