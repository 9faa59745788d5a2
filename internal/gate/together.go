package gate

import (
	"context"
	"errors"
	"slices"

	"baihu/internal/policy"
)

// errRehearsal stops an action at the gate, which is before any of its effect.
var errRehearsal = errors.New("only a rehearsal")

// asked is an action that needs approval, with the reason why.
type asked struct {
	action   Action
	decision policy.Decision
}

// answered is the owner's answer to one action, given before the action came up.
type answered struct {
	asked
	// refusal is nil for a yes.
	refusal error
}

// AskTogether puts the questions of one step's calls to the owner as one. rehearse makes the calls,
// one after another, and each stops at the gate. When they are then made in earnest, an answer counts
// once, and only for the very action and reason that were shown.
func (t *Turn) AskTogether(ctx context.Context, rehearse func()) {
	t.answers = nil
	if t.caller.Approver == nil || t.Level() != policy.Supervised {
		return
	}
	var questions []asked
	t.rehearsal = &questions
	rehearse()
	t.rehearsal = nil
	if len(questions) < 2 {
		return
	}
	questions = questions[:min(len(questions), maxTogether)]
	refusals := t.ask(ctx, questions)
	for i, q := range questions {
		t.answers = append(t.answers, answered{q, refusals(i)})
	}
}

// maxTogether keeps a question short enough to be read.
const maxTogether = 10

// takeAnswer needs t.asking.
func (t *Turn) takeAnswer(q asked) (found bool, refusal error) {
	i := slices.IndexFunc(t.answers, func(a answered) bool { return a.action == q.action && a.decision.Reason == q.decision.Reason })
	if i < 0 {
		return false, nil
	}
	refusal = t.answers[i].refusal
	t.answers = slices.Delete(t.answers, i, i+1)
	return true, refusal
}
