package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/backoff"
	"baihu/internal/hint"
	"baihu/internal/job"
	"baihu/internal/llm"
	"baihu/internal/llm/wire"
	"baihu/internal/policy"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// State is how far a turn has come.
type State string

// The states of a turn.
const (
	Waiting State = "waiting"
	Running State = "running"
	Done    State = "done"
)

// Turn is the handling of one accepted message.
type Turn struct {
	ID           int64  `json:"id"`
	Conversation string `json:"conversation"`
	State        State  `json:"state"`
	// Message is the ID under which the conversation has taken the message. An [Event] leaves it out.
	Message int64 `json:"message,omitempty"`
	// Result is set once it is done.
	Result *Result `json:"result,omitempty"`
}

// Result is how a turn ended. Its JSON form is stored.
type Result struct {
	// Response is only a part of an answer if there is a Failure.
	Response string         `json:"response"`
	Model    string         `json:"model"`
	Usage    store.Spending `json:"usage"`
	Failure  *Failure       `json:"failure,omitempty"`
	// Notices are what baihu itself has to tell the owner.
	Notices []string `json:"notices,omitempty"`
	// Refused says why actions were. Only a schedule's run has it.
	Refused []string `json:"refused,omitempty"`
	// Repeatable is likewise, and set if the model was not to be had and nothing has been changed.
	Repeatable bool `json:"repeatable,omitempty"`
	// Joined is the ID of the turn that the message was added to, if it had none of its own.
	Joined int64 `json:"joined,omitempty"`
}

// Postscript is the notices as text to go after the response, or "".
func (r *Result) Postscript() (text string) {
	for _, notice := range r.Notices {
		text += "\n\n[baihu: " + notice + "]"
	}
	return text
}

// Failure is why a turn has no whole answer.
type Failure struct {
	Code    FailureCode `json:"code"`
	Message string      `json:"message"`
	Hint    string      `json:"hint,omitempty"`
}

func (f *Failure) Error() string {
	if f.Hint == "" {
		return f.Message
	}
	return f.Message + " (" + f.Hint + ")"
}

// FailureCode is the kind of a failure.
type FailureCode string

// The kinds of failure.
const (
	Stopped     FailureCode = "stopped"
	Interrupted FailureCode = "interrupted"
	OverBudget  FailureCode = "budget_exceeded"
	TooLong     FailureCode = "context_length_exceeded"
	ModelFailed FailureCode = "model_error"
	TurnFailed  FailureCode = "turn_failed"
)

// ErrStopped is the cause when the owner has stopped a turn.
var ErrStopped = errors.New("stopped")

func failureCode(err error) FailureCode {
	refusal, _ := errors.AsType[policy.Refusal](err)
	_, fromModel := errors.AsType[*wire.Failure](err)
	switch {
	case errors.Is(err, ErrStopped), errors.Is(err, job.ErrStopped):
		return Stopped
	case errors.Is(err, agent.ErrInterrupted):
		return Interrupted
	case refusal.Rule == "A6":
		return OverBudget
	case errors.Is(err, llm.ErrContextFull):
		return TooLong
	case fromModel, errors.Is(err, llm.ErrCutOff), errors.Is(err, agent.ErrEmptyReply):
		return ModelFailed
	}
	return TurnFailed
}

// isOutage reports whether a turn failed for want of a model, and not for anything that it says.
func isOutage(err error) bool {
	failure, fromModel := errors.AsType[*wire.Failure](err)
	return failureCode(err) == OverBudget || fromModel && failure.IsOutage()
}

func turnOf(stored store.InboxItem) (Turn, error) {
	turn := Turn{ID: stored.ID, Conversation: stored.Conversation, State: Waiting, Message: stored.Message}
	if stored.Message != 0 {
		turn.State = Running
	}
	if stored.Result == nil {
		return turn, nil
	}
	turn.State = Done
	err := json.Unmarshal(stored.Result, &turn.Result)
	return turn, err
}

