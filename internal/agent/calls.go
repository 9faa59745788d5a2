package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"baihu/internal/effect"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/store"
	"baihu/internal/tool"
)

const (
	// maxParallelCalls is how many calls that only observe run at once.
	maxParallelCalls = 8
	// A result takes at most an eighth of the context, and those of one reply half, within these bounds.
	minResultBytes, maxResultBytes = 2_000, 32_000
)

// pendingCall is a call on its way from the model to a result.
type pendingCall struct {
	llm.ToolCall
	summary string
	plan    effect.Plan
	result  tool.Result
	fault   error
}

// runCalls gives every call a result, whatever happens. Calls that only observe run side by side.
// The others run alone and in order, since a model expects `git add` to come before `git commit`.
func (t *turn) runCalls(ctx context.Context, calls []llm.ToolCall) error {
	pending := t.plan(calls)
	forget, err := t.askTogether(ctx, pending)
	if err != nil {
		return err
	}
	defer forget()
	var stop error
	for len(pending) > 0 {
		group := pending[:t.groupSize(pending)]
		pending = pending[len(group):]
		if err := t.runGroup(ctx, group, stop != nil); err != nil {
			return err
		}
		if slices.ContainsFunc(group, func(call *pendingCall) bool { return errors.Is(call.fault, errShutdownWhileAsking) }) {
			return errShutdownWhileAsking
		}
		messages := make([]store.Message, len(group))
		for i, call := range group {
			messages[i] = resultMessage(call.ToolCall, call.result)
			t.emit(Event{Kind: ResultEvent, CallID: call.ID, Tool: call.Name, Text: call.result.Text, Diff: call.result.Diff, Failed: call.result.Failed, Posted: call.result.Posted})
			if stop == nil {
				stop = errors.Join(call.fault, context.Cause(ctx))
			}
			if stop == nil && (!t.isSteered() || t.followsParent()) {
				stop = t.failures.record(call)
			}
		}
		t.countSearches()
		t.storeSoon(llm.Usage{}, messages...)
		if len(pending) == 0 && stop == nil && t.effects.Observes(group[0].plan) {
			return nil // Nothing has changed, so these can go to the disk while the model reads them.
		}
		if err := t.sync(); err != nil {
			return err
		}
	}
	return stop
}

func (t *turn) plan(calls []llm.ToolCall) []*pendingCall {
	env := tool.Env{
		MaxBytes: min(max(t.model.ContextWindow()*cautiousBytesPerToken/max(8, 2*len(calls)), minResultBytes), maxResultBytes),
		Redactor: t.machine.Redactor, Zone: t.machine.Zone, CreateOutput: t.effects.CreateOutput, Earlier: t.earlierResult, OpenDocument: t.effects.OpenDocument, Live: t.live,
	}
	pending := make([]*pendingCall, len(calls))
	for i, call := range calls {
		if decoded, err := t.tools.Decode(call); err != nil {
			pending[i] = &pendingCall{ToolCall: call, plan: effect.Failure(err)}
		} else {
			pending[i] = &pendingCall{ToolCall: call, summary: t.machine.Redactor.Redact(decoded.Summary()), plan: decoded.Plan(env)}
		}
	}
	return pending
}

// askTogether puts the questions of a reply's calls as one, if there are several.
func (t *turn) askTogether(ctx context.Context, pending []*pendingCall) (forget func(), _ error) {
	var asking []effect.Step
	for i := 0; i < len(pending) && len(pending) > 1 && t.effects.CanAsk(); i++ {
		if step := t.effects.Examine(ctx, pending[i].Name, pending[i].plan); step.NeedsAnswer() {
			asking = append(asking, step)
		}
	}
	if len(asking) < 2 || t.isSteered() {
		return func() {}, nil
	}
	if err := t.sync(); err != nil {
		return nil, err
	}
	err := t.asking(ctx, true, func(ctx context.Context) { forget = t.effects.AskTogether(ctx, asking) })
	return forget, err
}

