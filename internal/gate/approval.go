package gate

import (
	"context"
	"errors"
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

// Question is written by baihu, never by the model (A4). Every character of it is visible.
type Question struct {
	Action
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// Always says what that answer would allow from now on. If it is "", the answer is not offered.
	Always  string    `json:"always,omitempty"`
	Expires time.Time `json:"expires"`
}

var errUnanswered = errors.New("the question expired")

// settle turns a decision into a yes or a refusal, by asking the owner if need be.
func (t *Turn) settle(ctx context.Context, action Action, decision policy.Decision) error {
	switch {
	case decision.Verdict == policy.Allow:
		return nil
	case decision.Verdict != policy.Ask:
		return policy.Refusal{Decision: decision}
	case t.caller.Approver == nil:
		return refusal(decision.Rule, "%s; that needs the owner's approval, and nobody is here to give it", decision.Reason)
	}
	t.asking.Lock()
	defer t.asking.Unlock()
	open, cancel := context.WithTimeoutCause(ctx, approvalLifetime, errUnanswered)
	defer cancel()
	answer, err := t.caller.Approver.Approve(open, t.question(action, decision))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case open.Err() != nil:
		return refusal(decision.Rule, "%s; the owner was asked and did not answer in time", decision.Reason)
	case err != nil:
		return refusal(decision.Rule, "%s; the owner could not be asked: %v", decision.Reason, err)
	case answer == Always && len(decision.Grants()) > 0:
		if err := t.Store.AddGrants(t.Workspace.Paths.Workspace, decision.Grants()); err != nil {
			return Fault{err}
		}
	case answer != Once:
		return refusal(decision.Rule, "%s; the owner said no, so do not try another way round", decision.Reason)
	}
	return nil
}

func (t *Turn) question(action Action, decision policy.Decision) Question {
	visible := func(text string) string { return safetext.Escape(t.Redactor.Redact(text)) }
	var diff strings.Builder
	for line := range strings.Lines(action.Diff) {
		diff.WriteString(visible(strings.TrimSuffix(line, "\n")) + "\n")
	}
	grants := make([]string, len(decision.Grants()))
	for i, grant := range decision.Grants() {
		grants[i] = grant.String()
	}
	return Question{
		Action: Action{Tool: action.Tool, Target: visible(action.Target), Diff: diff.String()},
		Rule:   decision.Rule, Reason: visible(decision.Reason), Always: visible(strings.Join(grants, ", ")),
		Expires: time.Now().Add(approvalLifetime),
	}
}
