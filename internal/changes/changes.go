// Package changes stands around each action that may change a workspace. It takes the checkpoints that
// undo needs (R2), and has what a command planted held (C7), in the order that a crash cannot upset.
package changes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"baihu/internal/autorun"
	"baihu/internal/checkpoint"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Keeper looks after the changes of one workspace. It is safe for concurrent use.
type Keeper struct {
	Guard       *autorun.Guard
	Checkpoints *checkpoint.Checkpoints
	// Ahead is nil in a process that ends with its turn.
	Ahead *Ahead
}

// Turn is the changes of one turn, which come one after another.
type Turn struct {
	keeper Keeper
	source autorun.Source
	// record hears of what is about to be held.
	record    func([]autorun.Held) error
	notify    func(string)
	recording *checkpoint.Recording
	// places is nil until a write needs it, and again after a command.
	places    *autorun.Places
	uncovered []string
	dropped   int
}

// Begin starts a turn, which the caller ends. It does no I/O. notify hears how a long wait is going.
func (k Keeper) Begin(source autorun.Source, record func([]autorun.Held) error, notify func(string)) *Turn {
	k.keepAhead()
	change := store.Change{Turn: source.Turn, Conversation: source.Conversation, From: source.From}
	return &Turn{keeper: k, source: source, record: record, notify: notify, recording: k.Checkpoints.Record(change)}
}

// End returns what the owner should know of the turn's undo.
func (t *Turn) End() (notices []string) {
	t.recording.Close()
	if slices.Sort(t.uncovered); len(t.uncovered) > 0 {
		notices = append(notices, "undo does not cover what this turn did to "+checkpoint.Some(slices.Compact(t.uncovered))+" (rebuildable, too large or unreadable)")
	}
	if t.dropped > 0 {
		notices = append(notices, fmt.Sprintf("the %d oldest turns can no longer be undone, to keep within undo.max_total_mb and %d turns", t.dropped, checkpoint.MaxChanges))
	}
	t.uncovered, t.dropped = nil, 0
	return notices
}

// Action is one that is under way. The caller ends it.
type Action struct {
	t *Turn
	// watch is nil for an action that can plant nothing.
	watch   *autorun.Watch
	journal *os.File
}

// Witness is for the sandbox to write to if baihu dies.
func (a *Action) Witness() *os.File { return a.watch.Witness }

// Journal is for the sandbox to name all that the action changes. Undo then leaves the rest alone.
func (a *Action) Journal() (_ *os.File, err error) {
	if a.journal == nil {
		a.journal, err = a.t.keeper.Guard.NewCommandJournal(a.t.source.Turn)
	}
	return a.journal, err
}

// Command starts an action that may change anything.
func (t *Turn) Command(ctx context.Context) (*Action, error) {
	t.places = nil
	return t.start(ctx, workspace.Whole, t.keeper.Guard.Watch)
}

// start takes nil for watch if the action can plant nothing.
func (t *Turn) start(ctx context.Context, scope workspace.Scope, watch func(context.Context, string) (*autorun.Watch, error)) (*Action, error) {
	if err := t.Recover(ctx); err != nil {
		return nil, err
	}
	stop := t.showProgress()
	err := t.recording.Begin(ctx, scope)
	if stop(); err != nil {
		return nil, fmt.Errorf("the change was not made, since no checkpoint could be taken for undo: %w", err)
	}
	a, guard := &Action{t: t}, t.keeper.Guard
	if watch != nil {
		a.watch, err = watch(ctx, t.source.Turn)
	} else {
		var witness *os.File
		witness, err = guard.NewWitness(t.source.Turn)
		witness.Close()
	}
	// The owner may have stopped the turn while it waited.
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		_, endErr := a.End()
		return nil, errors.Join(err, endErr)
	}
	return a, nil
}

