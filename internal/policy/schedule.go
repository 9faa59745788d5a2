package policy

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/authority"
)

// What a model may schedule. The owner's own schedules are not held to these.
const (
	MaxModelSchedules     = 50
	ShortestModelInterval = 5 * time.Minute
)

// SeeSchedules lists the schedules for which [Sees] is true.
type SeeSchedules struct{}

func (SeeSchedules) decide(p rules) Decision { return p.mayAct("be scheduled") }

// Standing is a schedule that exists.
type Standing struct {
	// Maker is the name of the person who made it, and ByOwner is set if the owner worded it in person.
	Maker   string
	ByOwner bool
	To      authority.Address
}

// Sees reports whether a schedule is the acting person's own, or was made in the chat that they are in.
func Sees(a authority.Authority, s Standing) bool {
	origin, own := a.Origin(), s.Maker == a.Name()
	// A task may report to somebody's direct chat, which does not put its maker in that chat.
	madeHere := !s.ByOwner && origin.ReplyTo.Channel != "" && s.To == origin.ReplyTo && (own || origin.From.Route != authority.Schedule)
	return a.IsPrivate() && own || !a.IsGuest() && madeHere
}

// AddSchedule makes a schedule.
type AddSchedule struct {
	// ByOwner is set if the owner has worded it in person. Only its command is then the policy's business.
	ByOwner bool
	// ShortestGap is the least time between two runs, or 0 if there is one run.
	ShortestGap time.Duration
	// Existing counts the schedules that models have made.
	Existing int
	// Acts is set for all but a reminder.
	Acts bool
	// Command is set if the schedule runs one.
	Command Effect
}

func (e AddSchedule) decide(p rules) Decision {
	switch decision := p.mayAct("be scheduled"); {
	case e.ByOwner:
		if decision = (Administer{}).decide(p); decision.Verdict != Allow || e.Command == nil {
			return decision
		}
	case decision.Verdict != Allow:
		return decision
	case e.Acts && !p.authority.MakesTasks():
		return deny("A5", "a scheduled turn can set reminders, but no further tasks or commands")
	case e.Existing >= MaxModelSchedules:
		return deny("A5", "%d schedules have been made in chats, which is the limit; remove one, or the owner can use: baihu cron add", e.Existing)
	case e.ShortestGap != 0 && e.ShortestGap < ShortestModelInterval:
		return deny("A5", "it would run again after %s; leave at least %s between runs, or the owner can use: baihu cron add", e.ShortestGap, ShortestModelInterval)
	case e.Command == nil:
		return allow("A3", "each run passes the gate, with nobody to ask")
	}
	// An approval is for this schedule alone.
	command := e.Command.decide(p)
	if command.Outside = false; command.Verdict == Ask {
		command.Needs, command.OnceOnly = nil, true
		command.Reason += "; approving lets this schedule run this command every time"
	}
	return command
}

// Approval is what the owner consents to by saying yes to a decision, as text to be stored.
func Approval(d Decision) string { return strings.Join(consents(d), "\n") }

// Covers reports whether an [Approval] holds all that a later decision about the same command asks.
func Covers(approval string, d Decision) bool {
	given := strings.Split(approval, "\n")
	return d.Verdict == Ask && !slices.ContainsFunc(consents(d), func(consent string) bool { return !slices.Contains(given, consent) })
}

func consents(d Decision) (lines []string) {
	for _, grant := range d.Needs {
		lines = append(lines, strconv.Quote(grant.stored()))
	}
	if d.Verdict == Ask && (d.OnceOnly || len(lines) == 0) {
		lines = append(lines, strconv.Quote(d.Reason))
	}
	return lines
}

// RemoveSchedule is a model's removing one.
type RemoveSchedule struct{ Standing }

func (e RemoveSchedule) decide(p rules) Decision {
	switch {
	case !Sees(p.authority, e.Standing):
		return deny("H5", "the schedule is somebody else's")
	case e.ByOwner:
		return p.mayAct("be scheduled").and(p.needsApproval("A2", "the owner made this schedule, and can remove it with: baihu cron remove"))
	}
	return p.mayAct("be scheduled")
}
