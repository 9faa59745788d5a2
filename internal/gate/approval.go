package gate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/timelimit"
)

// approvalLifetime is how long a question stays open.
const approvalLifetime = 15 * time.Minute

// Approver puts a question to the person whose turn it is.
type Approver interface {
	// Approve must show the whole question, take the answer only from that person or the owner, and return
	// when ctx ends. An answer counts for that one call and no other.
	Approve(ctx context.Context, q Question) (Answer, error)
}

// Answer is the reply. The zero value refuses.
type Answer int

// The answers.
const (
	No Answer = iota
	Once
	Always
	// Bash is a yes that also approves any command from now on (C9).
	Bash
)

// Item is an action that needs approval, and why.
type Item struct {
	Action
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// Lines are those of the target, for a front end that can set them off from its own.
	Lines []string `json:"-"`
}

// Question is written by baihu, never by the model (A4). Every character of it is visible. One answer
// covers all its items.
type Question struct {
	// Person is the name of the one whose turn asks.
	Person string `json:"person"`
	Items  []Item `json:"items"`
	// Always says what that answer would allow from now on. If it is "", the answer is not offered.
	Always string `json:"always,omitempty"`
	// Bash is likewise.
	Bash    string    `json:"bash,omitempty"`
	Expires time.Time `json:"expires"`
}

// CanAsk reports whether anybody is there to answer.
func (t *Turn) CanAsk() bool { return t.caller.Approver != nil }

// NeedsAnswer reports whether admitting would wait for somebody.
func (t *Turn) NeedsAnswer(j Judged) bool { return t.CanAsk() && j.decision.Verdict == policy.Ask }

// consent turns a decision into a yes or a refusal, by asking if need be.
func (t *Turn) consent(ctx context.Context, j Judged) error {
	switch {
	case j.decision.Verdict == policy.Allow:
		return nil
	case j.decision.Verdict != policy.Ask:
		return policy.Refusal{Decision: j.decision}
	case !t.CanAsk():
		return policy.Refuse(j.decision.Rule, "%s; that needs the owner's approval, and nobody is here to give it", j.decision.Reason)
	}
	defer timelimit.Pause(ctx)()
	t.asking.Lock()
	defer t.asking.Unlock()
	i := slices.IndexFunc(t.answers, func(a *answered) bool { return a.action == j.request.Action && a.reason == j.decision.Reason })
	if i < 0 {
		return t.ask(ctx, []Judged{j})[0].refusal
	}
	refusal := t.answers[i].refusal
	t.answers = slices.Delete(t.answers, i, i+1)
	return refusal
}

// answered is the answer about one action.
type answered struct {
	action Action
	reason string
	// refusal is nil for a yes.
	refusal error
}

// AskTogether puts the questions of several actions as one, before any of them comes up. An answer then
// counts once, and only for the very action and reason that were shown, until forget is called.
func (t *Turn) AskTogether(ctx context.Context, all []Judged) (forget func()) {
	if all = slices.DeleteFunc(slices.Clone(all), func(j Judged) bool { return !t.NeedsAnswer(j) }); len(all) == 0 {
		return func() {}
	}
	t.asking.Lock()
	defer t.asking.Unlock()
	given := t.ask(ctx, all)
	t.answers = append(t.answers, given...)
	return func() {
		t.asking.Lock()
		defer t.asking.Unlock()
		t.answers = slices.DeleteFunc(t.answers, func(a *answered) bool { return slices.Contains(given, a) })
	}
}

var errUnanswered = errors.New("the question expired")

func (t *Turn) ask(ctx context.Context, all []Judged) []*answered {
	open, cancel := context.WithTimeoutCause(ctx, approvalLifetime, errUnanswered)
	defer cancel()
	grants := grantsOnOffer(all)
	question := t.question(all, grants)
	answer, err := t.caller.Approver.Approve(open, question)
	var failure error
	why := "the owner said no, so do not try another way round"
	switch {
	case ctx.Err() != nil:
		failure = context.Cause(ctx)
	case open.Err() != nil:
		why = "the owner was asked and did not answer in time"
	case err != nil:
		why = "the owner could not be asked: " + err.Error()
	case answer == Always && len(grants) > 0:
		why, failure = "", t.Grant(grants)
	case answer == Bash && question.Bash != "":
		why, failure = "", t.Grant([]policy.Grant{policy.BashGrant})
	case answer == Once:
		why = ""
	}
	answers := make([]*answered, len(all))
	for i, j := range all {
		if answers[i] = (&answered{j.request.Action, j.decision.Reason, failure}); failure == nil && why != "" {
			answers[i].refusal = policy.Refuse(j.decision.Rule, "%s; %s", j.decision.Reason, why)
		}
	}
	return answers
}

// grantsOnOffer returns none if any part has to be asked about every time.
func grantsOnOffer(all []Judged) (grants []policy.Grant) {
	for _, j := range all {
		if j.decision.OnceOnly {
			return nil
		}
		for _, grant := range j.decision.Needs {
			if !slices.Contains(grants, grant) {
				grants = append(grants, grant)
			}
		}
	}
	return grants
}

// Grant records standing approvals, and then stores them. The caller has them from a person.
func (t *Turn) Grant(grants []policy.Grant) error {
	if err := t.Note(Action{Tool: "grant", Target: describe(grants)}, "A4", "it is approved from now on in "+t.gate.paths.Workspace); err != nil {
		return err
	}
	return AsFault(t.gate.store.AddGrants(t.gate.paths.Workspace, grants))
}

func describe(grants []policy.Grant) string {
	texts := make([]string, len(grants))
	for i, grant := range grants {
		texts[i] = grant.String()
	}
	return strings.Join(texts, ", ")
}

func (t *Turn) question(all []Judged, grants []policy.Grant) Question {
	visible := func(text string) string { return safetext.Escape(t.gate.redactor.Redact(text)) }
	question := Question{Person: t.caller.Authority.Name(), Always: visible(describe(grants)), Expires: time.Now().Add(approvalLifetime)}
	for _, j := range all {
		if j.decision.OffersBash {
			question.Bash = policy.BashGrant.String()
		}
		var lines []string
		for line := range strings.SplitSeq(t.gate.redactor.Redact(j.request.Target), "\n") {
			lines = append(lines, visible(line))
		}
		var diff strings.Builder
		for line := range strings.Lines(j.request.Diff) {
			diff.WriteString(visible(strings.TrimSuffix(line, "\n")) + "\n")
		}
		question.Items = append(question.Items, Item{
			Action: Action{Tool: visible(j.request.Tool), Target: visible(j.request.Target), Diff: diff.String()},
			Rule:   j.decision.Rule, Reason: visible(j.decision.ForQuestion(t.caller.Authority)), Lines: lines,
		})
	}
	return question
}
