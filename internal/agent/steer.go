package agent

import (
	"context"
	"errors"

	"baihu/internal/gate"
	"baihu/internal/store"
)

// Steering holds what the person whose turn it is has written since it began. What the turn has not
// taken when it ends is the front end's to answer next.
type Steering interface {
	// Waiting returns a context that has ended while a message waits.
	Waiting() context.Context
	// Take offers each message to add, oldest first. One that add fails for is not offered again.
	Take(add func(Input) error)
}

// SteeringNoted acknowledges such a message.
const SteeringNoted = "Noted. I will read that before my next step."

// errSteered is the result of a call that a new message has come before.
var errSteered = errors.New("not run, because a new message came first; read it, and call again only if that is still wanted")

// errParentSteered is the same for a helper, which cannot read the message.
var errParentSteered = errors.New("not run, because the owner has sent a new message; change nothing more, and report now what is done and what is left")

// errWithdrawn is why a running call gets no answer to its question.
var errWithdrawn = errors.New("a new message of theirs came first")

// parentsSteering lets a helper know that a message waits for the turn which waits for it.
type parentsSteering struct{ Steering }

func (parentsSteering) Take(func(Input) error) {}

func (t *turn) followsParent() bool {
	_, follows := t.steering.(parentsSteering)
	return follows
}

// overtaken returns why a call is not to start, or nil. A helper reads on, so that a remark costs no research.
func (t *turn) overtaken(call *pendingCall) error {
	if !t.isSteered() || t.followsParent() && t.effects.Observes(call.plan) {
		return nil
	}
	return t.whySteered()
}

func (t *turn) whySteered() error {
	if t.followsParent() {
		return errParentSteered
	}
	return errSteered
}

func (t *turn) isSteered() bool { return t.steering != nil && t.steering.Waiting().Err() != nil }

// untilSteered returns a context for a question, which a new message withdraws.
func (t *turn) untilSteered(ctx context.Context) (_ context.Context, release func()) {
	if t.steering == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.steering.Waiting(), func() { cancel(t.whySteered()) })
	return ctx, func() { stop(); cancel(nil) }
}

// steeredApprover lets a new message withdraw what a call asks while it runs, such as a command's host or a redirect.
type steeredApprover struct{ *turn }

func (a steeredApprover) Approve(ctx context.Context, q gate.Question) (gate.Reply, error) {
	if a.isSteered() {
		return gate.Reply{}, errWithdrawn
	}
	questioning, release := a.untilSteered(ctx)
	defer release()
	reply, err := a.approver.Approve(questioning, q)
	if err != nil && a.isSteered() {
		err = errWithdrawn
	}
	return reply, err
}

// steer adds the waiting messages to the conversation. Each takes the place of the one that the turn is
// answering, in one transaction, so a crash leaves it to exactly one turn (R3).
func (t *turn) steer(ctx context.Context) {
	if !t.isSteered() || t.sync() != nil {
		return
	}
	t.steering.Take(func(in Input) error {
		message, err := t.compose(ctx, in)
		if err != nil {
			return err
		}
		// An edit or an undo may have come since the turn began.
		if t.conversation.Aside, err = t.machine.Store.AsideOf(t.conversation.Name); err != nil {
			return err
		}
		if message.Inbox = t.inbox; in.Complete != nil {
			message.Completes = in.Complete(Answer{})
		}
		before := t.conversation.Messages
		if err := t.storeAsked(ctx, []store.Message{message}); err != nil {
			t.conversation.Messages, t.sync = before, func() error { return nil }
			return err
		}
		clear(t.failures)
		t.effects.Heard()
		return nil
	})
}
