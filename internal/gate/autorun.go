package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"baihu/internal/workspace"
)

// startWatch notes what the owner's tools run now, so that what the turn adds can be told apart.
func (t *Turn) startWatch() (err error) {
	if t.watch == nil {
		if t.watch, err = t.Workspace.Watch(); err != nil {
			return Fault{err}
		}
	}
	return nil
}

func (t *Turn) finalSweep(ctx context.Context) error {
	if t.watch == nil {
		return t.endRecording()
	}
	_ = t.caller.Ready() // A sweep may take long. The caller learns of a failure by itself.
	_, err := t.sweep(ctx, true)
	// In this order, a crash at any point leaves the sign that [Gate.Recover] looks for.
	err = errors.Join(err, t.endRecording(), t.watch.Close(err == nil))
	t.watch = nil
	return err
}

// Recover does the sweep and takes the checkpoint that a crash kept an earlier turn from doing.
func (g *Gate) Recover(ctx context.Context, caller Caller) error {
	if !g.Workspace.Unswept() {
		return nil
	}
	turn := g.Begin(caller)
	return errors.Join(turn.startWatch(), turn.End(ctx), g.Checkpoints().Settle())
}

// maxSweepQuestions keeps a command from burying the owner in questions.
const maxSweepQuestions = 10

// sweep takes back what a command left for the owner's tools to run (C7), and only then asks whether
// to put it back, so that nothing unapproved is in place while the owner decides.
func (t *Turn) sweep(ctx context.Context, thorough bool) (notes []string, _ error) {
	planted, err := t.watch.Sweep(thorough)
	for i, p := range planted {
		if i == maxSweepQuestions {
			notes = append(notes, fmt.Sprintf("%d more such changes were taken back", len(planted)-i))
			break
		}
		if refused := t.offer(ctx, p); refused != nil {
			notes = append(notes, fmt.Sprintf("the change to %s was taken back: %v", p.Path, refused))
		}
	}
	if len(notes) > 0 {
		t.tell(append(slices.Clip(notes), "what was taken back is kept in "+t.Workspace.HeldDir())...)
	}
	if err != nil {
		return notes, Fault{err}
	}
	return notes, nil
}

func (t *Turn) offer(ctx context.Context, p workspace.Planted) error {
	content, err := p.Content()
	if err != nil {
		return refusal("C7", "the owner's own tools would run it unasked, and it cannot be shown for approval")
	}
	action := Action{Tool: "keep", Target: p.Path, Diff: t.diff(p.Path, p.Now, content, true)}
	if p.IsLink() {
		action.Target += " (a symlink)"
	}
	decision := t.policy().LeaveAutorun(p.Path)
	if ctx.Err() != nil {
		return refusal(decision.Rule, "%s", decision.Reason)
	}
	if err := t.settle(ctx, action, decision); err != nil {
		return err
	}
	return t.watch.Reinstate(p, content)
}
