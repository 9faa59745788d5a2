package policy

import (
	"fmt"
	"slices"
)

// Verdict is the outcome of a decision, strictest first. The zero value denies.
type Verdict int

// The verdicts.
const (
	Deny Verdict = iota
	Ask
	Allow
)

func (v Verdict) String() string { return [...]string{"deny", "ask", "allow"}[v] }

// Decision is the policy's answer about one action.
type Decision struct {
	Verdict Verdict
	// Rule is the number of the guarantee that decided, such as F1.
	Rule string
	// Reason says what is wrong and what would be allowed, for a model and a person alike.
	Reason string
	// Needs are what an approval grants, for this action or, with the answer "always", from now on.
	Needs []Grant
	// ForNow are what the answer "conversation" grants. It is nil if that would not cover every part of the question.
	ForNow []Grant
	// Deferred is the publishing that is asked about only where it leaves the sandbox, by [Connect] or [Exchange].
	Deferred []Grant
	// Keeps are what a schedule that is made with this decision is granted for its runs.
	Keeps []Grant
	// Basis names the list entries and grants that the action rests on, for the record.
	Basis []string
	// Outside is set if the action changes something beyond this machine.
	Outside bool
	// OffersBash is set if approving any command would spare the owner this question and its like.
	OffersBash bool
	// Bash is set if the command line goes to bash as it is (C9). Otherwise Script is its tree, the only one that may run.
	Bash   bool
	Script Script
	// OnceOnly is set if a part of the question has to be asked every time.
	OnceOnly bool
	// Path is the real path that was judged, and the only one that may be opened.
	Path string
	// Links is how many links on pages the action follows, which count toward [MaxLinksPerTurn].
	Links int
}

// Grant is a standing approval in one workspace.
type Grant struct {
	Kind    GrantKind `json:"kind"`
	Subject string    `json:"subject"`
}

// GrantKind says what a grant's subject is.
type GrantKind string

// The kinds of grant. They are stored in the database.
const (
	RunProgram  GrantKind = "program"
	SetVariable GrantKind = "variable"
	Publish     GrantKind = "publish"
	ReachHost   GrantKind = "host"
	OpenPorts   GrantKind = "ports"
	MakeChange  GrantKind = "change"
	UseSite     GrantKind = "browse"
	// ReachSite is for every tool, and lasts only for a conversation.
	ReachSite GrantKind = "site"
)

func (g Grant) String() string {
	if g == BashGrant {
		return "run any command in this workspace's sandbox"
	}
	return g.stored()
}

// stored is how a schedule keeps it, and so cannot be reworded.
func (g Grant) stored() string {
	switch g.Kind {
	case RunProgram:
		return "run " + g.Subject
	case SetVariable:
		return "set " + g.Subject
	case OpenPorts:
		return "open the ports of background jobs to this machine"
	case ReachSite:
		return "let any tool send anything to the site " + g.Subject
	case FetchPage:
		return "fetch " + g.Subject
	case Research:
		return "let a reader fetch any public page for the brief: " + g.Subject
	case UseSite:
		return "let the browser type and act on " + g.Subject
	case Publish:
		return "run exactly " + g.Subject
	default:
		return "let " + g.Subject
	}
}

func allow(rule, reason string) Decision { return Decision{Verdict: Allow, Rule: rule, Reason: reason} }

// by notes what an allow rests on.
func (d Decision) by(basis string) Decision {
	d.Basis = union(d.Basis, []string{basis})
	return d
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

func deny(rule, format string, args ...any) Decision {
	return Decision{Verdict: Deny, Rule: rule, Reason: fmt.Sprintf(format, args...)}
}

// Refuse returns a refusal under a rule.
func Refuse(rule, format string, args ...any) Refusal { return Refusal{deny(rule, format, args...)} }

// maxNeeds keeps a question short enough to be read.
const maxNeeds = 20

// and combines the decisions about two parts of one action. The stricter wins, and two questions
// become one.
func (d Decision) and(other Decision) Decision {
	d.Links, d.Basis, d.Outside = d.Links+other.Links, union(d.Basis, other.Basis), d.Outside || other.Outside
	d.Deferred = union(d.Deferred, other.Deferred)
	other.Links, other.Basis, other.Outside, other.Deferred = d.Links, d.Basis, d.Outside, d.Deferred
	switch {
	case other.Verdict < d.Verdict:
		return other
	case d.Verdict != Ask || other.Verdict != Ask:
		return d
	}
	known := len(d.Needs)
	if d.Needs = union(d.Needs, other.Needs); d.ForNow == nil || other.ForNow == nil {
		d.ForNow = nil
	} else {
		d.ForNow = union(d.ForNow, other.ForNow)
	}
	if len(d.Needs) > maxNeeds {
		return deny(d.Rule, "the command needs more than %d approvals; split it up", maxNeeds)
	}
	if len(d.Needs) > known || other.OnceOnly {
		d.Reason += "; " + other.Reason
	}
	d.OnceOnly = d.OnceOnly || other.OnceOnly
	return d
}