// End returns what has been held. The sweep comes first, so that redoing the turn plants nothing.
func (a *Action) End() (held []autorun.Held, err error) {
	t := a.t
	a.journal.Close()
	if a.watch != nil {
		held, err = a.watch.End(t.source, t.record)
	}
	outcome, endErr := t.recording.End()
	t.keeper.Guard.DropCommandJournal(t.source.Turn) // Even after a failure, or it would stand for the turn's next action.
	if endErr != nil {
		return held, errors.Join(err, fmt.Errorf("the turn's changes could not be noted for undo: %w", endErr))
	}
	t.account(outcome)
	t.keeper.noteWork(a.watch != nil)
	if err == nil {
		t.keeper.Guard.DropWitness(t.source.Turn)
	}
	return held, err
}

func (t *Turn) account(outcome checkpoint.Outcome) {
	t.uncovered, t.dropped = append(t.uncovered, outcome.Uncovered...), t.dropped+outcome.Dropped
}

// patrol holds what background jobs have planted. Nobody has been told yet.
func (t *Turn) patrol() ([]autorun.Held, error) {
	source := t.source
	source.Told = false
	return t.keeper.Guard.Patrol(source, t.record)
}

func (t *Turn) knownPlaces() *autorun.Places {
	if t.places == nil {
		t.places = t.keeper.Guard.Places()
	}
	return t.places
}

// WouldRun reports whether the owner's tools would run content, or baihu obey it, in the file at resolved.
func (t *Turn) WouldRun(resolved string, content []byte) (bool, error) {
	return t.knownPlaces().WouldRun(resolved, content)
}

// Write starts the replacing of one file.
func (t *Turn) Write(ctx context.Context, resolved string) (*Action, error) {
	if t.keeper.Guard.NeedsWatch(resolved) {
		return t.Command(ctx)
	}
	return t.start(ctx, t.keeper.Guard.ScopeOfWrite(resolved), nil)
}

// Approved makes a change within an action that the owner has agreed to, so that no sweep takes it back.
func (t *Turn) Approved(resolved string, change func() error) error {
	places := t.knownPlaces()
	t.places = nil // The file may lead to new places.
	return places.Approve(resolved, change)
}

// Restore lets what is held take effect, as a change that can be undone.
func (t *Turn) Restore(ctx context.Context, held []autorun.Held) error {
	return t.release(ctx, held, (*autorun.Places).Restore)
}

// Discard forgets what is held, likewise.
func (t *Turn) Discard(ctx context.Context, held []autorun.Held) error {
	return t.release(ctx, held, (*autorun.Places).Discard)
}

func (t *Turn) release(ctx context.Context, held []autorun.Held, release func(*autorun.Places, autorun.Held) error) error {
	var paths []string
	for _, h := range held {
		paths = append(paths, t.keeper.Guard.Place(h))
	}
	action, err := t.start(ctx, workspace.ScopeOf(paths...), nil)
	if err != nil {
		return err
	}
	for _, h := range held {
		err = errors.Join(err, release(t.knownPlaces(), h))
	}
	t.places = nil
	_, endErr := action.End()
	return errors.Join(err, endErr)
}

// Recover does the sweep and takes the checkpoint that a crash kept another turn from doing, and keeps up
// with background jobs. Nobody has been told yet of what it holds.
func (t *Turn) Recover(ctx context.Context) error {
	guard := t.keeper.Guard
	running := guard.Witnessed()
	dead := slices.DeleteFunc(slices.Clone(running), t.keeper.Checkpoints.IsAlive)
	var swept []string
	if guard.Unswept() {
		var source autorun.Source
		if len(dead) > 0 {
			source.Turn = dead[0]
		}
		held, err := guard.Recover(source, t.record)
		if err != nil {
			return err
		}
		for _, h := range held {
			if !h.Instruction {
				swept = append(swept, h.Path)
			}
		}
	} else if job := slices.IndexFunc(running, guard.IsJob); job >= 0 {
		if _, err := guard.Patrol(autorun.Source{Turn: running[job]}, t.record); err != nil || len(dead) == 0 {
			return err
		}
	} else if len(dead) == 0 {
		return nil
	}
	if err := t.keeper.Checkpoints.Settle(ctx, swept...); err != nil {
		return err
	}
	return guard.Forget(dead)
}
