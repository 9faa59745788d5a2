package policy

import (
	"iter"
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

func (SeeSchedules) decide(p rules) Decision { return p.maySchedule() }

// maySchedule leaves helpers out, since a run would have more than they were given.
func (p rules) maySchedule() Decision {
	if p.authority.Depth() > 0 {
		return deny("A7", "a helper cannot use schedules; say in your answer what should be scheduled")
	}
	return p.mayAct("be scheduled")
}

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
	// Command is set if the schedule runs one, and Researches if it starts a reader.
	Command    *RunCommand
	Researches bool
	// Task is the text of a model's task, and Addresses are those that its maker has typed for it.
	Task      string
	Addresses []string
	// Reachable says whether the dialer would connect at all, and if only by network.allow_private.
	Reachable func(hostport string) (reachable, private bool)
}

func (e AddSchedule) decide(p rules) Decision {
	decision := e.mayAdd(p)
	if decision.Verdict != Allow {
		return decision
	}
	needs := slices.DeleteFunc(pagesIn(e.Task), func(n need) bool {
		return Words(func(string) iter.Seq[string] { return slices.Values(e.Addresses) }).HasLink(n.url.String())
	})
	if e.Command != nil {
		if decision = e.Command.decide(p); decision.Verdict != Deny {
			needs = e.Command.hostsOf(p, decision.Bash)
		}
	} else if e.Researches && !e.ByOwner {
		decision = p.needsApproval("N4", whyResearchAsks)
	}
	var keeps []Grant
	for _, n := range needs {
		reachable, private := e.Reachable(hostPort(n.url))
		if !reachable {
			continue
		}
		// An address that the owner has typed into the command needs no second yes.
		part, grants := n.decide(p, private)
		if keeps = union(keeps, grants); !e.ByOwner || grants == nil {
			decision = decision.and(part)
		}
	}
	// An approval is for this schedule alone.
	if decision.Outside, decision.Keeps = false, keeps; decision.Verdict == Ask {
		decision.Needs, decision.ForNow, decision.OnceOnly = nil, nil, true
		decision.Reason += "; approving lets this schedule do that every time"
	}
	return decision
}

func (e AddSchedule) mayAdd(p rules) Decision {
	switch decision := p.maySchedule(); {
	case e.ByOwner:
		return Administer{}.decide(p)
	case decision.Verdict != Allow:
		return decision
	case e.Acts && !p.authority.MakesTasks():
		return deny("A5", "a scheduled turn can set reminders, but no further tasks or commands")
	case e.Existing >= MaxModelSchedules:
		return deny("A5", "%d schedules have been made in chats, which is the limit; remove one, or the owner can use: baihu cron add", e.Existing)
	case e.ShortestGap != 0 && e.ShortestGap < ShortestModelInterval:
		return deny("A5", "it would run again after %s; leave at least %s between runs, or the owner can use: baihu cron add", e.ShortestGap, ShortestModelInterval)
	}
	return allow("A3", "each run passes the gate")
}

// ChangeSchedule edits, pauses, resumes, snoozes or starts one.
type ChangeSchedule struct {
	Standing
	// InPerson is set if the owner does it, with no model.
	InPerson, Pauses, Acts bool
	// Approved is set if something has been approved for its runs, and Hastens if they may come sooner or more often.
	Approved, Hastens bool
	// ShortestGap is as for [AddSchedule], if it has changed.
	ShortestGap time.Duration
	// Anew is set if it gets another text, which leaves it nothing that was approved.
	Anew *AddSchedule
}

func (e ChangeSchedule) decide(p rules) Decision {
	decision := AddSchedule{ByOwner: e.InPerson, Acts: e.Acts && !e.Pauses, ShortestGap: e.ShortestGap}.mayAdd(p)
	switch {
	case e.InPerson:
	case !Sees(p.authority, e.Standing), !e.Pauses && e.Maker != p.authority.Name():
		return deny("H5", "the schedule is somebody else's, and runs with what is theirs")
	case e.ByOwner:
		decision = decision.and(p.needsApproval("A2", "the owner made this schedule, and can change it with: baihu cron"))
	case e.Approved && e.Hastens && e.Anew == nil:
		decision = decision.and(p.needsApproval("A4", "what this schedule does was approved for other times"))
	}
	if e.Anew != nil {
		anew := e.Anew.decide(p)
		decision = decision.and(anew)
		decision.Keeps = anew.Keeps
	}
	return decision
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
		return p.maySchedule().and(p.needsApproval("A2", "the owner made this schedule, and can remove it with: baihu cron remove"))
	}
	return p.maySchedule()
}
