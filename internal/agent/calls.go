package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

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
	// prepared is nil if the call could not be understood, and then result says why.
	prepared tool.Call
	maxBytes int
	result   tool.Result
	fault    error
}

// runCalls gives every call a result, whatever happens. Calls that only observe run side by side.
// The others run alone and in order, since a model expects `git add` to come before `git commit`.
func (t *turn) runCalls(ctx context.Context, calls []llm.ToolCall) error {
	pending := make([]*pendingCall, len(calls))
	maxBytes := min(max(t.model.ContextWindow()*cautiousBytesPerToken/max(8, 2*len(calls)), minResultBytes), maxResultBytes)
	for i, call := range calls {
		prepared, err := t.tools.Prepare(call)
		if pending[i] = (&pendingCall{ToolCall: call, prepared: prepared, maxBytes: maxBytes}); err != nil {
			pending[i].prepared, pending[i].result = nil, tool.Result{Text: err.Error(), Failed: true}
		}
	}
	t.actions.AskTogether(ctx, func() {
		for _, call := range pending {
			if call.prepared != nil && len(pending) > 1 {
				_, _ = call.prepared.Run(ctx, tool.Env{Turn: t.actions, MaxBytes: call.maxBytes}) // It stops at the gate.
			}
		}
	})
	var stop error
	for len(pending) > 0 {
		group := pending[:t.groupSize(pending)]
		pending = pending[len(group):]
		var running sync.WaitGroup
		t.ready = sync.OnceValue(func() error {
			err := t.sync()
			for _, call := range group {
				t.announce(call)
			}
			return err
		})
		for _, call := range group[1:] {
			running.Go(func() { t.runCall(ctx, call, stop) })
		}
		t.runCall(ctx, group[0], stop)
		running.Wait()
		err := t.ready() // A call may have failed before it came to the gate.
		if t.ready = func() error { return t.sync() }; err != nil {
			return err
		}

		messages := make([]store.Message, len(group))
		for i, call := range group {
			messages[i] = resultMessage(call.ToolCall, call.result)
			t.emit(Event{Kind: ResultEvent, CallID: call.ID, Tool: call.Name, Text: call.result.Text, Diff: call.result.Diff, Failed: call.result.Failed, Posted: call.result.Posted})
			if stop == nil {
				stop = errors.Join(call.fault, context.Cause(ctx))
			}
			if stop == nil {
				stop = t.failures.record(call)
			}
		}
		if err := t.store(llm.Usage{}, messages...); err != nil {
			return err
		}
	}
	return stop
}

func (t *turn) groupSize(pending []*pendingCall) int {
	size := 0
	for len(pending) > 1 && size < min(len(pending), maxParallelCalls) && (pending[size].prepared == nil || pending[size].prepared.Observes(t.gate)) {
		size++
	}
	return max(size, 1)
}

func (t *turn) announce(call *pendingCall) {
	event := Event{Kind: CallEvent, CallID: call.ID, Tool: call.Name}
	if call.prepared != nil {
		event.Text = t.gate.Redactor.Redact(call.prepared.Summary())
	}
	t.emit(event)
}

// runCall runs a call unless the turn is stopping.
func (t *turn) runCall(ctx context.Context, call *pendingCall, stop error) {
	if call.prepared == nil {
		return
	}
	if stop != nil || ctx.Err() != nil {
		call.result = tool.Result{Text: "not run, because the turn ended first", Failed: true}
		return
	}
	result, err := call.prepared.Run(ctx, tool.Env{Turn: t.actions, MaxBytes: call.maxBytes})
	if _, isFault := errors.AsType[gate.Fault](err); isFault {
		call.fault = err
	}
	if err != nil && ctx.Err() != nil {
		err = errors.New("stopped by the owner before it finished")
	}
	if err != nil {
		result.Text, result.Failed = strings.TrimLeft(strings.TrimRight(result.Text, "\n")+"\n"+err.Error(), "\n"), true
	}
	result.Text = t.gate.Redactor.Redact(result.Text)
	call.result = result
}

func resultMessage(call llm.ToolCall, result tool.Result) store.Message {
	return store.Message{Message: llm.Message{Role: llm.Tool, CallID: call.ID, Text: result.Text, Failed: result.Failed}}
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
