// Package agent is the turn loop: it shows a conversation to the model, runs the tools that the model
// calls, and goes on until the model has an answer.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"baihu/internal/authority"
	"baihu/internal/budget"
	"baihu/internal/effect"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/store"
	"baihu/internal/tool"
)

// Model is a model that knows its own size.
type Model interface {
	llm.Model
	// ContextWindow is in tokens.
	ContextWindow() int
}

// Agent answers messages. It is safe for concurrent use on different conversations.
type Agent struct {
	machine *effect.Machine
	sources []tool.Source
	budget  budget.Daily
	model   Model
	// Cheaper, which may be nil, returns the model for helpers that need no better.
	Cheaper func(context.Context) (Model, error)
}

// New returns an agent that has the tools of sources.
func New(machine *effect.Machine, sources []tool.Source, daily budget.Daily, model Model) *Agent {
	return &Agent{machine: machine, sources: sources, budget: daily, model: model}
}

// Input is a message to the agent. Its JSON form waits in the inbox.
type Input struct {
	Conversation string `json:"conversation"`
	authority.Origin
	// Typed is what the owner wrote. Attached is text from anywhere else, such as a pipe (N6).
	Typed    string      `json:"typed,omitempty"`
	Attached string      `json:"attached,omitempty"`
	Images   []llm.Image `json:"images,omitempty"`
	Files    []File      `json:"files,omitempty"`
	// Model, if set, names another model of the configured provider, which the owner has chosen.
	Model string `json:"model,omitempty"`
	// Earlier is history that a client kept itself. It goes before the message.
	Earlier []Earlier `json:"earlier,omitempty"`
	// Helper is set if the turn is one.
	Helper *effect.Helper `json:"helper,omitempty"`
	// Report, if set, is a background helper's. It is the answer, and no model is asked.
	Report string `json:"report,omitempty"`

	// Inbox is the inbox item that holds the message, or 0.
	Inbox int64 `json:"-"`
	// Resume, if set, is the ID under which the message is stored already: a turn for it was cut
	// short, and is to be carried on.
	Resume int64 `json:"-"`
	// Asking is set with Resume to the conversation's last message, if the turn was only waiting for an answer then.
	Asking int64 `json:"-"`
	// Steering may be nil.
	Steering Steering `json:"-"`
	// Approver is nil where nobody can answer.
	Approver gate.Approver `json:"-"`
	// Observe hears of the turn's progress, and Stored of each message once it is safe, one at a time.
	// Either may be nil.
	Observe func(Event)         `json:"-"`
	Stored  func(store.Message) `json:"-"`
	// Live, which may be nil, gets the output of commands as it comes, from several at once.
	Live io.Writer `json:"-"`
	// Complete, which may be nil, is offered an answer after which nothing is left to fail. What it returns
	// is stored with the answer, and is safe if the turn ends with no error.
	Complete func(Answer) *store.Completion `json:"-"`
	// Detach, which may be nil, has a helper run after the turn, and after a restart.
	Detach func(Input) error `json:"-"`

	// parent is the turn that waits for this helper.
	parent *effect.Turn
}

// Earlier is a message of a history that baihu did not see happen.
type Earlier struct {
	llm.Message
	// Typed is set if the owner wrote its text.
	Typed bool `json:"typed,omitempty"`
}

// Errors that front ends tell apart.
var (
	// ErrShutdown, as the cause of a turn's context, leaves the turn fit to be carried on if it can be.
	// Only then does [Agent.Answer] return it.
	ErrShutdown = errors.New("baihu is shutting down")
	// ErrInterrupted says that an action may or may not have taken effect.
	ErrInterrupted = errors.New("baihu was stopped in the middle of an action")
	// ErrEmpty says that there was nothing to answer.
	ErrEmpty = errors.New("the message is empty")
	// ErrEmptyReply says that the model gave neither text nor a call.
	ErrEmptyReply = errors.New("the model's answer was empty")
)

// Event is a piece of a turn's progress.
type Event struct {
	Kind EventKind `json:"kind"`
	// Text is a piece of the reply, a call's main argument, a call's result, or a notice.
	Text   string `json:"text"`
	CallID string `json:"call_id,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Diff   string `json:"diff,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Posted is set if the call left something in the outbox for the turn's chat.
	Posted bool `json:"-"`
	// ForChat is set on a notice of what the turn is waiting for, if the turn's chat may see it.
	ForChat bool `json:"-"`
}

