package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/store"
	"baihu/internal/tool"
)

// brokeOff ends a stored reply that is not whole.
const brokeOff = "\n[this answer broke off here]"

// These stand in for an answer that never came, so that the next message is not read as part of the last.
const (
	noAnswer    = "[no answer was given to this]"
	stoppedHere = "[stopped here; the rest of this request is not to be done unless it is asked for again]"
)

// compose makes the message to be stored, and saves its files.
func (t *turn) compose(ctx context.Context, in Input) (store.Message, error) {
	if err := t.saveAttachments(ctx, &in); err != nil {
		return store.Message{}, err
	}
	redact := t.machine.Redactor.Redact
	typed := redact(in.Typed)
	message := store.Message{Typed: len(typed), Typist: t.effects.Authority().Actor(), Inbox: in.Inbox, Message: llm.Message{Role: llm.User, Text: typed, Images: in.Images}}
	if in.Attached != "" && typed != "" {
		message.Text += "\n\n"
	}
	message.Text += redact(in.Attached)
	if strings.TrimSpace(message.Text) == "" && len(in.Images) == 0 {
		return message, ErrEmpty
	}
	if err := t.fitsAlone(message.Message); err != nil {
		return message, tooLong(err)
	}
	return message, nil
}

// accept stores the message that begins a turn.
func (t *turn) accept(ctx context.Context, in Input) error {
	message, err := t.compose(ctx, in)
	if err != nil {
		return err
	}
	t.settleWorkspace()
	if last, ok := t.lastMessage(); ok && last.Role == llm.User && last.Text == message.Text && reflect.DeepEqual(last.Images, message.Images) {
		if err := t.machine.Store.Withdraw(last.ID); err != nil {
			return err
		}
		t.conversation.Messages = t.conversation.Messages[:len(t.conversation.Messages)-1]
	}
	calls := unanswered(t.conversation.Messages)
	if len(calls) > 0 {
		t.effects.Remind(interrupted(calls).Error())
	}
	messages := lostResults(calls)
	if last, ok := t.lastMessage(); ok && last.Role == llm.User {
		messages = append(messages, standIn(noAnswer))
	}
	for _, earlier := range in.Earlier {
		stored := store.Message{Message: earlier.Message}
		if stored.Text = t.machine.Redactor.Redact(stored.Text); earlier.Typed {
			stored.Typed = len(stored.Text)
		}
		messages = append(messages, stored)
	}
	if in.Report != "" { // No model reads it now, and the chat may have gone on to another conversation.
		return t.store(llm.Usage{}, append(messages, message)...)
	}
	return t.storeAsked(ctx, append(messages, message))
}

// inheritReads keeps a client's copy of a conversation from losing the note of what the original had read (N5).
func (t *turn) inheritReads(in Input) error {
	var answers []string
	for _, earlier := range in.Earlier {
		if earlier.Role == llm.Assistant {
			answers = append(answers, strings.TrimSpace(earlier.Text))
		}
	}
	if len(answers) == 0 {
		return nil
	}
	originals, err := t.machine.Store.MarkedSourcesOf(in.From.Route, answers)
	return cmp.Or(err, t.machine.Store.TakeOverReads(t.conversation, originals))
}

// storeAsked stores messages that end with one to be answered, and what the model should know with that.
func (t *turn) storeAsked(ctx context.Context, messages []store.Message) error {
	asked := &messages[len(messages)-1]
	recalled, noteShown, err := t.recollect(ctx, asked.Text)
	if err != nil {
		return err
	}
	asked.Recalled = t.preface(recalled)
	if err := t.store(llm.Usage{}, messages...); err != nil {
		return err
	}
	t.message, t.conversation.Aside = t.conversation.Messages[len(t.conversation.Messages)-1].ID, ""
	return noteShown()
}

func (t *turn) settleWorkspace() {
	own, here := t.conversation.Workspace, t.machine.Config.WorkspaceDir
	if own == "" {
		t.conversation.Workspace = here
	} else if own != here && t.conversation.Place == store.Local {
		t.notify("this conversation's workspace is " + own + ", but this turn works in " + here)
	}
}

