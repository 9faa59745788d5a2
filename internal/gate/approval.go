package gate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"baihu/internal/policy"
	"baihu/internal/safetext"
)

// approvalLifetime is how long a question stays open.
const approvalLifetime = 15 * time.Minute

// Approver puts a question to the owner.
type Approver interface {
	// Approve must show the whole question, take the answer only from the owner, and return when ctx
	// ends. An answer counts for that one call and no other.
	Approve(ctx context.Context, q Question) (Answer, error)
}

// Answer is the owner's reply. The zero value refuses.
type Answer int

// The answers.
const (
	No Answer = iota
	Once
	Always
)

// Action says exactly what is about to be done.
type Action struct {
	Tool string `json:"tool"`
	// Target is the command, path or host.
	Target string `json:"target"`
	// Diff is the change to a file, if there is one.
	Diff string `json:"diff,omitempty"`
}

// Item is an action that needs approval, and why.
type Item struct {
	Action
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Question is written by baihu, never by the model (A4). Every character of it is visible. One answer
// covers all its items.
type Question struct {
	Items []Item `json:"items"`
	// Always says what that answer would allow from now on. If it is "", the answer is not offered.
	Always  string    `json:"always,omitempty"`
	Expires time.Time `json:"expires"`
}

var errUnanswered = errors.New("the question expired")

// consent turns a decision into a yes or a refusal, by asking the owner if need be.
func (t *Turn) consent(ctx context.Context, action Action, decision policy.Decision) error {
	switch {
	case t.caller.Guest:
		return refusal("H3", "a guest can only chat")
	case decision.Verdict == policy.Allow:
		return nil
	case decision.Verdict != policy.Ask:
		return policy.Refusal{Decision: decision}
	case t.caller.Approver == nil:
		return refusal(decision.Rule, "%s; that needs the owner's approval, and nobody is here to give it", decision.Reason)
	}
	t.asking.Lock()
	defer t.asking.Unlock()
	q := asked{action, decision}
	if found, refusal := t.takeAnswer(q); found {
		return refusal
	}
	return t.ask(ctx, []asked{q})(0)
}

// ask returns, for each of the questions, nil or its refusal.
func (t *Turn) ask(ctx context.Context, questions []asked) func(i int) error {
	if err := t.caller.Ready(); err != nil {
		return func(int) error { return Fault{err} }
	}
	open, cancel := context.WithTimeoutCause(ctx, approvalLifetime, errUnanswered)
	defer cancel()
	var grants []policy.Grant
	for _, q := range questions {
		if q.decision.OnceOnly {
			grants = nil
			break
		}
		for _, grant := range q.decision.Needs {
			if !slices.Contains(grants, grant) {
				grants = append(grants, grant)
			}
		}
	}
	answer, err := t.caller.Approver.Approve(open, t.question(questions, grants))
	why := "the owner said no, so do not try another way round"
	switch {
	case ctx.Err() != nil:
		return func(int) error { return context.Cause(ctx) }
	case open.Err() != nil:
		why = "the owner was asked and did not answer in time"
	case err != nil:
		why = "the owner could not be asked: " + err.Error()
	case answer == Always && len(grants) > 0:
		if err := t.Store.AddGrants(t.Workspace.Paths.Workspace, grants); err != nil {
			return func(int) error { return Fault{err} }
		}
		fallthrough
	case answer == Once:
		return func(int) error { return nil }
	}
	return func(i int) error {
		return refusal(questions[i].decision.Rule, "%s; %s", questions[i].decision.Reason, why)
	}
}

func (t *Turn) question(questions []asked, grants []policy.Grant) Question {
	visible := func(text string) string { return safetext.Escape(t.Redactor.Redact(text)) }
	always := make([]string, len(grants))
	for i, grant := range grants {
		always[i] = grant.String()
	}
	question := Question{Always: visible(strings.Join(always, ", ")), Expires: time.Now().Add(approvalLifetime)}
	for _, q := range questions {
		var diff strings.Builder
		for line := range strings.Lines(q.action.Diff) {
			diff.WriteString(visible(strings.TrimSuffix(line, "\n")) + "\n")
		}
		question.Items = append(question.Items, Item{
			Action: Action{Tool: visible(q.action.Tool), Target: visible(q.action.Target), Diff: diff.String()},
			Rule:   q.decision.Rule, Reason: visible(q.decision.Reason),
		})
	}
	return question
}