// EventKind says what an event is about.
type EventKind string

// The kinds of event.
const (
	TextEvent   EventKind = "text"
	CallEvent   EventKind = "call"
	ResultEvent EventKind = "result"
	NoticeEvent EventKind = "notice"
)

// Answer is the outcome of a turn. If the turn failed, Text is at most a part of an answer.
type Answer struct {
	Text            string
	Provider, Model string
	Steps           int
	Spending        store.Spending
	// Notices are what baihu itself has to tell the owner, unless that has gone to a chat.
	Notices []string
	// Refused says why actions were.
	Refused []string
	// Acted is set if a turn that nobody attends may have changed something.
	Acted bool
}

// turn is the handling of one message.
type turn struct {
	*Agent
	effects      *effect.Turn
	conversation *store.Conversation
	system       string
	tools        tool.Set
	// first is the ID of the message that began the turn, and message that of the latest which it answers.
	first, message int64
	// inbox is [Input.Inbox].
	inbox    int64
	steering Steering
	approver gate.Approver
	detach   func(Input) error
	// chosenModel is [Input.Model].
	chosenModel string
	// request is the text of those messages, once they have been summarised away.
	request string
	// cut is what the model is not shown, while it is not yet known whether that helps.
	cut *cut
	// told holds what the owner has been told in this turn.
	told     []string
	answer   Answer
	failures failures

	// sync returns once all that has been added to the conversation is safe.
	sync func() error

	// observing guards helpersSpent too.
	observing    sync.Mutex
	helpersSpent store.Spending
	searches     []llm.Usage
	observe      func(Event)
	stored       func(store.Message)
	live         io.Writer
	// completion is [Input.Complete].
	completion func(Answer) *store.Completion
}

func (t *turn) emit(event Event) {
	if t.observe != nil {
		t.observing.Lock()
		defer t.observing.Unlock()
		t.observe(event)
	}
}

func (t *turn) notify(text string) {
	t.emit(Event{Kind: NoticeEvent, Text: t.machine.Redactor.Redact(text)})
}

// passing says what the turn is waiting for.
func (t *turn) passing(text string) {
	t.emit(Event{Kind: NoticeEvent, Text: t.machine.Redactor.Redact(text), ForChat: t.effects.OwnerAlone()})
}

// tell says, once in a turn, what the owner must not miss.
func (t *turn) tell(text string) {
	if !slices.Contains(t.told, text) {
		t.told = append(t.told, text)
		t.effects.Tell(text)
	}
}

// Answer runs one turn with an authority, which the conversation may narrow. However it ends, the stored
// conversation can be continued.
func (a *Agent) Answer(ctx context.Context, given authority.Authority, in Input) (Answer, error) {
	release, err := a.machine.Store.Claim("conversation " + in.Conversation)
	if err != nil {
		return Answer{}, fmt.Errorf("the conversation %q cannot be opened: %w", in.Conversation, err)
	}
	defer release()
	if in.Helper != nil {
		var end func()
		if a, ctx, end, err = a.asHelper(ctx, in); err != nil {
			return Answer{}, err
		}
		defer end()
		given = given.Narrow(in.Helper.Limits...)
	}
	t := &turn{
		Agent: a, inbox: in.Inbox, steering: in.Steering, approver: in.Approver, detach: in.Detach, chosenModel: in.Model,
		observe: in.Observe, stored: in.Stored, live: in.Live, completion: in.Complete, failures: failures{}, sync: func() error { return nil },
	}
	if err := t.begin(given, in); err != nil {
		return Answer{}, err
	}
	err = t.run(ctx, in)
	if err != nil && ctx.Err() != nil && !errors.Is(context.Cause(ctx), ErrShutdown) {
		err = errors.Join(err, t.closeStopped())
	}
	var endErr error
	t.answer.Notices, endErr = t.effects.End()
	err = cmp.Or(err, t.sync())
	t.answer.Refused = t.effects.Refused()
	t.answer.Spending.Join(t.helpersSpent)
	return t.answer, errors.Join(err, endErr)
}