func (t *turn) groupSize(pending []*pendingCall) int {
	size := 0
	for len(pending) > 1 && size < min(len(pending), maxParallelCalls) && t.effects.Observes(pending[size].plan) {
		size++
	}
	return max(size, 1)
}

// runGroup runs calls side by side, unless the turn is stopping. Its error says that their reply could not be stored.
func (t *turn) runGroup(ctx context.Context, group []*pendingCall, stopping bool) error {
	ready := sync.OnceValue(func() error {
		err := t.sync()
		for _, call := range group {
			t.emit(Event{Kind: CallEvent, CallID: call.ID, Tool: call.Name, Text: call.summary})
		}
		return err
	})
	finish := func(call *pendingCall) {
		if stopping || ctx.Err() != nil {
			call.result = tool.Result{Text: "not run, because the turn ended first", Failed: true}
			return
		}
		result, err := t.runCall(ctx, call, len(group) == 1, ready)
		if _, isFault := errors.AsType[gate.Fault](err); isFault || errors.Is(err, errShutdownWhileAsking) {
			call.fault = err
		}
		if err != nil && ctx.Err() != nil {
			err = errors.New("stopped by the owner before it finished")
		}
		if err != nil {
			result.Text, result.Failed = strings.TrimLeft(strings.TrimRight(result.Text, "\n")+"\n"+err.Error(), "\n"), true
		}
		result.Text = t.machine.Redactor.Redact(result.Text)
		call.result = result
	}
	var running sync.WaitGroup
	for _, call := range group[1:] {
		running.Go(func() { finish(call) })
	}
	finish(group[0])
	running.Wait()
	return ready()
}

// runCall has the call stored and shown before anybody is asked and before it runs, so that a crash never
// repeats it (R3). Otherwise that waits until the gate has recorded it, and the two share one sync.
func (t *turn) runCall(ctx context.Context, call *pendingCall, alone bool, ready func() error) (tool.Result, error) {
	if err := t.overtaken(call); err != nil {
		return tool.Result{}, err
	}
	var run func(context.Context) (tool.Result, error)
	var err error
	if step := t.effects.Examine(ctx, call.Name, call.plan); !step.NeedsAnswer() {
		run, err = step.Admit(ctx)
	} else if fault := ready(); fault != nil {
		return tool.Result{}, fault
	} else if fault := t.asking(ctx, alone, func(ctx context.Context) { run, err = step.Admit(ctx) }); fault != nil {
		return tool.Result{}, fault
	}
	if err = cmp.Or(err, ready()); err != nil {
		return tool.Result{}, err
	}
	if t.conversation.Unattended && !t.effects.Observes(call.plan) {
		t.answer.Acted = true
	}
	return run(ctx)
}

func resultMessage(call llm.ToolCall, result tool.Result) store.Message {
	return store.Message{Message: llm.Message{Role: llm.Tool, CallID: call.ID, Text: result.Text, Images: result.Images, Failed: result.Failed}}
}

// maxRepeats is how often one call may fail with nothing changed in between.
const maxRepeats = 3

// failures counts how often each call has failed since a call last succeeded in changing something.
// Rerunning failing tests after each edit is work; rerunning them with no edit is a loop.
type failures map[llm.ToolCall]int

func (f failures) record(call *pendingCall) error {
	if !call.result.Failed {
		if call.result.Changed {
			clear(f)
		}
		return nil
	}
	key := llm.ToolCall{Name: call.Name, Arguments: call.Arguments}
	// Only the spacing between values is ignored: an edit tried with other indentation is another call.
	if compact := new(bytes.Buffer); json.Compact(compact, []byte(call.Arguments)) == nil {
		key.Arguments = compact.String()
	}
	if f[key]++; f[key] < maxRepeats {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(call.result.Text), "\n")
	return hint.With(fmt.Errorf("the turn ended because the model repeated one failing %.100s call %d times (A6): %.300s", call.Name, maxRepeats, lines[len(lines)-1]),
		"tell it what to do differently")
}
