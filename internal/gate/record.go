package gate

import (
	"errors"
	"slices"
	"strings"
	"time"

	"baihu/internal/authority"
	"baihu/internal/llm"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// Spent counts a model call toward the turn's next record.
func (t *Turn) Spent(usage llm.Usage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spent.Add(usage)
}

func (t *Turn) newRecord(action Action, outcome store.Outcome, decision policy.Decision) store.Record {
	t.mu.Lock()
	spent := t.spent
	t.spent, t.recorded = store.Spending{}, true
	t.mu.Unlock()
	text := func(s string) string { return strings.ToValidUTF8(t.gate.redactor.Redact(s), "\uFFFD") }
	return store.Record{
		Turn: t.id, Conversation: text(t.caller.Conversation), From: text(t.caller.Authority.Origin().From.String()),
		Name: text(t.name()), AllowedBy: text(strings.Join(decision.Basis, "; ")),
		Tool: text(action.Tool), Target: text(action.Target), Outcome: outcome, Rule: decision.Rule, Reason: text(decision.Reason),
		Tokens: spent.InputTokens + spent.OutputTokens, MicroUSD: spent.MicroUSD,
	}
}

// record writes down what is about to happen, and returns nil only if it may. An action
// that counts takes its place in the hourly budget in the same transaction.
func (t *Turn) record(j Judged, given answered, counts bool) error {
	outcome, decision, refused := store.Allowed, j.decision, given.refusal
	if r, isRefusal := errors.AsType[policy.Refusal](refused); isRefusal {
		outcome, decision = store.Refused, r.Decision
	} else if refused != nil {
		outcome, decision.Reason = store.Refused, refused.Error()
	} else if given.asked {
		outcome = store.Approved
	}
	limit := t.caller.Authority.ActionsPerHour()
	record := t.newRecord(j.request.Action, outcome, decision)
	record.Approver = t.approver(given.by)
	var receipt string
	if !given.asked && decision.Outside {
		receipt = t.receipt(j.request.Action)
	}
	err := t.gate.audit.Append(record, func(ledger store.Ledger, r *store.Record) (err error) {
		var wait time.Duration
		if refused == nil && counts {
			wait, err = ledger.TakeAction(r.Time, limit)
		}
		if wait > 0 {
			over := policy.Refuse("A5", "the limit of %d actions an hour (autonomy.max_actions_per_hour) is used up; the next is possible in %s, or the owner can raise it with baihu config set",
				limit, (wait + time.Second).Truncate(time.Second))
			refused, r.Outcome, r.Rule, r.Reason = over, store.Refused, over.Rule, over.Reason
		}
		if err == nil && refused == nil && receipt != "" && t.caller.Inbox != 0 {
			err = ledger.AddReceipt(t.caller.Inbox, receipt)
		}
		return err
	})
	if err != nil {
		return Fault{err}
	}
	if _, isRefusal := errors.AsType[policy.Refusal](refused); isRefusal {
		t.family.noteRefusal(t.visible(refused.Error()))
	}
	if refused == nil && receipt != "" {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.receipts = append(t.receipts, receipt)
	}
	return refused
}

// name outlives the person's place in the configuration, and their client.
func (t *Turn) name() string {
	if client := t.clientName(t.caller.Authority.Origin().From); client != "" {
		return t.caller.Authority.Name() + " (" + client + ")"
	}
	return t.caller.Authority.Name()
}

func (t *Turn) approver(by authority.Sender) string {
	if client := t.clientName(by); client != "" {
		return by.String() + " (" + client + ")"
	}
	return by.String()
}

func (t *Turn) clientName(sender authority.Sender) string {
	if sender.Route != authority.API && sender.Route != authority.Webhook && sender.Route != authority.OpenAI {
		return ""
	}
	client, _ := t.gate.store.Client(sender.ID) // The record has the ID in any case.
	return client.Name
}

func (t *Turn) receipt(action Action) string {
	const shownRunes = 300
	target := t.gate.redactor.Redact(action.Target)
	if runes := []rune(target); len(runes) > shownRunes {
		// Arguments are in the order of their names, so a recipient may well come last.
		target = string(runes[:shownRunes/2]) + " … " + string(runes[len(runes)-shownRunes/2:])
	}
	return "ran without asking: " + t.visible(action.Tool+" "+target)
}

// Receipts has a line for each outside change that ran unasked (N5).
func (t *Turn) Receipts() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.receipts)
}

// Note records something that is no decision.
func (t *Turn) Note(action Action, rule, reason string) error {
	return AsFault(t.gate.audit.Append(t.newRecord(action, store.Noted, policy.Decision{Rule: rule, Reason: reason}), nil))
}

// Recorded reports whether anything has come to the gate. If not, [Turn.End] has nothing to do.
func (t *Turn) Recorded() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.recorded
}

// End accounts for the last model call of a turn that has acted.
func (t *Turn) End() error {
	t.mu.Lock()
	owed := t.recorded && t.spent != store.Spending{}
	t.mu.Unlock()
	if !owed {
		return nil
	}
	return t.Note(Action{Tool: "answer"}, "", "the turn ended")
}
