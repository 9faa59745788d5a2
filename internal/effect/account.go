package effect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"baihu/internal/calendar"
	"baihu/internal/gate"
	"baihu/internal/mail"
	"baihu/internal/policy"
)

// MailAccount returns one that the configuration has.
func (m *Machine) MailAccount(name string) mail.Account {
	return mail.Account{Name: name, Mail: m.Config.Mail[name], Dialer: m.Dialer, Store: m.Store, Leases: m.Leases, Surroundings: m.JobTerms()}
}

// CalendarAccount returns one that the configuration has.
func (m *Machine) CalendarAccount(name string) calendar.Account {
	settings := m.Config.Calendars[name]
	return calendar.Account{Name: name, Calendar: settings, Dialer: m.Dialer, Store: m.Store, Zone: m.Zone, Addresses: m.Config.AddressesOf(settings.Person)}
}

// Accounts names those that a turn may use.
type Accounts struct {
	Mail, Calendars []string
	// EditableCalendars leaves out those that are only published.
	EditableCalendars []string
}

// Accounts does no I/O.
func (t *Turn) Accounts() (a Accounts) {
	for _, name := range slices.Sorted(maps.Keys(t.m.Config.Mail)) {
		if t.gate.Allows(policy.UseAccount{Person: t.m.Config.Mail[name].Person}) {
			a.Mail = append(a.Mail, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.m.Config.Calendars)) {
		if c := t.m.Config.Calendars[name]; t.gate.Allows(policy.UseAccount{Person: c.Person}) {
			if a.Calendars = append(a.Calendars, name); !c.ICS.IsSet() {
				a.EditableCalendars = append(a.EditableCalendars, name)
			}
		}
	}
	return a
}

// pick returns the account that a call means. Another person's is not told from one that does not exist.
func pick(own []string, name string) (string, error) {
	switch {
	case slices.Contains(own, name):
		return name, nil
	case name == "" && len(own) == 1:
		return own[0], nil
	case name == "":
		return "", fmt.Errorf("say which account: %s", strings.Join(own, ", "))
	}
	return "", fmt.Errorf("there is no account %.60q to use here, only: %s", name, strings.Join(own, ", "))
}

// refusesChanges is asked before an account is looked at for a question. It returns nil if nothing stands in the way.
func (t *Turn) refusesChanges(tool, person string) policy.Effect {
	if decision := t.gate.Judge(gate.Request{Effect: policy.Call{Tool: tool, Effect: policy.UseAccount{Person: person, Changes: true}}}).Decision(); decision.Verdict != policy.Allow {
		return policy.Refusal{Decision: decision}
	}
	return nil
}

// asAdded shows a text in a question, where no line of it can pass for one of baihu's.
func asAdded(text string) string {
	return "+" + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n+") + "\n"
}
