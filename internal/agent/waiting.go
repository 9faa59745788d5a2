package agent

import (
	"context"
	"errors"
	"fmt"

	"baihu/internal/gate"
)

// errShutdownWhileAsking leaves a reply's remaining calls with no results, to be asked about after the next start.
var errShutdownWhileAsking = fmt.Errorf("%w, and asks again after its next start", ErrShutdown)

// asking runs a question about calls that have not begun. The inbox knows meanwhile that nothing is under way,
// so after a restart the question is put again, and is not taken for an action that was cut short (R3).
// That cannot be said unless the question is alone, with no call running beside it. The error ends the turn.
func (t *turn) asking(ctx context.Context, alone bool, ask func(context.Context)) error {
	questioning, release := t.untilSteered(ctx)
	defer release()
	if t.inbox == 0 || !alone {
		ask(questioning)
		return nil
	}
	last, _ := t.lastMessage()
	if err := t.machine.Store.SetAsking(t.inbox, last.ID); err != nil {
		return gate.AsFault(err)
	}
	ask(questioning)
	if errors.Is(context.Cause(ctx), ErrShutdown) {
		return errShutdownWhileAsking
	}
	return gate.AsFault(t.machine.Store.SetAsking(t.inbox, 0))
}
