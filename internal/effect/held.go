package effect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"baihu/internal/autorun"
	"baihu/internal/changes"
	"baihu/internal/gate"
	"baihu/internal/policy"
)

func (t *Turn) recordHeld(held []autorun.Held) (err error) {
	for _, h := range held {
		reason := fmt.Sprintf("a command of the turn %s changed it; it is held as %d", h.Turn, h.ID)
		err = errors.Join(err, t.gate.Note(gate.Action{Tool: "hold", Target: h.Path}, "C7", reason))
	}
	return err
}

// Recover finishes what a crash left undone in the workspace. Then it tells of what is held that nobody has
// heard of, and asks about the instructions that nobody has been asked about.
func (t *Turn) Recover(ctx context.Context) error {
	if err := t.changes.Recover(ctx); err != nil || t.caller.Unheard || !t.Authority().IsOwner() {
		return gate.AsFault(err)
	}
	held, err := t.m.Changes.Guard.Held()
	if err != nil {
		return gate.AsFault(err)
	}
	_, err = t.offer(ctx, slices.DeleteFunc(held, func(h autorun.Held) bool {
		return h.Told && (!h.Instruction || h.Asked || !t.gate.NeedsAnswer(t.gate.Judge(request(h.Path, policy.KeepHeld{Path: h.Path}))))
	}))
	return err
}

// endChange ends an action, and returns what the model should know of what was held.
func (t *Turn) endChange(ctx context.Context, action *changes.Action) (notes []string, _ error) {
	held, err := action.End()
	notes, offerErr := t.offer(ctx, held)
	return notes, errors.Join(gate.AsFault(err), offerErr)
}

// maxOffered is how many files one question can be about.
const maxOffered = 100

// offer asks once whether what is held may take effect, and tells of all that stays held.
func (t *Turn) offer(ctx context.Context, held []autorun.Held) (notes []string, err error) {
	guard := t.m.Changes.Guard
	held = slices.DeleteFunc(held, func(h autorun.Held) bool { return h.Instruction && !t.mayRead(h.Path) })
	var requests []gate.Request
	var judged []gate.Judged
	var asked, restored []autorun.Held
	for _, h := range held {
		keep := gate.Request{Action: gate.Action{Tool: "keep", Target: h.Path}, Effect: policy.KeepHeld{Path: h.Path}}
		if !t.gate.NeedsAnswer(t.gate.Judge(keep)) || ctx.Err() != nil || len(asked) == maxOffered {
			continue
		}
		if h.IsLink() {
			keep.Target += " (a symlink)"
		}
		if diff, err := guard.Diff(h, t.m.Redactor.Redact); err == nil {
			keep.Diff = diff
			requests, judged, asked = append(requests, keep), append(judged, t.gate.Judge(keep)), append(asked, h)
		}
	}
	defer t.gate.AskTogether(ctx, judged)()
	for i, keep := range requests {
		if _, refused := t.gate.Clear(ctx, keep); refused == nil && guard.Conflict(asked[i]) == nil {
			restored = append(restored, asked[i])
		}
	}
	if len(restored) > 0 {
		if err = t.changes.Restore(ctx, restored); err == nil {
			held = slices.DeleteFunc(held, func(h autorun.Held) bool { return slices.Contains(restored, h) })
		}
	}
	notes = autorun.Notices(held)
	t.tell(notes)
	return notes, errors.Join(err, gate.AsFault(guard.Mark(held, asked)))
}

// mayRead reports whether a file is one that is not hidden from the turn.
func (t *Turn) mayRead(name string) bool {
	return t.gate.Judge(request(name, policy.ReadPath{Path: name})).Decision().Rule != "H5"
}

// Release restores what is held for the owner, or discards it.
func (t *Turn) Release(ctx context.Context, held []autorun.Held, restore bool) error {
	tool, release := "discard", t.changes.Discard
	if restore {
		tool, release = "keep", t.changes.Restore
	}
	for _, h := range held {
		if err := t.gate.Administer(ctx, tool, h.Path); err != nil {
			return err
		}
	}
	return release(ctx, held)
}

// Instruction is one of the workspace's instruction files.
type Instruction struct{ Name, Text string }

// Instructions returns those that the turn may see, as the owner has accepted them, and tells of what is left out.
func (t *Turn) Instructions() (files []Instruction) {
	accepted, ownerAlone := t.m.Changes.Guard.Instructions(), t.OwnerAlone()
	for _, file := range policy.InstructionFiles {
		isReplaced := slices.ContainsFunc(files, func(read Instruction) bool { return read.Name == file.StandsInFor })
		if file.Name == policy.Checklist || file.Private && !ownerAlone || isReplaced {
			continue
		}
		text, notice := accepted.Text(file.Name, t.m.Redactor.Redact)
		if notice != "" {
			t.Remind(notice)
		}
		if text != "" {
			files = append(files, Instruction{file.Name, text})
		}
	}
	return files
}

// DropHeld forgets the files that were set aside before a time, if the owner has been told of them. An instruction
// file's change and one that git has staged stay, since it is the holding that keeps them from taking effect.
func (t *Turn) DropHeld(before time.Time) error {
	guard := t.m.Changes.Guard
	held, err := guard.Held()
	for _, h := range held {
		if err == nil && h.Told && !h.Instruction && !h.Staged && h.Time.Before(before) {
			if err = t.gate.Note(gate.Action{Tool: "held", Target: "discard " + h.Path}, "C7", "it has aged out"); err == nil {
				err = guard.Places().Discard(h)
			}
		}
	}
	return err
}