// begin opens the conversation, and the turn's use of the machine.
func (t *turn) begin(given authority.Authority, in Input) (err error) {
	if t.conversation, err = t.machine.Store.Conversation(in.Conversation); err != nil {
		return err
	}
	c, unattended := t.conversation, in.Helper != nil || in.From.Route == authority.Schedule
	if !c.IsStored() {
		c.Audience, c.Place, c.From, c.Unattended = given.Audience(), store.PlaceOf(given), in.From, unattended
	} else if given, err = given.Join(c.Audience); err != nil {
		return hint.With(fmt.Errorf("the conversation %q cannot be continued here (H5): %w", in.Conversation, err), "start another")
	} else if c.Unattended && !unattended {
		err = t.machine.Store.Attend(c)
	}
	caller := effect.Caller{Caller: gate.Caller{Authority: given, Conversation: in.Conversation, Inbox: in.Inbox}, Notify: t.notify, Helpers: t, Search: t.searcher()}
	if in.Approver != nil {
		caller.Approver = steeredApprover{t}
	}
	if in.Helper != nil {
		caller, c.Payer = caller.AsHelper(in.Helper, in.parent), in.Helper.Parent
	}
	t.effects = t.machine.Begin(caller)
	return err
}

func (t *turn) run(ctx context.Context, in Input) error {
	var unasked []llm.ToolCall
	if last, _ := t.lastMessage(); in.Asking != 0 && in.Asking == last.ID {
		t.message, unasked = in.Resume, unanswered(t.conversation.Messages)
	} else if in.Resume != 0 {
		if answered, err := t.resume(in.Resume); answered || err != nil {
			return err
		}
	} else if err := t.accept(ctx, in); err != nil {
		return err
	}
	if in.Report != "" {
		return t.report(in.Report)
	}
	if err := t.inheritReads(in); err != nil {
		return err
	}
	if err := t.effects.Recover(ctx); err != nil {
		return err
	}
	t.first = t.message
	t.prepare(ctx)
	if last, _ := t.lastMessage(); len(unasked) > 0 || last.Role == llm.Tool {
		if err := t.act(ctx, unasked); err != nil {
			return err
		}
	}
	return t.loop(ctx)
}

// store adds messages to the conversation, with the usage of the model call that made them.
func (t *turn) store(usage llm.Usage, messages ...store.Message) error {
	t.storeSoon(usage, messages...)
	return t.sync()
}

// storeSoon leaves the waiting to the next call of t.sync. So a reply shares one sync with the audit
// record of its first call, or of the turn's end. Nothing is stored after what could not be.
func (t *turn) storeSoon(usage llm.Usage, messages ...store.Message) {
	if t.sync() != nil {
		return
	}
	finish := t.machine.Store.AppendSoon(t.conversation, usage, messages...)
	t.sync = sync.OnceValue(func() error {
		err := finish()
		if err == nil && t.stored != nil {
			t.observing.Lock()
			defer t.observing.Unlock()
			for _, message := range messages {
				t.stored(message)
			}
		}
		return err
	})
}

func (t *turn) loop(ctx context.Context) error {
	maxSteps := t.machine.Config.Agent.MaxSteps
	for t.answer.Steps < maxSteps {
		t.answer.Steps++
		reply, err := t.step(ctx)
		if err != nil {
			return err
		}
		if len(reply.Calls) == 0 {
			return nil
		}
		t.answer.Text = ""
		if err := t.act(ctx, reply.Calls); err != nil {
			return err
		}
	}
	return hint.With(fmt.Errorf("the turn ended at its limit of %d steps (A6), before the task was done", maxSteps),
		"say \"continue\" in the same conversation, or raise agent.max_steps")
}

// act runs the calls that a reply has left, and then takes the messages that have come meanwhile.
func (t *turn) act(ctx context.Context, calls []llm.ToolCall) error {
	err := t.runCalls(ctx, calls)
	if errors.Is(err, ErrShutdown) && !errors.Is(err, errShutdownWhileAsking) {
		return interrupted(calls)
	} else if err == nil {
		t.steer(ctx)
	}
	return err
}