const (
	// maxRestarts keeps a message that brings baihu down from doing so for ever.
	maxRestarts = 3
	// The waits while another process has the conversation.
	firstRetry, longestRetry = 50 * time.Millisecond, 2 * time.Second
)

func (in *Inbox) work(q *queue, it *item) {
	for it != nil {
		in.handle(q, it)
		in.mu.Lock()
		in.drop(q, it)
		if q.partial, q.quiet, q.joined = nil, nil, nil; len(q.items) > 0 {
			it = q.items[0]
		} else {
			delete(in.queues, it.Conversation)
			it = nil
		}
		in.mu.Unlock()
	}
}

// drop takes a finished item out of its queue. It needs in.mu.
func (in *Inbox) drop(q *queue, it *item) {
	it.cancel(nil)
	delete(in.items, it.ID)
	it.end()
	q.items = slices.DeleteFunc(q.items, func(other *item) bool { return other == it })
}

func (in *Inbox) handle(q *queue, it *item) {
	started := time.Now()
	var answer agent.Answer
	var err error
	if it.request == nil {
		it.request = &Request{}
		err = in.Store.InboxRequest(it.ID, it.request)
	}
	if err == nil {
		answer, err = in.answer(q, it)
	}
	if errors.Is(err, agent.ErrShutdown) {
		in.leave(q)
		return
	}
	result := it.resultOf(answer)
	if it.request.From.Route == authority.Schedule {
		result.Refused, result.Repeatable = answer.Refused, isOutage(err) && !answer.Acted && it.Message == 0
	}
	attributes := []any{"turn", it.ID, "conversation", it.Conversation, "from", it.request.From.String(), "steps", answer.Steps, "ms", time.Since(started).Milliseconds()}
	if err != nil {
		result.Failure = &Failure{Code: failureCode(err), Message: in.Redact(err.Error()), Hint: in.Redact(hint.Of(err))}
		in.Log.Warn("a turn failed", append(attributes, "error", result.Failure.Message)...)
	} else {
		in.Log.Info("a turn is done", attributes...)
	}
	if helper := it.request.Helper; helper != nil && helper.Background {
		if err := in.passOnReport(it.request, result); errors.Is(err, agent.ErrShutdown) {
			return // The next start finds its answer stored.
		} else if err != nil {
			in.Log.Error("a helper's report is only in its own conversation", "conversation", it.Conversation, "error", err)
		}
	}
	if it.result = result; err != nil || it.completion == nil {
		in.finish(it)
		return
	}
	in.announce(it)
	in.Finished(it.doneTurn(), it.completion.Reply)
}

// leave keeps the messages behind a turn that is to be carried on from running before it.
func (in *Inbox) leave(q *queue) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, it := range q.items {
		it.cancel(agent.ErrShutdown)
	}
}

// resultOf puts first what the turn had done unasked before baihu was restarted (N5).
func (it *item) resultOf(answer agent.Answer) *Result {
	earlier := strings.FieldsFunc(it.Receipts, func(r rune) bool { return r == '\n' })
	return &Result{Response: answer.Text, Model: answer.Model, Usage: answer.Spending, Notices: slices.Concat(earlier, answer.Notices)}
}

