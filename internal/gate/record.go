package gate

import (
	"cmp"
	"errors"
	"strings"
	"sync"
	"time"

	"baihu/internal/llm"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// turnLedger is what a turn has spent since its last record.
type turnLedger struct {
	mu       sync.Mutex
	spent    store.Spending
	recorded bool
}

// Spent counts a model call toward the turn's next record.
func (t *Turn) Spent(usage llm.Usage) {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.ledger.spent.Add(usage)
}

func (t *Turn) sender() string { return cmp.Or(t.caller.From, "terminal") }

func (t *Turn) newRecord(action Action, outcome store.Outcome, decision policy.Decision) store.Record {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	spent := t.ledger.spent
	t.ledger.spent, t.ledger.recorded = store.Spending{}, true
	text := func(s string) string { return strings.ToValidUTF8(t.Redactor.Redact(s), "\uFFFD") }
	return store.Record{
		Turn: t.id, Conversation: text(t.caller.Conversation), From: text(t.sender()),
		Tool: text(action.Tool), Target: text(action.Target), Outcome: outcome, Rule: decision.Rule, Reason: text(decision.Reason),
		Tokens: spent.InputTokens + spent.OutputTokens, MicroUSD: spent.MicroUSD,
	}
}

// record writes down what is about to happen (R1), and returns nil only if it may. refused is why it
// may not, if that is known. An action that counts takes its place in the hourly budget (A5) in the
// same transaction.
func (t *Turn) record(action Action, decision policy.Decision, refused error, counts bool) error {
	outcome := store.Allowed
	if r, isRefusal := errors.AsType[policy.Refusal](refused); isRefusal {
		outcome, decision = store.Refused, r.Decision
	} else if refused != nil {
		outcome, decision.Reason = store.Refused, refused.Error()
	} else if decision.Verdict == policy.Ask {
		outcome = store.Approved
	}
	limit := t.Config.Autonomy.MaxActionsPerHour
	err := t.Audit.Append(t.newRecord(action, outcome, decision), func(ledger store.Ledger, r *store.Record) error {
		if refused != nil || !counts {
			return nil
		}
		wait, err := ledger.TakeAction(r.Time, limit)
		if wait > 0 {
			over := refusal("A5", "the limit of %d actions an hour (autonomy.max_actions_per_hour) is used up; the next is possible in %s",
				limit, (wait + time.Second).Truncate(time.Second))
			refused, r.Outcome, r.Rule, r.Reason = over, store.Refused, over.Rule, over.Reason
		}
		return err
	})
	if err = cmp.Or(err, t.caller.Ready()); err != nil {
		return Fault{err}
	}
	return refused
}

// note records something that is no decision.
func (t *Turn) note(action Action, rule, reason string) error {
	return t.Audit.Append(t.newRecord(action, store.Noted, policy.Decision{Rule: rule, Reason: reason}), nil)
}

// recordEnd accounts for the last model call of a turn that has acted.
func (t *Turn) recordEnd() error {
	if !t.ledger.recorded || t.ledger.spent == (store.Spending{}) {
		return nil
	}
	return t.note(Action{Tool: "answer"}, "", "the turn ended")
}
