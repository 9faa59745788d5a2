package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"baihu/internal/autorun"
	"baihu/internal/changes"
	"baihu/internal/policy"
)

func (t *Turn) recordHeld(held []autorun.Held) (err error) {
	for _, h := range held {
		err = errors.Join(err, t.note(Action{Tool: "hold", Target: h.Path}, "C7", fmt.Sprintf("a command of the turn %s changed it; it is held as %d", h.Turn, h.ID)))
	}
	return err
}

// Recover finishes what a crash left undone in the workspace, and tells of what is held that nobody has heard of.
func (t *Turn) Recover(ctx context.Context) error {
	if err := t.changes.Recover(ctx); err != nil || t.caller.Guest || t.caller.Unheard {
		return asFault(err)
	}
	held, err := t.Changes.Guard.Held()
	held = slices.DeleteFunc(held, func(h autorun.Held) bool { return h.Told && (!h.Instruction || h.Asked || t.caller.Approver == nil) })
	if err != nil || len(held) == 0 {
		return asFault(err)
	}
	_, err = t.offer(ctx, held)
	return errors.Join(err, asFault(t.Changes.Guard.Mark(held, t.caller.Approver != nil)))
}

// endChange ends an action, and returns what its caller should know of what was held.
func (t *Turn) endChange(ctx context.Context, action *changes.Action) (notes []string, _ error) {
	held, err := action.End()
	notes, offerErr := t.offer(ctx, held)
	return notes, errors.Join(asFault(err), offerErr)
}

// maxOffered is how many files one question can be about.
const maxOffered = 100

// offer asks once whether what is held may take effect, and tells of all that stays held.
func (t *Turn) offer(ctx context.Context, held []autorun.Held) (notes []string, err error) {
	var questions []asked
	var offered, restored []autorun.Held
	for _, h := range held {
		decision := t.policy().LeaveAutorun(h.Path)
		if decision.Verdict != policy.Ask || t.caller.Approver == nil || ctx.Err() != nil || len(offered) == maxOffered {
			continue
		}
		diff, err := t.Changes.Guard.Diff(h, t.Redactor.Redact)
		if err != nil {
			continue
		}
		action := Action{Tool: "keep", Target: h.Path, Diff: diff}
		if h.IsLink() {
			action.Target += " (a symlink)"
		}
		questions, offered = append(questions, asked{action, decision}), append(offered, h)
	}
	if len(questions) > 0 {
		refusals := t.ask(ctx, questions)
		for i, q := range questions {
			if t.record(q.action, q.decision, refusals(i), false) == nil && t.Changes.Guard.Conflict(offered[i]) == nil {
				restored = append(restored, offered[i])
			}
		}
	}
	if len(restored) > 0 {
		if err = t.changes.Restore(ctx, restored); err == nil {
			held = slices.DeleteFunc(slices.Clone(held), func(h autorun.Held) bool { return slices.Contains(restored, h) })
		}
	}
	notes = autorun.Notices(held)
	t.tell(slices.Clone(notes)...)
	return notes, err
}

// Release restores what is held for the owner, or discards it. No model can ask for it.
func (t *Turn) Release(ctx context.Context, held []autorun.Held, restore bool) error {
	tool, release := "discard", t.changes.Discard
	if restore {
		tool, release = "keep", t.changes.Restore
	}
	for _, h := range held {
		if err := t.note(Action{Tool: tool, Target: h.Path}, "C7", fmt.Sprint("the owner decided about what was held as ", h.ID)); err != nil {
			return err
		}
	}
	return release(ctx, held)
}
