package effect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/calendar"
	"baihu/internal/checkpoint"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/mail"
	"baihu/internal/store"
)

// journal stores what takes back a turn's changes to one account.
func journal[R any](t *Turn, account, summary string) func(R) (drop func(), _ error) {
	return func(reversal R) (func(), error) {
		r, err := t.addReversal(store.Change{Conversation: t.caller.Conversation}, account, summary, reversal)
		return func() { _ = t.m.Store.DropReversal(r.ID) }, err // One that is left finds nothing to take back.
	}
}

func (t *Turn) addReversal(as store.Change, account, summary string, reversal any) (r store.Reversal, err error) {
	as.Turn, as.Time, as.From = t.gate.ID(), time.Now(), t.origin().From.String()
	r = store.Reversal{Change: as, Account: account, Summary: t.m.Redactor.Redact(summary)}
	if r.Data, err = json.Marshal(reversal); err == nil {
		err = t.m.Store.AddReversal(t.m.Workspace.Paths.Workspace, &r)
	}
	return r, gate.AsFault(err)
}

// history is what turns have changed in the workspace and in accounts, each newest first.
type history struct {
	files     []store.Change
	reversals []store.Reversal
	// withoutFiles is set if the workspace's part is closed to whoever asked.
	withoutFiles bool
}

func (m *Machine) history(ctx context.Context) (h history, err error) {
	if h.files, err = m.Changes.Checkpoints.Changes(ctx); err == nil {
		h.reversals, err = m.Store.Reversals(m.Workspace.Paths.Workspace)
	}
	return h, err
}

// undoable is the history that a turn's person may see and take back. The files are shared, and so the owner's to
// restore; anybody else has the changes to their own accounts.
func (t *Turn) undoable(ctx context.Context) (h history, err error) {
	refusal := t.mayAdminister()
	if refusal == nil {
		return t.m.history(ctx)
	}
	own := t.Accounts()
	if len(own.Mail)+len(own.Calendars) == 0 {
		return h, refusal
	}
	h.withoutFiles = true
	h.reversals, err = t.m.Store.Reversals(t.m.Workspace.Paths.Workspace)
	h.reversals = slices.DeleteFunc(h.reversals, func(r store.Reversal) bool {
		kind, name, _ := strings.Cut(r.Account, ".")
		return !slices.Contains(map[string][]string{"mail": own.Mail, "calendar": own.Calendars}[kind], name)
	})
	return h, err
}

// turns has each once. It is in force while any part of it is. Times only say how the two lists interleave, since the clock may have been set back.
func (h history) turns() []store.Change {
	turns := slices.Clone(h.files)
	after := 0
	for _, r := range h.reversals {
		i := slices.IndexFunc(turns, func(turn store.Change) bool { return turn.Turn == r.Turn })
		if i < 0 {
			for i = after; i < len(turns) && !turns[i].Time.Before(r.Time); {
				i++
			}
			turns, after = slices.Insert(turns, i, r.Change), i+1
			turns[i].Request = r.Summary
		}
		if turns[i].Outside++; !r.Undone {
			turns[i].Undone, turns[i].Passed = false, false
		}
	}
	return turns
}

// Undoable lists the turns that have changed files, mail or a calendar, newest first.
func (m *Machine) Undoable(ctx context.Context) ([]store.Change, error) {
	h, err := m.history(ctx)
	return h.turns(), err
}

// Diff returns what a turn changed. A change to mail or a calendar has its account for a path.
func (m *Machine) Diff(ctx context.Context, which checkpoint.Which) (store.Change, []checkpoint.FileDiff, error) {
	h, err := m.history(ctx)
	if err != nil {
		return store.Change{}, nil, err
	}
	return m.diff(ctx, h, which)
}

// Diff shows a turn's person as much of that as they could take back.
func (t *Turn) Diff(ctx context.Context, which checkpoint.Which) (store.Change, []checkpoint.FileDiff, error) {
	h, err := t.undoable(ctx)
	if err != nil {
		return store.Change{}, nil, err
	}
	return t.m.diff(ctx, h, which)
}

// ErrOnlyAccounts says that a person has no change to take back, apart from any to the shared files.
var ErrOnlyAccounts = errors.New("there is no such change to the person's accounts")

func (m *Machine) diff(ctx context.Context, h history, which checkpoint.Which) (_ store.Change, diffs []checkpoint.FileDiff, err error) {
	picked, found := which.Among(h.turns())
	if !found && h.withoutFiles {
		return picked, nil, ErrOnlyAccounts
	} else if !found { // This says why not.
		return m.Changes.Checkpoints.Diff(ctx, which, m.Redactor.Redact)
	}
	if slices.ContainsFunc(h.files, func(c store.Change) bool { return c.Turn == picked.Turn }) {
		_, diffs, err = m.Changes.Checkpoints.Diff(ctx, checkpoint.Which{Turn: picked.Turn}, m.Redactor.Redact)
	}
	for _, r := range slices.Backward(h.reversals) {
		if r.Turn == picked.Turn {
			diffs = append(diffs, checkpoint.FileDiff{Path: r.Account, Summary: map[bool]string{true: "reversed: "}[r.Undoes != ""] + r.Summary})
		}
	}
	return picked, diffs, err
}

