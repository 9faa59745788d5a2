// Package shell runs a command line that has passed the gate, one pipeline after another, in the sandbox.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"baihu/internal/gate"
	"baihu/internal/outlet"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/secret"
	"baihu/internal/skill"
	"baihu/internal/timelimit"
	"baihu/internal/workspace"
)

// maxOutputBytes is how much one command line may print.
const maxOutputBytes = 4 << 30

// ErrTimedOut is the cause when a command has run for longer than it may.
var ErrTimedOut = errors.New("the command was ended: it ran out of time")

var errTooMuchOutput = fmt.Errorf("the command was ended: it printed more than %d GiB", maxOutputBytes>>30)

// Line is a command line that is to run once.
type Line struct {
	Command policy.RunCommand
	// Decision is the one that the gate has admitted, and Turn is where the line's parts are judged again.
	Decision policy.Decision
	Turn     *gate.Turn

	Workspace *workspace.Workspace
	Sandbox   *sandbox.Sandbox
	Outlet    *outlet.Outlet
	Redactor  *secret.Redactor
	Skills    *skill.Library
	// Timeout is its limit, and Limit says where that comes from.
	Timeout time.Duration
	Limit   string
	// BeforeChange is called before each pipeline that may change something, and adds what watches it.
	BeforeChange func(context.Context, *sandbox.Job) error
	// Started is set for a line that runs in the background, and hears of each pipeline.
	Started func(*sandbox.Background)

	state          policy.Shell
	stdout, stderr io.Writer
	printed        printed
}

// Run returns the line's status. Its output has secrets redacted. If stderr is nil, both streams go to stdout.
func (l *Line) Run(ctx context.Context, stdout, stderr io.Writer) (int, error) {
	ctx, end := timelimit.With(ctx, l.Timeout, fmt.Errorf("%w after %s (%s)", ErrTimedOut, l.Timeout, l.Limit))
	defer end(nil)
	out := l.Redactor.Writer(stdout)
	defer out.Close()
	l.state, l.stdout = policy.Shell{Dir: l.Workspace.Paths.Workspace}, meter{out, &l.printed, end}
	if stderr != nil {
		errOut := l.Redactor.Writer(stderr)
		defer errOut.Close()
		l.stderr = meter{errOut, &l.printed, end}
	}
	if l.Decision.Bash {
		return l.runBash(ctx)
	}
	for _, pipeline := range l.Decision.Script {
		if !pipeline.When.Holds(l.state.Status) {
			continue
		}
		status, err := l.runPipeline(ctx, pipeline)
		if err != nil {
			return l.state.Status, err
		}
		l.state.Status = pipeline.Status(status)
	}
	return l.state.Status, context.Cause(ctx)
}

func (l *Line) runBash(ctx context.Context) (int, error) {
	line, err := policy.ReplaceArguments(l.Command.Line, skill.Prefix, l.Skills.Expand)
	if err != nil {
		return 0, err
	}
	// The home is the commands' own, so nothing in it may be read unasked.
	bash := policy.Invocation{Args: []string{"bash", "--norc", "-c", "--", line}, Stdout: policy.Stdout, Stderr: policy.Stderr}
	status, err := l.runStep(ctx, policy.Step{Invocations: []policy.Invocation{bash}}, l.Outlet.For(policy.ProgramOf(line), l.Decision.Deferred...))
	return status, cmp.Or(err, context.Cause(ctx))
}

func (l *Line) runPipeline(ctx context.Context, pipeline policy.Pipeline) (status int, err error) {
	step, decision := l.Command.Next(l.Turn.Authority(), l.Turn.Facts(l.Decision.Needs...), pipeline, l.state)
	if decision.Verdict != policy.Allow {
		decision.Reason += " (the parts of the command before this one have run)"
		return 0, policy.Refusal{Decision: decision}
	}
	if step.Dir != l.state.Dir {
		if !workspace.IsDir(step.Dir) {
			return l.fail(step.Invocations[0], "cd: %s: no such directory", l.Workspace.Paths.Display(step.Dir))
		}
		l.state.Dir = step.Dir
		return 0, nil
	}
	if text, ok := step.Echo(); ok {
		_, err := io.WriteString(l.stream(step.Invocations[0].Stdout), text)
		return 0, err
	}
	return l.runStep(ctx, step, l.Outlet.For(step.Programs(), decision.Deferred...))
}

