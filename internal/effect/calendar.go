package effect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"baihu/internal/calendar"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/mail"
	"baihu/internal/policy"
	"baihu/internal/sorting"
)

// ListEvents reads every calendar of the acting person.
type ListEvents struct {
	observing
	From, To time.Time
}

// Agenda is the handle of [ListEvents]. Its notes say what is missing from it.
type Agenda struct {
	Events []calendar.Event
	Notes  []string
}

func (e ListEvents) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Agenda], error) {
	names := t.Accounts().Calendars
	if len(names) == 0 {
		return request("", policy.UseAccount{}), nil, nil
	}
	target := e.From.Format(time.DateOnly) + " to " + e.To.Format(time.DateOnly)
	return request(target, policy.UseAccount{Person: t.m.Config.Calendars[names[0]].Person}), func(ctx context.Context, _ gate.Permit) (agenda Agenda, _ error) {
		var authors []string
		for _, name := range names {
			events, notes, err := t.m.CalendarAccount(name).List(ctx, e.From, e.To)
			if err != nil && len(names) == 1 {
				return agenda, hint.Inline(err)
			} else if err != nil {
				notes = append(notes, fmt.Sprintf("the calendars of %s are left out: %s", name, hint.Inline(err)))
			}
			for _, event := range events {
				authors = append(authors, event.People...)
			}
			agenda.Events, agenda.Notes = append(agenda.Events, events...), append(agenda.Notes, notes...)
		}
		sorting.By(agenda.Events, func(a, b calendar.Event) int { return a.Start.Compare(b.Start) })
		return agenda, gate.AsFault(t.seen.ReadFrom(authors))
	}, nil
}

// EditEvent creates, changes or cancels one. Its handle says what was done.
type EditEvent struct {
	changing
	Account string
	calendar.Edit
}

func (e EditEvent) prepare(ctx context.Context, t *Turn, tool string) (gate.Request, opener[string], error) {
	name, err := pick(t.Accounts().EditableCalendars, cmp.Or(calendar.AccountOf(e.ID), e.Account))
	if err != nil {
		return gate.Request{}, nil, err
	}
	account := t.m.CalendarAccount(name)
	if refusal := t.refusesChanges(tool, account.Person); refusal != nil {
		return request(name, refusal), nil, nil
	}
	if e.Guests != nil {
		guests, err := mail.ParseAddresses(*e.Guests)
		if e.Guests = new(guests.Bare()); err != nil {
			return gate.Request{}, nil, err
		}
	}
	change, err := account.Prepare(ctx, e.Edit, time.Now())
	if err != nil {
		return gate.Request{}, nil, hint.Inline(err)
	}
	target := e.describe(change.Event)
	editing := request(target, policy.UseAccount{Person: account.Person, Changes: true})
	var texts []string
	var shown string
	for _, event := range append([]calendar.Event{change.Event}, change.Others...) {
		texts = append(texts, e.texts(event)...)
		shown += asAdded(strings.TrimSpace(strings.Join([]string{event.Title, event.When(), event.Location, event.Notes}, "\n")))
	}
	if t.holdsSecret(shown) {
		editing.Effect = policy.Refuse("S6", "the event holds one of baihu's credentials")
	} else if len(change.Told) > 0 {
		editing.Effect = policy.WriteToPeople{Person: account.Person, Tool: tool, Recipients: change.Told, Texts: texts}
		editing.Target += ", telling " + strings.Join(change.Told, ", ")
		editing.Diff = shown
	}
	return editing, func(ctx context.Context, _ gate.Permit) (string, error) {
		id, err := account.Apply(ctx, change, journal[calendar.Reversal](t, "calendar."+name, editing.Target))
		if err != nil {
			return "", hint.Inline(err)
		} else if id != "" {
			target += "\nid: " + id
		}
		if len(change.Told) > 0 && !account.Invites(ctx, change) {
			target += "\nThis server writes to no guests, so they have not been told."
		}
		return "done: " + target, nil
	}, nil
}

func (e EditEvent) describe(event calendar.Event) string {
	verb, rule := "change", ""
	if e.Cancel {
		verb = "cancel"
	} else if e.ID == "" {
		verb = "add"
	}
	if event.Rule != "" {
		rule = " and repeating " + event.Rule
	}
	return fmt.Sprintf("%s %q, %s%s, in %s", verb, event.Title, event.When(), rule, event.Calendar)
}

// texts are what guests get to read that is new to them.
func (e EditEvent) texts(event calendar.Event) (texts []string) {
	for text, isNew := range map[*string]bool{&event.Title: e.Title != nil, &event.Location: e.Location != nil, &event.Notes: e.Notes != nil, &event.Rule: e.Repeat != nil} {
		if isNew || e.Guests != nil {
			texts = append(texts, *text)
		}
	}
	slices.Sort(texts)
	return texts
}
