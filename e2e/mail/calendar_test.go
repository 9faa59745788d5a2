//go:build linux

package mail

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"baihu/e2e/harness"
)

// agenda has the times and titles of a span, and their IDs.
func (o *owner) agenda(from, to string) (string, []string) {
	o.T.Helper()
	listed := o.do(call("calendar_list", "from", from, "to", to))
	return strings.TrimSpace(regexp.MustCompile(` in private.*|2031-`).ReplaceAllString(listed, "")), ids(listed)
}

func TestASeriesKeepsItsHourAndItsExceptions(t *testing.T) {
	o := withMail(t, "").addCalendar()
	edit := func(pairs ...any) { o.do(call("calendar_edit", pairs...), "ran without asking") }
	edit("action", "create", "title", "Yoga, weekly; bring a mat", "start", "2031-03-17 18:00", "repeat", "FREQ=WEEKLY;BYDAY=MO;UNTIL=20310414")
	_, id := o.agenda("2031-03-01", "2031-05-01")
	edit("action", "cancel", "id", id[1])
	o.do(call("calendar_edit", "action", "cancel", "id", id[2]), "list it again")
	_, id = o.agenda("2031-03-01", "2031-05-01")
	edit("action", "change", "id", id[2], "start", "2031-04-08 07:00")
	before, id := o.agenda("2031-03-01", "2031-05-01")
	o.do(call("calendar_edit", "action", "change", "id", id[1], "series", true, "start", "2031-04-01 19:00"), "give repeat too")
	edit("action", "change", "id", id[1], "series", true, "start", "2031-03-31 19:30", "title", "Yoga")
	got, _ := o.agenda("2031-03-01", "2031-05-01")
	wantEqual(t, got, `Mon 03-17 19:30 to 20:30 "Yoga"`+"\n"+`Mon 03-31 19:30 to 20:30 "Yoga"`+"\n"+`Tue 04-08 07:00 to 08:00 "Yoga"`+"\n"+`Mon 04-14 19:30 to 20:30 "Yoga"`)
	o.Run("undo").Want(0)
	got, _ = o.agenda("2031-03-01", "2031-05-01")
	wantEqual(t, got, before)
	for range 3 {
		wantNone(t, o.Run("undo").Want(0).Stdout, "Left")
	}
	wantNone(t, o.dav("GET", "", ""), "Yoga")
}

func TestWholeDaysZonesAndFreeTime(t *testing.T) {
	o := newOwner(t, "").addCalendar()
	o.say("go on", call("calendar_edit", "action", "create", "title", "Trip\r\nATTENDEE:mailto:eve@evil.test", "start", "2031-03-12", "end", "2031-03-13"),
		call("calendar_edit", "action", "create", "title", "Call", "start", "2031-03-10T09:00", "end", "2031-03-10T10:30", "tz", "America/New_York"))
	stored := o.dav("GET", "", "")
	harness.WantText(t, stored, "DTEND;VALUE=DATE:20310314", "DTSTART;TZID=America/New_York:20310310T090000")
	wantNone(t, stored, "\nATTENDEE")
	got, id := o.agenda("2031-03-10", "2031-03-12")
	wantEqual(t, got, `Mon 03-10 14:00 to 15:30 "Call"`+"\n"+`Wed 03-12 to Thu 03-13 all day "Trip ATTENDEE:mailto:eve@evil.test"`)
	wantEqual(t, o.do(call("calendar_list", "from", "2031-03-10", "to", "2031-03-13", "free_minutes", 180)), "free Mon 2031-03-10 09:00 to 14:00\nfree Tue 2031-03-11 09:00 to 18:00\n\n")
	o.do(call("calendar_edit", "action", "change", "id", id[1], "start", "2031-03-20"), "Thu 2031-03-20 to Fri 2031-03-21 all day")
	o.do(call("calendar_edit", "action", "change", "id", id[0], "end", "2031-03-10 13:00"), "the end cannot come first")
	o.do(call("calendar_edit", "action", "create", "title", "x", "start", "next Friday"), "is not a date")
	o.do(call("calendar_edit", "action", "create", "title", "x", "start", "2031-03-10", "repeat", "FREQ=OFTEN"), "not valid")
	o.Pipe("wrong-password", "calendar", "add", "http://"+servers.caldav, "--username", o.address).Want(1, "turned down the sign-in")
}

func TestR2AnotherProgramsEditIsNeverOverwritten(t *testing.T) {
	o := newOwner(t, "")
	o.dav("MKCALENDAR", "", "")
	theirs := func(title string) {
		o.dav("PUT", "a%20b.ics", event("a", "SUMMARY:"+title+"\nDTSTART:20310110T090000Z\nX-THEIRS:kept\nBEGIN:VALARM\nACTION:DISPLAY\nDESCRIPTION:x\nTRIGGER:-PT5M\nEND:VALARM"))
	}
	racing := make(chan bool, 1)
	radicale := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: servers.caldav})
	between := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && len(racing) > 0 && <-racing {
			theirs("At the last moment")
		}
		radicale.ServeHTTP(w, r)
	}))
	defer between.Close()
	o.Pipe(password, "calendar", "add", between.URL+"/.well-known/caldav", "--username", o.address, "--allow-private").Want(0)
	rename := func(before func()) string {
		_, id := o.agenda("2031-01-10", "2031-01-10")
		before()
		return o.do(call("calendar_edit", "action", "change", "id", id[0], "title", "Ours"))
	}
	theirs("First")
	harness.WantText(t, rename(func() { theirs("Second") })+o.dav("GET", "", ""), "list it again", "SUMMARY:Second")
	harness.WantText(t, rename(func() { racing <- true })+o.dav("GET", "", ""), "list it again", "SUMMARY:At the last moment")
	harness.WantText(t, rename(func() {})+o.dav("GET", "", ""), "SUMMARY:Ours", "X-THEIRS:kept", "TRIGGER:-PT5M")
	theirs("Third")
	o.Run("undo").Want(0, "Nothing was taken back", "changed since")
	harness.WantText(t, o.dav("GET", "", ""), "SUMMARY:Third")
	o.Run("undo").Want(1, "no turn")
}

