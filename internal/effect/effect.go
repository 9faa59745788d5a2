// Package effect carries out what the gate permits. A tool names an effect as data, and its function is handed
// just what that effect gives: an open file, a page, a way to run one command. Nothing else can be reached from there.
package effect

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"baihu/internal/gate"
	"baihu/internal/llm"
	"baihu/internal/policy"
)

// Effect is something to be done, which gives a handle of type H. Only this package can define one.
type Effect[H any] interface {
	// observes reports whether it changes nothing, and so may run beside others that do not.
	observes(*Turn) bool
	// prepare finds the facts for the policy and changes nothing. With an error, the request may still name the action.
	prepare(ctx context.Context, t *Turn, tool string) (gate.Request, opener[H], error)
}

// opener makes the handle. If that is an [io.Closer], it is closed afterwards.
type opener[H any] func(context.Context, gate.Permit) (H, error)

// observing and changing are embedded in effects.
type (
	observing struct{}
	changing  struct{}
)

func (observing) observes(*Turn) bool { return true }
func (changing) observes(*Turn) bool  { return false }

// Result is what a call gives back.
type Result struct {
	// Text is for the model, and Diff for the owner.
	Text, Diff string
	Images     []llm.Image
	Failed     bool
	// Changed is set if files may differ now, and Posted if something waits in the outbox for the turn's chat.
	Changed, Posted bool
}

// Plan is an effect with the function that makes a result of it. Making one touches nothing.
type Plan struct {
	observes func(*Turn) bool
	prepare  func(ctx context.Context, t *Turn, tool string) (gate.Request, runner, error)
}

type runner func(context.Context, gate.Permit) (Result, error)

// NewPlan takes a run that returns its output even with an error, if there is any.
//
//go:noinline // A copy for each caller would add 100 KiB.
func NewPlan[H any](e Effect[H], run func(context.Context, H) (Result, error)) Plan {
	return Plan{e.observes, func(ctx context.Context, t *Turn, tool string) (gate.Request, runner, error) {
		request, open, err := e.prepare(ctx, t, tool)
		return request, func(ctx context.Context, permit gate.Permit) (Result, error) {
			handle, err := open(ctx, permit)
			if err != nil {
				return Result{}, err
			}
			if closer, closes := any(handle).(io.Closer); closes {
				defer closer.Close()
			}
			return run(ctx, handle)
		}, err
	}}
}

// Answer is a plan with no effect.
func Answer(result Result, err error) Plan {
	return Plan{observing{}.observes, func(context.Context, *Turn, string) (gate.Request, runner, error) {
		return gate.Request{}, func(context.Context, gate.Permit) (Result, error) { return result, nil }, err
	}}
}

// Failure is a plan for a call that cannot be made.
func Failure(err error) Plan { return Answer(Result{}, err) }

// Observes reports whether a plan changes nothing. Those that do not may run side by side, the others one after another.
func (t *Turn) Observes(plan Plan) bool { return plan.observes(t) }

// Step is a plan that has been judged as things stand now.
type Step struct {
	t       *Turn
	request gate.Request
	judged  gate.Judged
	run     runner
	err     error
}

// Examine judges the plan of a tool's call. It changes nothing, so it can be done ahead to learn the questions.
func (t *Turn) Examine(ctx context.Context, tool string, plan Plan) Step {
	s := Step{t: t}
	if s.request, s.run, s.err = plan.prepare(ctx, t, tool); s.err == nil && s.request.Effect != nil {
		s.request.Tool = cmp.Or(s.request.Tool, tool)
		s.request.Effect, s.request.Conversation = policy.Call{Tool: tool, Effect: s.request.Effect}, t.seen.Facts(ctx)
		s.judged = t.gate.Judge(s.request)
	}
	return s
}

// Decision is the policy's.
func (s Step) Decision() policy.Decision { return s.judged.Decision() }

// NeedsAnswer reports whether admitting the step would wait for somebody.
func (s Step) NeedsAnswer() bool { return s.t.gate.NeedsAnswer(s.judged) }

// maxTogether keeps a question short enough to be read.
const maxTogether = 10

// AskTogether puts the questions of a reply's calls as one. Each is examined again when its turn comes.
func (t *Turn) AskTogether(ctx context.Context, steps []Step) (forget func()) {
	judged := make([]gate.Judged, min(len(steps), maxTogether))
	for i := range judged {
		judged[i] = steps[i].judged
	}
	return t.gate.AskTogether(ctx, judged)
}

// Admit takes a step through the gate. It returns the one way to run it.
func (s Step) Admit(ctx context.Context) (run func(context.Context) (Result, error), _ error) {
	var permit gate.Permit
	if err := s.err; err != nil && s.request.Tool != "" {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return nil, errors.Join(s.t.gate.Note(s.request.Action, "", "it failed: "+cause), err)
	} else if err != nil {
		return nil, err
	} else if s.request.Effect != nil {
		if permit, err = s.t.gate.Admit(ctx, s.judged); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) (Result, error) { return s.run(ctx, permit) }, nil
}

// Do examines, admits and runs a plan.
func (t *Turn) Do(ctx context.Context, tool string, plan Plan) (Result, error) {
	return t.Examine(ctx, tool, plan).do(ctx)
}

func (s Step) do(ctx context.Context) (Result, error) {
	run, err := s.Admit(ctx)
	if err != nil {
		return Result{}, err
	}
	return run(ctx)
}

// Use is [Turn.Do] for a caller that is no tool.
func Use[H any](ctx context.Context, t *Turn, tool string, e Effect[H], use func(H) error) error {
	_, err := t.Do(ctx, tool, NewPlan(e, func(_ context.Context, handle H) (Result, error) { return Result{}, use(handle) }))
	return err
}

// request names an action whose tool is the one that was called.
func request(target string, effect policy.Effect) gate.Request {
	return gate.Request{Action: gate.Action{Target: target}, Effect: effect}
}