func (in *Inbox) answer(q *queue, it *item) (answer agent.Answer, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			in.Log.Error("a turn panicked", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("baihu met a fault of its own: %v", cause)
		}
	}()
	switch {
	case it.Stopped && !it.isReport: // It may have lain between two that were stopped.
		return answer, errors.Join(ErrStopped, in.Store.Withdraw(it.Message))
	case it.Restarts >= maxRestarts:
		return answer, fmt.Errorf("baihu was stopped %d times while answering this message, and has given it up", it.Restarts+1)
	}
	input := it.request.Input
	input.Inbox, input.Resume, input.Asking = it.ID, it.Message, it.Asking
	progress := progress{in, q, it.cancel, Event{Turn: Turn{ID: it.ID, Conversation: it.Conversation, State: Running}, ReplyTo: it.request.ReplyTo, Unsent: it.request.Unsent}, ""}
	if input.Helper != nil {
		progress.helps = input.Helper.Parent
	}
	input.Observe, input.Stored, input.Live = progress.observe, progress.stored, progress
	input.Complete = func(answer agent.Answer) *store.Completion { return it.complete(it.resultOf(answer)) }
	if it.request.CanAsk {
		input.Approver = progress
	}
	if it.request.CanAsk && !it.request.Unsent {
		input.Detach = in.detach
	}
	if it.request.Steers {
		input.Steering = progress
	}
	var latest []store.Message
	if it.Message != 0 {
		// A turn that is carried on streams text before it has stored anything.
		if latest, err = in.Store.MessagesBefore(it.Conversation, math.MaxInt64, 1); err != nil {
			return answer, err
		}
	}
	progress.started(latest)
	for attempt := 1; it.ctx.Err() == nil; attempt++ {
		if answer, err = in.Answer(it.ctx, input); !errors.Is(err, store.ErrClaimed) {
			return answer, err
		}
		backoff.Sleep(it.ctx, backoff.Delay(attempt, firstRetry, longestRetry))
	}
	return answer, context.Cause(it.ctx)
}

// complete puts the result and the reply together, so that a crash gives both or neither.
func (it *item) complete(result *Result) *store.Completion {
	it.completion = &store.Completion{Item: it.ID, Ending: result.ending()}
	it.completion.Result, _ = json.Marshal(result)
	if to := it.request.ReplyTo; to.Channel != "" && !it.request.Unsent {
		it.completion.Reply = &store.Delivery{To: to, Content: store.Content{Text: result.text(it.request.Guest)}}
	}
	return it.completion
}

func (it *item) doneTurn() Turn {
	return Turn{ID: it.ID, Conversation: it.Conversation, State: Done, Result: it.result}
}

func (in *Inbox) announce(it *item) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.publish(Event{Turn: it.doneTurn(), ReplyTo: it.request.ReplyTo})
}

// finish stores a result that was not stored with the turn's last message.
func (in *Inbox) finish(it *item) {
	completion := it.complete(it.result)
	announce := sync.OnceFunc(func() { in.announce(it) })
	for attempt := 1; ; attempt++ {
		err := in.Store.Finish(completion)
		if err == nil {
			break
		}
		in.Log.Error("a result could not be stored", "turn", it.ID, "error", err)
		// A caller that waits gets the result anyway. It is still kept until the disk takes it, or the
		// next start would run a turn whose sender has been told that it failed.
		if completion.Reply == nil {
			announce()
			it.end()
		}
		if !backoff.Sleep(it.ctx, backoff.Delay(attempt, time.Second, time.Minute)) {
			completion.Reply = nil
			break
		}
	}
	announce()
	in.Finished(it.doneTurn(), completion.Reply)
}

func (r *Result) ending() store.Ending {
	ending := store.Ending{Notices: strings.Join(r.Notices, "\n")}
	if r.Failure != nil && r.Failure.Code == Stopped {
		ending.Failure = string(Stopped)
	} else if r.Failure != nil {
		ending.Failure = strings.TrimSpace(r.Failure.Message + "\n" + r.Failure.Hint)
	}
	return ending
}

// text is the result as a chat message.
func (r *Result) text(forGuest bool) string {
	switch {
	case r.Failure == nil:
		return r.Response + r.quotedNotices()
	case r.Failure.Code == Stopped:
		return "Stopped." + r.quotedNotices()
	case forGuest: // The cause may name the owner's machine, settings or spending.
		return strings.TrimSpace(r.Response + "\n\n⚠️ That could not be answered.")
	}
	return strings.TrimSpace(r.Response + "\n\n⚠️ " + r.Failure.Error() + r.quotedNotices())
}

// quotedNotices is [Result.Postscript] for a chat, which would take a notice's signs for markup.
func (r *Result) quotedNotices() string {
	if len(r.Notices) == 0 {
		return ""
	}
	return "\n\n" + schedule.Quoted(strings.Join(r.Notices, "\n"))
}