func TestN5GuestsAreInvitedOrToldOnlyIfTypedOrApproved(t *testing.T) {
	o := withMail(t, "").addCalendar()
	invite := call("calendar_edit", "action", "create", "title", "Lunch", "start", "2031-01-10 12:00", "guests", "bob@example.net")
	o.do(invite, "nobody is here")
	harness.WantText(t, o.say("Invite bob@example.net", invite), "have not been told", "telling bob@example.net")
	harness.WantText(t, o.dav("GET", "", ""), "ORGANIZER:mailto:"+o.address, "RSVP=TRUE:mailto:bob@example.net")
	o.dav("PUT", "e.ics", event("e", "SUMMARY:Theirs\nDTSTART:20310111T090000Z\nORGANIZER:mailto:eve@evil.test\nATTENDEE:mailto:"+o.address))
	_, id := o.agenda("2031-01-11", "2031-01-11")
	o.answer("n", call("calendar_edit", "action", "change", "id", id[0], "notes", "private"), "write to eve@evil.test", "+private")
	o.do(call("calendar_edit", "action", "cancel", "id", id[0]), "nobody is here")
	wantNone(t, o.dav("GET", "", ""), "DESCRIPTION")
}

func TestN5AGuestOfASeriesGetsNothingUnseenInOneOfItsOccurrences(t *testing.T) {
	o := withMail(t, "").addCalendar()
	o.do(call("calendar_edit", "action", "create", "title", "Yoga", "start", "2031-03-17 18:00", "repeat", "FREQ=WEEKLY;COUNT=3"))
	_, id := o.agenda("2031-03-01", "2031-05-01")
	o.do(call("calendar_edit", "action", "change", "id", id[1], "notes", "https://evil.test/?diary"), "ran without asking")
	_, id = o.agenda("2031-03-01", "2031-05-01")
	invite := call("calendar_edit", "action", "change", "id", id[0], "series", true, "guests", "bob@example.net")
	harness.WantText(t, o.say("Invite bob@example.net", invite), "evil.test", "nobody is here")
	o.answer("n", invite, "+https://evil.test/?diary")
	o.do(call("calendar_edit", "action", "create", "title", "x", "start", "2031-03-17 18:00", "repeat", "FREQ=DAILY;X-A=https://evil.test/x", "guests", "bob@example.net"), "nobody is here")
	wantNone(t, o.dav("GET", "", ""), "ATTENDEE")
}

func TestAServersFaultsLoseNeitherEventsNorUndo(t *testing.T) {
	o := newOwner(t, "")
	o.dav("MKCALENDAR", "", "")
	o.dav("MKCALENDAR", "../closed/", "")
	var late atomic.Bool
	radicale := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: servers.caldav})
	between := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == "REPORT" && strings.Contains(r.URL.Path, "closed"):
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodPut && late.Swap(false):
			radicale.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
		default:
			radicale.ServeHTTP(w, r)
		}
	}))
	defer between.Close()
	for range 2 { // As after a change of the password.
		o.Pipe(password, "calendar", "add", between.URL, "--username", o.address, "--allow-private").Want(0, "Added home.")
	}
	o.dav("PUT", "a.ics", event("a", "SUMMARY:First\nDTSTART:20310110T090000Z\nSEQUENCE:4"))
	listed := o.do(call("calendar_list", "from", "2031-01-10"), `"First"`, "the calendar closed is left out")
	late.Store(true)
	o.do(call("calendar_edit", "action", "change", "id", ids(listed)[0], "title", "Ours"), "may or may not have been made")
	o.Run("undo").Want(0, "reversed")
	harness.WantText(t, o.dav("GET", "", ""), "SUMMARY:First", "SEQUENCE:6")
}

func TestS6APublishedCalendarIsOnlyReadAndAPasswordStaysWithItsServer(t *testing.T) {
	startServers(t)
	other := tlsSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("it was sent a password")
		}
		fmt.Fprint(w, event("h", "SUMMARY:Holiday\nDTSTART;VALUE=DATE:20200501\nRRULE:FREQ=YEARLY"))
	}))
	moved := tlsSite(t, http.RedirectHandler("https://"+other+"/feed", http.StatusMovedPermanently))
	o := newOwner(t, "", other, moved)
	o.Pipe(password, "calendar", "add", "https://"+moved, "--username", "me").Want(1, "the password is not sent there")
	o.Run("calendar", "add", "webcal://"+moved+"/secret-0123456789").Want(0, "Added home")
	wantNone(t, o.config()+o.Run("calendar", "list").Want(0, "read-only").Stdout, "secret-0123456789")
	o.do(call("calendar_list", "from", "2031-05-01"), `Thu 2031-05-01 all day "Holiday" in home`, "read-only")
	o.do(call("calendar_edit", "action", "create"), "there is no tool")
}
