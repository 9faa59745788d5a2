package policy

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// What a model may schedule. The owner's own schedules are not held to these.
const (
	MaxModelSchedules     = 50
	ShortestModelInterval = 5 * time.Minute
)

// Recall decides about reading the owner's memory. shared says that others read the answer.
func (Policy) Recall(shared bool) Decision {
	if shared {
		return deny("H3", "the owner's memory is private and others read this chat; it can be used in a direct chat")
	}
	return allow("H3", "only the owner reads the answer")
}

// Remember decides about saving, replacing or forgetting a note. None of them destroys anything, since
// the earlier version is kept.
func (p Policy) Remember(shared bool) Decision {
	return p.mayAct("be remembered or forgotten").and(p.Recall(shared))
}

// SeeSchedules decides about listing schedules.
func (p Policy) SeeSchedules() Decision { return p.mayAct("be scheduled") }

// Plan is a schedule that a model wants to make.
type Plan struct {
	// ShortestGap is the least time between two runs, or 0 if there is one run.
	ShortestGap time.Duration
	// Existing counts the schedules that models have made.
	Existing int
	// Acts is set for all but a reminder, and Scheduled if the turn that asks was itself scheduled.
	Acts, Scheduled bool
	// Command is the decision about the command, if the schedule runs one.
	Command *Decision
}

// Schedule decides about a model's new schedule.
func (p Policy) Schedule(plan Plan) Decision {
	switch decision := p.SeeSchedules(); {
	case decision.Verdict != Allow:
		return decision
	case plan.Scheduled && plan.Acts:
		return deny("A5", "a scheduled turn can set reminders, but no further tasks or commands")
	case plan.Existing >= MaxModelSchedules:
		return deny("A5", "%d schedules have been made in chats, which is the limit; remove one, or the owner can use: baihu cron add", plan.Existing)
	case plan.ShortestGap != 0 && plan.ShortestGap < ShortestModelInterval:
		return deny("A5", "it would run again after %s; leave at least %s between runs, or the owner can use: baihu cron add", plan.ShortestGap, ShortestModelInterval)
	case plan.Command != nil:
		return ScheduleCommand(*plan.Command)
	}
	return allow("A3", "each run passes the gate, with nobody to ask")
}

// ScheduleCommand turns the decision about running a command now into one about scheduling it. An
// approval is for that schedule alone.
func ScheduleCommand(command Decision) Decision {
	if command.Verdict == Ask {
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
		lines = append(lines, strconv.Quote(grant.String()))
	}
	if d.Verdict == Ask && (d.OnceOnly || len(lines) == 0) {
		lines = append(lines, strconv.Quote(d.Reason))
	}
	return lines
}

// Unschedule decides about a model's removing a schedule.
func (p Policy) Unschedule(ownerMadeIt bool) Decision {
	if ownerMadeIt {
		return p.SeeSchedules().and(p.needsApproval("A2", "the owner made this schedule, and can remove it with: baihu cron remove"))
	}
	return p.SeeSchedules()
}
