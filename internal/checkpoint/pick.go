package checkpoint

import (
	"errors"
	"fmt"
	"slices"

	"baihu/internal/hint"
	"baihu/internal/store"
)

// ErrNoChange says that there is no such turn, or none at all.
var ErrNoChange = errors.New("no turn has changed this workspace that could be taken back")

// Which picks a change: the one of Turn if that is set, else the last undo if Redo is, else the last
// turn. Those that have been taken back are passed over.
type Which struct {
	Turn string
	Redo bool
	// Conversation, if set, passes over the changes of all others too.
	Conversation string
}

func (w Which) picks(c store.Change, changes []store.Change) bool {
	if w.Turn != "" {
		return c.Turn == w.Turn
	}
	// An undo of an undo is a redo. The turn that it brought back stands for it.
	isRedo := slices.ContainsFunc(changes, func(other store.Change) bool { return other.Turn == c.Undoes && other.Undoes != "" })
	return !c.Undone && !c.Passed && (c.Undoes != "") == w.Redo && !isRedo && (w.Conversation == "" || c.Conversation == w.Conversation)
}

// Among returns the first that it picks.
func (w Which) Among(changes []store.Change) (picked store.Change, found bool) {
	if i := slices.IndexFunc(changes, func(change store.Change) bool { return w.picks(change, changes) }); i >= 0 {
		return changes[i], true
	}
	return picked, false
}

func (c *Checkpoints) pick(db store.Checkpoints, w Which) (all []store.Change, picked store.Change, _ error) {
	all, err := c.settled(db)
	if err != nil {
		return nil, picked, err
	}
	picked, found := w.Among(all)
	switch {
	case found:
		err = c.addRequest(&picked)
	case w.Turn != "":
		err = hint.With(fmt.Errorf("%w under the name %q", ErrNoChange, w.Turn), "baihu undo --list shows the turns")
	case w.Redo:
		err = hint.With(fmt.Errorf("%w: there is no undo to redo", ErrNoChange), "baihu undo --list shows the turns")
	case w.Conversation != "":
		err = hint.With(fmt.Errorf("%w from this conversation", ErrNoChange), "baihu undo --list shows the turns of all conversations, and undo takes the name of one")
	default:
		err = hint.With(ErrNoChange, "baihu undo --list shows the turns, --redo takes an undo back, and --workspace names another workspace")
	}
	return all, picked, err
}

// marksAfterUndo returns the changes whose state an undo alters. whole says that nothing of it was left.
func marksAfterUndo(changes []store.Change, undone store.Change, whole bool) (marked []store.Change) {
	find := func(turn string) int {
		return slices.IndexFunc(changes, func(change store.Change) bool { return change.Turn == turn })
	}
	// What stood in the way of an earlier turn's undo may have gone.
	for _, earlier := range changes[find(undone.Turn)+1:] {
		if earlier.Passed && whole {
			marked = append(marked, store.Change{Turn: earlier.Turn})
		}
	}
	undone.Undone, undone.Passed = whole, !whole
	marked = append(marked, undone)
	// Taking an undo back puts in force again what that had taken back, and so on down.
	for i, state := find(undone.Undoes), false; i >= 0; i, state = find(changes[i].Undoes), !state {
		marked = append(marked, store.Change{Turn: changes[i].Turn, Undone: state})
	}
	return marked
}
