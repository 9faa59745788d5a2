package gate

import (
	"context"
	"fmt"

	"baihu/internal/checkpoint"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Checkpoints returns the workspace's history.
func (g *Gate) Checkpoints() *checkpoint.Checkpoints {
	g.checkpointsOnce.Do(func() {
		undo := g.Config.Undo
		g.checkpoints = checkpoint.New(g.Workspace, g.Store, checkpoint.Limits{FileBytes: int64(undo.MaxFileMB) << 20, TotalBytes: int64(undo.MaxTotalMB) << 20})
	})
	return g.checkpoints
}

// beforeChange must come between the admission of an action that may change a scope and its
// effect. A turn that changes nothing never gets here, and so pays nothing.
func (t *Turn) beforeChange(ctx context.Context, scope workspace.Scope) (err error) {
	// The watch comes first, since it may unlock a folder, which is not the turn's doing.
	if err := t.startWatch(); err != nil {
		return err
	}
	t.watch.Expect(scope)
	if t.recording == nil {
		t.recording, err = t.Checkpoints().Begin(ctx, t.asChange(), scope)
	} else {
		err = t.recording.Widen(ctx, scope)
	}
	if err != nil {
		return Fault{fmt.Errorf("the change was not made, since no checkpoint could be taken for undo: %w", err)}
	}
	return nil
}

func (t *Turn) asChange() store.Change {
	return store.Change{Turn: t.id, Conversation: t.caller.Conversation, From: t.sender()}
}

func (t *Turn) endRecording() error {
	if t.recording == nil {
		return nil
	}
	uncovered, err := t.recording.End()
	if t.recording = nil; len(uncovered) > 0 {
		t.tell("undo does not cover what this turn did to " + checkpoint.Some(uncovered) + " (rebuildable, too large or unreadable)")
	}
	if err != nil {
		return fmt.Errorf("the turn's changes could not be noted for undo: %w", err)
	}
	return nil
}

// Undo takes a turn's changes back for the owner. No model can ask for it.
func (g *Gate) Undo(ctx context.Context, caller Caller, which checkpoint.Which, onConflict checkpoint.OnConflict) (checkpoint.Report, error) {
	if caller.Guest {
		return checkpoint.Report{}, refusal("H3", "a guest can only chat")
	}
	t := g.Begin(caller)
	return g.Checkpoints().Undo(ctx, checkpoint.Request{
		Which: which, OnConflict: onConflict, As: t.asChange(),
		Record: func(undone store.Change) error {
			return t.note(Action{Tool: "undo", Target: undone.Turn}, "R2", "the owner took the turn back")
		},
	})
}

// Diff returns what a turn changed.
func (g *Gate) Diff(which checkpoint.Which) (store.Change, []checkpoint.FileDiff, error) {
	return g.Checkpoints().Diff(which, g.Redactor.Redact)
}