// Undo takes a turn's changes back, and has the model told.
func (t *Turn) Undo(ctx context.Context, asked checkpoint.Request) (report checkpoint.Report, err error) {
	if t.mayAdminister() == nil {
		err := t.changes.Recover(ctx)
		if err == nil && asked.Turn == "" { // Or the last turn could end just after the one before it has been picked.
			err = t.m.Changes.Checkpoints.CheckIdle(ctx)
		}
		if err != nil {
			return report, err
		}
	}
	asked.As = store.Change{Turn: t.gate.ID(), From: t.origin().From.String()}
	var noting sync.Once
	asked.Record = func(undone store.Change) (err error) {
		noting.Do(func() {
			err = t.gate.Note(gate.Action{Tool: "undo", Target: undone.Turn}, "R2", "the "+map[bool]string{true: "owner", false: "account's person"}[t.Authority().IsOwner()]+" took the turn back")
		})
		return err
	}
	if report, err = t.undo(ctx, asked); !asked.Preview && report.Restored+len(report.Outside) > 0 {
		err = errors.Join(err, t.m.Store.AddAside(report.Undone.Conversation, t.m.Redactor.Redact(report.Aside())))
	}
	return report, err
}

// ErrNotTakenBack says that an undo stopped at a change to mail or a calendar. What came before it is undone.
var ErrNotTakenBack = errors.New("not yet taken back")

// undo sees to the files first, since a later edit of one stops it all.
func (t *Turn) undo(ctx context.Context, asked checkpoint.Request) (report checkpoint.Report, _ error) {
	h, err := t.undoable(ctx)
	if err != nil {
		return report, err
	}
	picked, found := asked.Among(h.turns())
	if !found && h.withoutFiles {
		return report, ErrOnlyAccounts
	} else if !found || picked.Outside == 0 {
		if found {
			asked.Turn = picked.Turn
		}
		return t.m.Changes.Checkpoints.Undo(ctx, asked)
	}
	report.Undone, asked.Turn = picked, picked.Turn
	if slices.ContainsFunc(h.files, func(c store.Change) bool { return c.Turn == picked.Turn && (!c.Undone && !c.Passed || picked.Passed) }) {
		if report, err = t.m.Changes.Checkpoints.Undo(ctx, asked); err != nil {
			return report, err
		}
	}
	for _, r := range h.reversals {
		switch {
		case r.Turn != picked.Turn || r.Undone:
		case asked.Preview:
			report.Outside = append(report.Outside, r.Summary)
		default:
			if err := asked.Record(picked); err != nil {
				return report, err
			} else if err := t.reverse(ctx, r, &report); err != nil {
				return report, hint.With(fmt.Errorf("%w: %s: %w", ErrNotTakenBack, r.Summary, hint.Inline(err)), "run `baihu undo %s` again for what is left", picked.Turn)
			}
		}
	}
	if asked.Preview {
		return report, nil
	}
	report.Undone.Undone = report.Whole()
	// Taking an undo back puts in force again what that had taken back, and so on down.
	for turn, undone := picked.Undoes, false; turn != "" && err == nil; undone = !undone {
		err = t.m.Store.SetTurnReversed(turn, undone)
		earlier, _ := checkpoint.Which{Turn: turn}.Among(h.turns())
		turn = earlier.Undoes
	}
	return report, err
}

func (t *Turn) reverse(ctx context.Context, r store.Reversal, report *checkpoint.Report) error {
	again, left, err := t.m.reverse(ctx, r)
	if err == nil && again != nil {
		report.Outside = append(report.Outside, r.Summary)
		_, err = t.addReversal(store.Change{Conversation: r.Conversation, Undoes: r.Turn}, r.Account, r.Summary, again)
	}
	if err != nil {
		return err
	} else if left != "" {
		report.Overtaken = append(report.Overtaken, r.Summary+" ("+left+")")
	}
	return t.m.Store.SetReversed(r.ID)
}

// reverse returns what would bring the change back, or nil if nothing was done, and why something was left.
func (m *Machine) reverse(ctx context.Context, r store.Reversal) (again any, left string, _ error) {
	kind, name, _ := strings.Cut(r.Account, ".")
	var messages mail.Reversal
	var event calendar.Reversal
	switch {
	case kind == "mail" && m.Config.Mail[name] != nil && json.Unmarshal(r.Data, &messages) == nil:
		err := m.MailAccount(name).With(ctx, func(box *mail.Box) error {
			back, missing, err := box.Reverse(messages)
			if missing > 0 {
				left = fmt.Sprintf("%d moved, edited or sent since", missing)
			}
			if missing < len(messages.Messages) {
				again = back
			}
			return err
		})
		return again, left, err
	case kind == "calendar" && m.Config.Calendars[name] != nil && json.Unmarshal(r.Data, &event) == nil:
		back, changedSince, err := m.CalendarAccount(name).Reverse(ctx, event)
		if changedSince {
			return nil, "changed since", nil
		}
		return back, "", err
	}
	return nil, "the account is gone", nil
}
