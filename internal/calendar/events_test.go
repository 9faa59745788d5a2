package calendar

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-ical"

	"baihu/internal/config"
)

const outlookZone = `BEGIN:VTIMEZONE
TZID:Eastern Standard Time
BEGIN:STANDARD
DTSTART:16010101T020000
TZOFFSETFROM:-0400
TZOFFSETTO:-0500
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=1SU;BYMONTH=11
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:16010101T020000
TZOFFSETFROM:-0500
TZOFFSETTO:-0400
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=2SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE
`

// file takes events that are parted by |, with their lines parted by spaces. _ stands for a space.
func file(events string) string {
	text := "BEGIN:VCALENDAR\n" + outlookZone
	for lines := range strings.SplitSeq(events, "|") {
		text += "BEGIN:VEVENT\nUID:a\n" + strings.NewReplacer(" ", "\n", "_", " ").Replace(lines) + "\nEND:VEVENT\n"
	}
	return text + "END:VCALENDAR"
}

// march lists March 2027 in Berlin, whose clocks change on the 28th. New York's do on the 14th.
func march(data string) (string, error) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	o, err := parse(data, berlin)
	if err != nil {
		return "", err
	}
	var lines []string
	for _, series := range o.series() {
		events, err := Account{Calendar: &config.Calendar{}, Zone: berlin}.occurrences(o, series, time.Date(2027, 3, 1, 0, 0, 0, 0, berlin), time.Date(2027, 4, 1, 0, 0, 0, 0, berlin))
		if err != nil {
			return "", err
		}
		for _, e := range events {
			lines = append(lines, e.Start.Format("02 15:04")+e.End.Format("-02 15:04")+e.Title)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, ", "), nil
}

const weekly = "DTSTART;TZID=Europe/Berlin:20270301T090000 DURATION:PT1H RRULE:FREQ=WEEKLY;"

var calendars = [][2]string{
	{"DTSTART;TZID=Nowhere:20270302T090000", "neither known nor defined"},
	{"DTSTART;TZID=EST5EDT:20200309T090000 DURATION:PT1H RRULE:FREQ=MONTHLY;BYDAY=2MO,3MO,-1MO", "08 15:00-08 16:00, 15 14:00-15 15:00, 29 15:00-29 16:00"},
	{`DTSTART;TZID="Eastern_Standard_Time":20200309T090000 DURATION:PT1H RRULE:FREQ=MONTHLY;BYDAY=2MO,3MO,-1MO`, "08 15:00-08 16:00, 15 14:00-15 15:00, 29 15:00-29 16:00"},
	{weekly + "UNTIL=20270315T080000Z EXDATE:20270308T080000Z", "01 09:00-01 10:00, 15 09:00-15 10:00"},
	{weekly + "COUNT=3 EXDATE;TZID=Europe/Berlin:20270301T090000,20270308T090000 RDATE:20270330T070000Z", "15 09:00-15 10:00, 30 09:00-30 10:00"},
	{weekly + "COUNT=2|RECURRENCE-ID:20270301T080000Z DTSTART:20270501T080000Z|RECURRENCE-ID:20270308T080000Z DTSTART:20270308T080000Z STATUS:CANCELLED", ""},
	{weekly + "INTERVAL=5|RECURRENCE-ID;TZID=Europe/Berlin:20270405T090000 DTSTART:20270331T100000Z SUMMARY:a,b\\;\\:", `01 09:00-01 10:00, 31 12:00-31 12:00a,b;\:`},
	{weekly + "COUNT=3|RECURRENCE-ID;RANGE=THISANDFUTURE:20270308T080000Z DTSTART;TZID=Europe/Berlin:20270309T100000", "01 09:00-01 10:00, 09 10:00-09 10:00, 16 10:00-16 10:00"},
	{"DTSTART;VALUE=DATE:19600328 RRULE:FREQ=YEARLY", "28 00:00-29 00:00"},
	{"DTSTART;VALUE=DATE:20270225 DTEND;VALUE=DATE:20270302|DTSTART;VALUE=DATE:20270228 DTEND;VALUE=DATE:20270301", "25 00:00-02 00:00"},
	{"DTSTART:20270327T023000 DURATION:P1D RRULE:FREQ=DAILY;COUNT=2", "27 02:30-28 03:30, 28 03:30-29 02:30"},
	{"DTSTART:20270131T120000Z RRULE:FREQ=MONTHLY", "31 14:00-31 14:00"},
	{"DTSTART:20270131T120000Z RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", ""},
	{"DTSTART:20270301T120000Z RRULE:FREQ=SECONDLY", "repeats too often"},
	{"DTSTART:20270301T120000Z RRULE:FREQ=DAILY;COUNT=1;BYHOUR=1,2,3,4,5;BYMINUTE=1,2,3,4,5;BYSECOND=1,2,3,4", "repeats too often"},
	{"DTSTART:20260101T120000Z DURATION:P900D RRULE:FREQ=HOURLY", "repeats too often"},
	{strings.Repeat("DTSTART:20270301T120000Z RRULE:FREQ=DAILY;BYSETPOS=5|", 17) + "DTSTART:20270301T120000Z", "too many rules"},
	{"DTSTART:20000229T120000Z RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU", "28 14:00-28 14:00"},
	{"DTSTART:soon", "not a time"},
	{"DTSTART;A", "not valid iCalendar"},
	{strings.Repeat("BEGIN:A ", 100), "nested too deep"},
}

func TestOccurrences(t *testing.T) {
	for _, c := range calendars {
		if got, err := march(file(c[0])); err == nil && got != c[1] || err != nil && (c[1] == "" || !strings.Contains(err.Error(), c[1])) {
			t.Errorf("%s\ngave %q, %v\nwant %q", c[0], got, err, c[1])
		}
	}
}

func TestAWrittenZoneReadsBackAsTheSystemHasIt(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "Australia/Lord_Howe", "Asia/Kolkata", "Africa/Casablanca"} {
		location, _ := time.LoadLocation(name)
		o, start := &object{Calendar: ical.NewCalendar()}, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		o.inZone(location, start)
		written, err := definedZone(o.Children[0])
		for at := start; at.Year() < 2050; at = at.Add(5 * time.Hour) {
			if err != nil || written(at) != zoneOf(location)(at) {
				t.Fatal(name, at, err)
			}
		}
	}
}

func FuzzCalendar(f *testing.F) {
	for _, c := range calendars {
		f.Add(file(c[0]))
	}
	f.Fuzz(func(t *testing.T, data string) {
		if listed, _ := march(data); strings.ContainsAny(listed, "\n\x1b") {
			t.Errorf("%q", listed)
		}
	})
}
