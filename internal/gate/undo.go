package gate

import (
	"context"
	"errors"

	"baihu/internal/checkpoint"
	"baihu/internal/store"
)

// Undo takes a turn's changes back for the owner, and has the model told. No model can ask for it.
func (g *Gate) Undo(ctx context.Context, caller Caller, request checkpoint.Request) (checkpoint.Report, error) {
	if caller.Guest {
		return checkpoint.Report{}, refusal("H3", "a guest can only chat")
	}
	t := g.Begin(caller)
	if err := t.changes.Recover(ctx); err != nil {
		return checkpoint.Report{}, err
	}
	request.As = store.Change{Turn: t.id, From: t.sender()}
	request.Record = func(undone store.Change) error {
		return t.note(Action{Tool: "undo", Target: undone.Turn}, "R2", "the owner took the turn back")
	}
	report, err := g.Changes.Checkpoints.Undo(ctx, request)
	if report.Restored > 0 {
		err = errors.Join(err, g.Store.AddAside(report.Undone.Conversation, g.Redactor.Redact(report.Aside())))
	}
	return report, err
}

// Diff returns what a turn changed.
func (g *Gate) Diff(ctx context.Context, which checkpoint.Which) (store.Change, []checkpoint.FileDiff, error) {
	return g.Changes.Checkpoints.Diff(ctx, which, g.Redactor.Redact)
}
