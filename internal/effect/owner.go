package effect

import (
	"context"
	"errors"

	"baihu/internal/checkpoint"
	"baihu/internal/gate"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// Undo takes a turn's changes back for the owner, and has the model told.
func (t *Turn) Undo(ctx context.Context, asked checkpoint.Request) (checkpoint.Report, error) {
	if decision := t.gate.Judge(gate.Request{Effect: policy.Administer{}}).Decision(); decision.Verdict != policy.Allow {
		return checkpoint.Report{}, policy.Refusal{Decision: decision}
	}
	if err := t.changes.Recover(ctx); err != nil {
		return checkpoint.Report{}, err
	}
	asked.As = store.Change{Turn: t.gate.ID(), From: t.origin().From.String()}
	asked.Record = func(undone store.Change) error {
		return t.gate.Note(gate.Action{Tool: "undo", Target: undone.Turn}, "R2", "the owner took the turn back")
	}
	report, err := t.m.Changes.Checkpoints.Undo(ctx, asked)
	if report.Restored > 0 {
		err = errors.Join(err, t.m.Store.AddAside(report.Undone.Conversation, t.m.Redactor.Redact(report.Aside())))
	}
	return report, err
}