func (t *turn) lastMessage() (store.Message, bool) {
	if count := len(t.conversation.Messages); count > 0 {
		return t.conversation.Messages[count-1], true
	}
	return store.Message{}, false
}

func standIn(text string) store.Message {
	return store.Message{Message: llm.Message{Role: llm.Assistant, Text: text}}
}

// IsStandIn reports whether a message is baihu's own word to the model, in place of an answer.
func IsStandIn(m llm.Message) bool {
	return m.Role == llm.Assistant && len(m.Calls) == 0 && (m.Text == noAnswer || m.Text == stoppedHere)
}

// closeStopped keeps a later turn from carrying out what was stopped.
func (t *turn) closeStopped() error {
	if err := t.sync(); err != nil || t.message == 0 {
		return err
	}
	switch last, _ := t.lastMessage(); {
	case last.Role == llm.User && t.message == cmp.Or(t.first, t.message):
		return t.machine.Store.Withdraw(t.message)
	case last.Role == llm.Assistant:
		return nil
	}
	return t.store(llm.Usage{}, standIn(stoppedHere))
}

func (t *turn) fitsAlone(message llm.Message) error {
	if tokens, window := messageBytes(message)/usualBytesPerToken, t.model.ContextWindow(); tokens > window {
		return fmt.Errorf("%w: the message is about %d tokens, and the model takes %d", llm.ErrContextFull, tokens, window)
	}
	return nil
}

func tooLong(err error) error {
	return hint.With(err, "put long text in a file in the workspace, where it can be read in pages, or set context_window if the model takes more")
}

// resume picks up the turn for a stored message. It goes on only if it was waiting for the model: if
// an action was under way, a model might run it again, so the owner is told instead (R3).
func (t *turn) resume(message int64) (answered bool, _ error) {
	t.message = message
	messages := t.conversation.Messages
	if slices.ContainsFunc(messages, func(m store.Message) bool { return m.ID > message && m.Role == llm.User }) {
		return false, errors.New("baihu was stopped before it had answered, and the conversation has gone on since")
	}
	if last, ok := t.lastMessage(); ok && last.ID < message || !ok && t.conversation.Summary == "" {
		return false, errors.New("the model would not take the message, and baihu was stopped before it had said so")
	}
	// A second crash may have come after the results were given up, and before the owner was told.
	known := messages
	for len(known) > 0 && known[len(known)-1].Role == llm.Tool && known[len(known)-1].Text == lostResult {
		known = known[:len(known)-1]
	}
	if calls := unanswered(known); len(calls) > 0 {
		return false, errors.Join(interrupted(calls), t.store(llm.Usage{}, lostResults(unanswered(messages))...))
	}
	if len(messages) == 0 || messages[len(messages)-1].Role != llm.Assistant {
		return false, nil
	}
	var broken bool
	if t.answer.Text, broken = strings.CutSuffix(messages[len(messages)-1].Text, brokeOff); broken {
		return true, llm.ErrCutOff
	}
	return true, nil
}

// unanswered returns the calls of the last reply that have no result. Results are stored in order.
func unanswered(messages []store.Message) []llm.ToolCall {
	for i, message := range slices.Backward(messages) {
		if message.Role != llm.Tool {
			return message.Calls[min(len(messages)-1-i, len(message.Calls)):]
		}
	}
	return nil
}

const lostResult = "baihu stopped before it had a result. The call may or may not have run; check before repeating it."

func lostResults(calls []llm.ToolCall) []store.Message {
	var messages []store.Message
	for _, call := range calls {
		messages = append(messages, resultMessage(call, tool.Result{Text: lostResult, Failed: true}))
	}
	return messages
}

func interrupted(calls []llm.ToolCall) error {
	described := make([]string, len(calls))
	for i, call := range calls {
		described[i] = call.Name + " " + clip(call.Arguments, 300)
	}
	return hint.With(fmt.Errorf("%w, which may or may not have taken effect and is not run again: %s", ErrInterrupted, strings.Join(described, "; ")),
		"check what it did, then say how to go on")
}
