package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/store"
)

// step gets the model's next reply and starts to store it. However it fails, it leaves a conversation
// in which the next plain message can be answered.
func (t *turn) step(ctx context.Context) (llm.Message, error) {
	if t.nearlyFull() {
		if _, err := t.compact(ctx); err != nil {
			return llm.Message{}, err
		}
		// This summary was paid for, and is due whatever the model says next.
		if t.cut != nil && t.cut.loss == nil {
			if err := t.keepCut(); err != nil {
				return llm.Message{}, err
			}
		}
	}
	for wasEmpty := false; ; {
		reply, err := t.ask(ctx, wasEmpty)
		if err == nil {
			return reply, nil
		}
		again := false
		var fault error
		switch isEmpty := errors.Is(err, ErrEmptyReply); {
		case reply.Text != "":
		case isEmpty && !wasEmpty:
			again, wasEmpty = true, true
		case errors.Is(err, llm.ErrContextFull):
			again, fault = t.makeRoom(ctx, err)
		case isEmpty, errors.Is(err, llm.ErrRefused):
			again, fault = t.dropHistoryIfStuck(err)
		}
		if fault != nil {
			return reply, fault
		}
		if !again {
			return reply, t.giveUp(err)
		}
	}
}

// hasOnlyAsked reports whether the message that is being answered is the conversation's last.
func (t *turn) hasOnlyAsked() bool {
	last, ok := t.lastMessage()
	return ok && last.ID == t.message
}

// makeRoom reports whether the request is shorter now. The model may just have turned out smaller than was thought.
func (t *turn) makeRoom(ctx context.Context, full error) (bool, error) {
	if last, _ := t.lastMessage(); t.hasOnlyAsked() && t.fitsAlone(last.Message) != nil {
		return false, nil
	}
	if shrunk, err := t.compact(ctx); shrunk || err != nil {
		return shrunk, err
	}
	return t.dropHistory(full), nil
}

// dropHistoryIfStuck suspects the history once two messages in a row have got no answer. One that steers a turn is not a second.
func (t *turn) dropHistoryIfStuck(cause error) (bool, error) {
	if !t.hasOnlyAsked() || t.message != t.first {
		return false, nil
	}
	stuck, err := t.machine.Store.FollowsWithdrawn(t.conversation, t.message)
	if messages := t.conversation.Messages; len(messages) > 1 {
		before := messages[len(messages)-2]
		stuck = stuck || before.Role == llm.Tool || before.Text == noAnswer
	}
	return err == nil && stuck && t.dropHistory(cause), err
}

const actionsLeftOut = "[baihu: the last request is left out, since the model's service refused it. Tools had run for it, and may have changed things.]\n"

// giveUp withdraws what would fail again with every later message.
func (t *turn) giveUp(err error) error {
	db, c := t.machine.Store, t.conversation
	switch {
	case errors.Is(err, llm.ErrRefused):
		t.tell("the model is not shown this message again, since its service refused it")
		if slices.ContainsFunc(c.Messages, func(m store.Message) bool { return m.ID > t.first && m.Role == llm.Tool }) {
			err = errors.Join(err, db.AddAside(c.Name, actionsLeftOut))
		}
		return errors.Join(err, db.WithdrawFrom(c, t.first))
	case errors.Is(err, llm.ErrContextFull):
		return errors.Join(tooLong(err), db.Withdraw(t.message))
	case errors.Is(err, ErrEmptyReply):
		return hint.With(err, "say \"continue\", or use another model")
	}
	return err
}

// nudge goes after the last result when a reply to that was empty. It is not stored.
const nudge = "\n\n[baihu: your reply was empty. Go on with the request, or say what came of it.]"

func (t *turn) ask(ctx context.Context, wasEmpty bool) (llm.Message, error) {
	request := llm.Request{System: t.system, Tools: t.tools.Offered(), Messages: t.shownMessages(), Attended: !t.conversation.Unattended}
	if last := &request.Messages[len(request.Messages)-1]; wasEmpty && last.Role == llm.Tool {
		last.Text += nudge
	}
	cancelWarming := t.effects.WarmSandbox()
	reply, err := t.complete(ctx, request, t.showText())
	cancelWarming()
	if fault := t.sync(); fault != nil {
		return llm.Message{}, fault
	}
	t.answer.Text, t.answer.Provider, t.answer.Model = reply.Message.Text, reply.Provider, reply.Model
	stored := store.Message{Message: reply.Message}
	isEmpty := stored.Text == "" && len(stored.Calls) == 0
	if isEmpty && err == nil {
		err = ErrEmptyReply
	}
	if isEmpty || errors.Is(err, ErrShutdown) {
		return reply.Message, errors.Join(err, t.count(reply.Usage))
	}
	if !errors.Is(err, llm.ErrRefused) {
		err = errors.Join(err, t.keepCut())
	}
	if err != nil {
		stored.Message = llm.Message{Role: llm.Assistant, Text: stored.Text + brokeOff}
		return reply.Message, errors.Join(err, t.store(reply.Usage, stored))
	}
	if len(stored.Calls) == 0 && t.completion != nil && t.effects.Untouched() && t.conversation.Payer == "" {
		stored.Completes = t.completion(t.answer)
	}
	t.storeSoon(reply.Usage, stored)
	return reply.Message, nil
}

// showText holds back white space at the start of a reply, which may be all that comes.
func (t *turn) showText() func(string) {
	var blank strings.Builder
	begun := false
	return func(text string) {
		if begun = begun || strings.TrimSpace(text) != ""; !begun {
			blank.WriteString(text)
			return
		}
		_ = t.sync() // The results before it are shown first. A failure ends the reply.
		t.emit(Event{Kind: TextEvent, Text: blank.String() + text})
		blank.Reset()
	}
}

// complete is the only call of the model, which need not wait until the last results are on the disk. The caller stores the usage.
func (t *turn) complete(ctx context.Context, request llm.Request, onText func(string)) (llm.Reply, error) {
	if err := t.budget.MaySpend(); err != nil {
		return llm.Reply{}, err
	}
	request.Notify, request.Passing, request.Unheard = t.tell, t.passing, !t.effects.OwnerAlone()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if last, _ := t.lastMessage(); last.ID == 0 {
		go func(sync func() error) {
			if err := sync(); err != nil {
				cancel(err)
			}
		}(t.sync)
	}
	reply, err := t.model.Complete(ctx, request, onText)
	t.answer.Spending.Add(reply.Usage)
	t.effects.Spent(reply.Usage)
	if strings.TrimSpace(reply.Message.Text) == "" {
		reply.Message.Text = ""
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

// count stores usage that came with no message.
func (t *turn) count(usage llm.Usage) error {
	if usage.Prompt()+usage.Output == 0 {
		return nil
	}
	return t.store(usage)
}