func (l *Line) runStep(ctx context.Context, step policy.Step, way outlet.Way) (int, error) {
	job := sandbox.Job{
		Dir: l.state.Dir, Stdout: l.stdout, Stderr: l.stderr, Connect: way,
		Hidden: l.Workspace.Paths.For(l.Turn.Authority()).Hidden,
	}
	for _, inv := range step.Invocations {
		program := sandbox.Program{Invocation: inv}
		switch {
		case inv.Stdin != "":
			file, err := l.Workspace.OpenFile(inv.Stdin)
			if err != nil {
				return l.fail(inv, "%v", err)
			}
			defer file.Close()
			program.Input = file
		case inv.StdinText != nil:
			program.Input = strings.NewReader(*inv.StdinText)
		}
		job.Programs = append(job.Programs, program)
	}
	switch {
	case step.Observes():
	case l.Started == nil && step.UsuallyReads() && l.Sandbox.Status().Supervised:
		return l.runUntilChange(ctx, job)
	default:
		if err := l.beforeChange(ctx, &job); err != nil {
			return 0, err
		}
	}
	if l.Started == nil {
		return l.Sandbox.Run(ctx, job)
	}
	running, err := l.Sandbox.Start(ctx, job)
	if err != nil {
		return 0, err
	}
	l.Started(running)
	return running.Wait()
}

func (l *Line) beforeChange(ctx context.Context, job *sandbox.Job) error {
	defer timelimit.Pause(ctx)()
	return l.BeforeChange(ctx, job)
}

// runUntilChange puts [Line.BeforeChange] off until the sandbox sees a change coming, which may be never.
func (l *Line) runUntilChange(ctx context.Context, job sandbox.Job) (int, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	job.FirstChange = func(ctx context.Context) (witness, journal *os.File) {
		var watched sandbox.Job
		if err := l.beforeChange(ctx, &watched); err != nil && ctx.Err() == nil {
			end(err)
		}
		return watched.Witness, watched.Journal
	}
	return l.Sandbox.Run(ctx, job)
}

// Explain says why the sandbox seems to have made the line fail, or returns "".
func (l *Line) Explain(status int) string {
	l.printed.Lock()
	defer l.printed.Unlock()
	return l.Redactor.Redact(l.Sandbox.Explain(string(l.printed.tail), status))
}

// fail ends a pipeline as a shell would, with a message and the status 1.
func (l *Line) fail(inv policy.Invocation, format string, args ...any) (int, error) {
	_, err := fmt.Fprintf(l.stream(inv.Stderr), format+"\n", args...)
	return 1, err
}

func (l *Line) stream(stream policy.Stream) io.Writer {
	switch {
	case stream == policy.Discard:
		return io.Discard
	case stream == policy.Stderr && l.stderr != nil:
		return l.stderr
	}
	return l.stdout
}

// printed is what both streams have carried.
type printed struct {
	sync.Mutex
	bytes int64
	tail  []byte
}

// tailBytes is enough of the output to explain a failure by.
const tailBytes = 4 << 10

func (p *printed) add(text []byte) (total int64) {
	p.Lock()
	defer p.Unlock()
	if p.tail = append(p.tail, text[max(0, len(text)-tailBytes):]...); len(p.tail) > 2*tailBytes {
		p.tail = p.tail[:copy(p.tail, p.tail[len(p.tail)-tailBytes:])]
	}
	p.bytes += int64(len(text))
	return p.bytes
}

// meter ends a command that prints too much.
type meter struct {
	io.Writer
	printed *printed
	end     context.CancelCauseFunc
}

func (m meter) Write(p []byte) (int, error) {
	if m.printed.add(p) > maxOutputBytes {
		m.end(errTooMuchOutput)
		return 0, errTooMuchOutput
	}
	return m.Writer.Write(p)
}
