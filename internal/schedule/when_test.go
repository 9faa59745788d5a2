package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"baihu/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func at(text string) time.Time { return must(time.Parse(time.RFC3339, text)) }

func TestCronTimes(t *testing.T) {
	for _, c := range [][4]string{
		{"0 9 * * *", "Asia/Shanghai", "2027-01-01T00:00:00Z", "2027-01-01T09:00:00+08:00 2027-01-02T09:00:00+08:00"},
		// A repeated time fires at its first occurrence, also when asked from within the second.
		{"30 1 * * *", "America/New_York", "2027-11-07T00:00:00-04:00", "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"30 1 * * *", "America/New_York", "2027-11-07T01:10:00-05:00", "2027-11-08T01:30:00-05:00"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-31T00:00:00Z", "2027-10-31T02:30:00+02:00 2027-11-01T02:30:00+01:00"},
		// Skipped times fire once, right after the gap.
		{"15,45 2 * * *", "America/New_York", "2027-03-14T00:00:00-05:00", "2027-03-14T03:00:00-04:00 2027-03-15T02:15:00-04:00"},
		{"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T12:00:00Z", "2027-10-03T02:30:00+11:00"},
		{"0 12 * * *", "Pacific/Apia", "2011-12-29T13:00:00-10:00", "2011-12-31T00:00:00+14:00 2011-12-31T12:00:00+14:00"},
		{"0 12 31 12 *", "Europe/Berlin", "2040-01-01T00:00:00Z", "2040-12-31T12:00:00+01:00"},
		{"0 0 29 2 *", "UTC", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z"},
		{"0 0 13 * FRI", "UTC", "2027-01-09T00:00:00Z", "2027-01-13T00:00:00Z 2027-01-15T00:00:00Z"},
		{"0 0 * * 7", "UTC", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"},
		{"0 0 L * *", "UTC", "2027-02-01T00:00:00Z", "2027-02-28T00:00:00Z"},
		{" @daily ", "Asia/Kolkata", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00+05:30"},
	} {
		expression, when := must(ParseCron(c[0], must(Zone(c[1])))), at(c[2])
		for want := range strings.FieldsSeq(c[3]) {
			if when = expression.Next(when); when.Format(time.RFC3339) != want {
				t.Errorf("%q: got %s, want %s", c, when.Format(time.RFC3339), want)
			}
		}
	}
}

// The reference walks the clock five minutes at a time, and fires when it first passes the time of day.
func TestCronAgreesWithWalkingTheClock(t *testing.T) {
	for _, name := range []string{"America/Santiago", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca", "Europe/Dublin", "Antarctica/Troll"} {
		for _, clock := range [][2]int{{0, 0}, {23, 30}, {1, 45}, {2, 10}} {
			zone := must(Zone(name))
			expression := must(ParseCron(fmt.Sprint(clock[1], clock[0], " * * *"), zone))
			start := time.Date(2027, 1, 1, 12, 0, 0, 0, zone)
			last, target := start, time.Date(2027, 1, 1, clock[0], clock[1], 0, 0, time.UTC)
			if target.Before(onTheWall(start)) {
				target = target.AddDate(0, 0, 1)
			}
			for now := start; now.Year() == 2027; now = now.Add(5 * time.Minute) {
				if onTheWall(now).Before(target) {
					continue
				}
				if last, target = expression.Next(last), target.AddDate(0, 0, 1); !last.Equal(now) {
					t.Fatalf("%v in %s fires at %s, want %s", clock, name, last, now)
				}
			}
		}
	}
}

func TestRequests(t *testing.T) {
	now, zone := at("2027-01-01T10:00:00+08:00"), must(Zone("Asia/Shanghai"))
	for request, want := range map[Request]string{
		{At: "20m"}: "once, next at Fri 2027-01-01 10:20 CST", {At: "in 1d2h"}: "Sat 2027-01-02 12:00", {At: "9:30"}: "Sat 2027-01-02 09:30",
		{At: "2027-03-01T08:00"}: "2027-03-01 08:00", {At: "2027-03-01T00:00:00Z"}: "2027-03-01 08:00", {At: "15:00", Zone: "UTC"}: "15:00 UTC",
		{Every: "90m"}: "every 1h30m, next", {Every: "10m"}: "every 10m,", {Every: "1d"}: "every 24h,",
		{At: "2026-01-01 00:00"}: "has passed; it is now Fri 2027-01-01 10:00", {At: "soon"}: "is not a time", {Every: "-5m"}: "not an interval",
		{Every: "32000d2000000h"}: "not an interval", {Every: "0"}: "not an interval", {}: "exactly one", {At: "1m", Every: "1m"}: "exactly one",
		{Cron: "61 * * * *"}: "the minute", {Cron: "0 9 * * funday"}: "the day of week", {Cron: "* * *"}: "5 fields", {Cron: "0 0 30 2 *"}: "no such day",
		{Cron: "TZ=UTC 0 9 * * *"}: "time zone", {Cron: "@every 1s"}: "interval", {Cron: "0 9 * * *", Zone: "Mars/Base"}: `"Mars/Base" is not a time zone`,
		{Every: "hour"}: "every 1h,", {Every: "2 hours"}: "every 2h,", {Every: "an hour and 30 minutes"}: "every 1h30m,", {Every: "2"}: "not an interval",
		{Every: "month"}: "not an interval", {Every: "inf s"}: "not an interval", {At: "9am"}: "Sat 2027-01-02 09:00", {At: "9:30 PM"}: "Fri 2027-01-01 21:30",
		{At: "in 30 minutes"}: "Fri 2027-01-01 10:30", {At: "tomorrow at noon"}: "Sat 2027-01-02 12:00", {At: "9am Friday"}: "Fri 2027-01-08 09:00",
		{At: "9:30am on Tuesday"}: "Tue 2027-01-05 09:30", {At: "today 9am"}: "has passed", {At: "9"}: "is not a time", {At: "tomorrow"}: "is not a time",
		{Every: "1h", OnChange: new(true)}: "only a command",
	} {
		request.Kind, request.Text = store.Reminder, "x"
		job, err := request.Job(zone, now)
		got := Describe(job, zone)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v gives %q, want %q", request, got, want)
		}
	}
}

func TestShortestGapSeesPastTheFirstRuns(t *testing.T) {
	for expression, want := range map[string]time.Duration{
		"*/5 * * * *": 5 * time.Minute, "0,30,31 9 1 6 *": time.Minute, "0,59 0,23 * * *": time.Minute, "0 9 * * 1": 24 * time.Hour,
	} {
		job := must(Request{Kind: store.Task, Text: "x", Cron: expression}.Job(time.UTC, at("2027-01-01T10:00:00Z")))
		if got := ShortestGap(job); got != want {
			t.Errorf("%q: %s, want %s", expression, got, want)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{"0 9 * * *", "1d2h", "15:30", "2027-01-31 15:30", "0 0 * 2 1#5", "@yearly"} {
		f.Add(seed)
	}
	now, zone := at("2027-03-14T06:59:30Z"), must(Zone("America/New_York"))
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range []Request{{At: text}, {Every: text}, {Cron: text}} {
			r.Kind, r.Text = store.Task, "x"
			job, err := r.Job(zone, now)
			if err != nil {
				continue
			}
			if !job.Due.After(now) || job.Repeats() && (!must(next(job, job.Due)).After(job.Due) || ShortestGap(job) <= 0) {
				t.Errorf("%+v does not move forward: %+v", r, job)
			}
		}
	})
}

func TestWhatCountsAsAnEmptyChecklist(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "# Tasks\r\n\r\n- [ ]\r\n* \n---\n": false, "<!-- check\nmail -->\n- [x] done": false, "```markdown\n# Keep it empty\n```": false,
		"# Tasks\n- [ ] check the mail": true, "<!-- a --> look": true, "#urgent mail": true, "查看邮件": true,
	} {
		if hasTasks(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"9am", "in an hour and 30 minutes", "tomorrow at 15:30", "2027-01-31T09:00", "1d12h"} {
		f.Add(seed)
	}
	now := at("2027-01-01T00:00:00Z")
	f.Fuzz(func(t *testing.T, text string) {
		if moment, err := parseMoment(text, time.UTC, now); err == nil && !moment.After(now) {
			t.Errorf("%q gives %s", text, moment)
		}
	})
}
