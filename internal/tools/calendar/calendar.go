// Package calendar is the tools that list and edit a person's events.
package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"baihu/internal/calendar"
	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools has none for somebody without a calendar.
func Tools(offer tool.Offer) []tool.Tool {
	if len(offer.Accounts.Calendars) == 0 {
		return nil
	}
	list := tool.Define[listCall]("calendar_list", "List events, or find free time. Times are the owner's: 2027-01-31 or 2027-01-31 15:30. The default is the next 7 days.")
	editable := offer.Accounts.EditableCalendars
	which, unoffered := " The accounts: "+strings.Join(editable, ", ")+".", []string(nil)
	if len(editable) == 0 {
		return []tool.Tool{list}
	} else if len(editable) == 1 {
		which, unoffered = "", []string{"account"}
	}
	return []tool.Tool{list, tool.Define[editCall]("calendar_edit", "Create, change or cancel an event. Dates alone make it all-day. A change keeps what is not given."+which, unoffered...).Acting()}
}

type listCall struct {
	From        string `json:"from,omitempty"`
	To          string `json:"to,omitempty" jsonschema:"A date is included"`
	Query       string `json:"query,omitempty"`
	FreeMinutes int    `json:"free_minutes,omitempty" jsonschema:"List the gaps at least this long instead"`
	Hours       string `json:"hours,omitempty" jsonschema:"For gaps; default 09:00-18:00"`
}

func (c *listCall) Summary() string { return strings.TrimSpace(c.From + " " + c.To + " " + c.Query) }

func (c *listCall) span(zone *time.Location) (from, to time.Time, err error) {
	const mostYears = 5
	now := time.Now().In(zone)
	if from, _, err = calendar.ParseTime(cmp.Or(c.From, now.Format(time.DateOnly)), zone); err != nil {
		return from, to, err
	}
	to, isDate, err := calendar.ParseTime(cmp.Or(c.To, from.AddDate(0, 0, 6).Format(time.DateOnly)), zone)
	if isDate {
		to = to.AddDate(0, 0, 1)
	}
	if err == nil && (!to.After(from) || to.After(from.AddDate(mostYears, 0, 1))) {
		err = fmt.Errorf("to must come after from, by at most %d years", mostYears)
	}
	if c.From == "" && c.FreeMinutes > 0 {
		from = now.Truncate(time.Minute)
	}
	return from, to, err
}

func (c *listCall) hours() (opens, closes time.Duration, _ error) {
	var times [2]time.Duration
	first, last, _ := strings.Cut(cmp.Or(c.Hours, "09:00-18:00"), "-")
	for i, text := range []string{first, last} {
		hour, minute, _ := strings.Cut(strings.TrimSpace(text), ":")
		times[i], _ = time.ParseDuration(hour + "h" + cmp.Or(minute, "0") + "m")
	}
	if times[1] <= times[0] || times[1] > 24*time.Hour {
		return 0, 0, errors.New("hours must be like 09:00-18:00")
	}
	return times[0], times[1], nil
}

func (c *listCall) Plan(env tool.Env) effect.Plan {
	from, to, err := c.span(env.Zone)
	opens, closes, hoursErr := c.hours()
	if err := errors.Join(err, hoursErr); err != nil {
		return effect.Failure(err)
	}
	return tool.Simple(effect.ListEvents{From: from, To: to}, func(agenda effect.Agenda) tool.Result {
		var lines []string
		if c.FreeMinutes > 0 {
			for _, gap := range calendar.FreeTime(agenda.Events, from, to, opens, closes, time.Duration(c.FreeMinutes)*time.Minute) {
				lines = append(lines, "free "+gap.When()+"\n")
			}
		}
		for _, e := range agenda.Events {
			if said := e.Title + " " + e.Location + " " + e.Notes + " " + strings.Join(e.People, " "); c.FreeMinutes <= 0 && strings.Contains(strings.ToLower(said), strings.ToLower(c.Query)) {
				lines = append(lines, describe(e, env, env.MaxBytes/(2*len(agenda.Events)), c.Query != ""))
			}
		}
		const mostNotes = 10
		return tool.Result{Text: tool.WithNotes(cmp.Or(tool.WholeLines(lines, env.MaxBytes), "[there are none]"), agenda.Notes[:min(len(agenda.Notes), mostNotes)])}
	})
}

// describe gives more of an event's notes the fewer events there are.
func describe(e calendar.Event, env tool.Env, room int, wasSought bool) string {
	if wasSought {
		room = env.MaxBytes / 8
	}
	text := fmt.Sprintf("%s %.200q in %s", e.When(), e.Title, e.Calendar)
	for _, part := range [][2]string{{"at", e.Location}, {"with", strings.Join(e.People, ", ")}, {"repeats", e.Rule}, {"notes", e.Notes}} {
		if part[1] != "" {
			text += fmt.Sprintf(" | %s %.*q", part[0], max(room, 120), env.Redactor.Redact(part[1]))
		}
	}
	if e.Free {
		text += " | takes no time"
	}
	return text + " | " + map[bool]string{true: "id: " + e.ID, false: "read-only"}[e.ID != ""] + "\n"
}

type editCall struct {
	Action   string    `json:"action" enum:"create change cancel"`
	ID       string    `json:"id,omitempty"`
	Series   bool      `json:"series,omitempty" jsonschema:"Every occurrence, not just this one"`
	Title    *string   `json:"title,omitempty"`
	Start    string    `json:"start,omitempty"`
	End      string    `json:"end,omitempty" jsonschema:"Default 1 hour; for all-day, the last day"`
	Zone     string    `json:"tz,omitempty"`
	Repeat   *string   `json:"repeat,omitempty" jsonschema:"An RRULE"`
	Location *string   `json:"location,omitempty"`
	Notes    *string   `json:"notes,omitempty"`
	Guests   *[]string `json:"guests,omitempty" jsonschema:"Addresses to invite"`
	Calendar string    `json:"calendar,omitempty"`
	Account  string    `json:"account,omitempty"`
}

func (c *editCall) Summary() string {
	return strings.TrimSpace(c.Action + " " + *cmp.Or(c.Title, new("")) + " " + c.Start)
}

func (c *editCall) Plan(tool.Env) effect.Plan {
	if creates := c.Action == "create"; creates != (c.ID == "") || !creates && c.Action != "change" && c.Action != "cancel" {
		return effect.Failure(errors.New("the action is create, with no id, or change or cancel, with one"))
	}
	// Models fill in the arguments that they do not mean.
	for _, text := range []**string{&c.Title, &c.Repeat} {
		if *text != nil && **text == "" {
			*text = nil
		}
	}
	edit := calendar.Edit{
		ID: c.ID, Calendar: c.Calendar, Series: c.Series, Cancel: c.Action == "cancel", Start: c.Start, End: c.End, Zone: c.Zone,
		Title: c.Title, Location: c.Location, Notes: c.Notes, Repeat: c.Repeat, Guests: c.Guests,
	}
	return tool.Simple(effect.EditEvent{Account: c.Account, Edit: edit}, func(done string) tool.Result { return tool.Result{Text: done, Changed: true} })
}
