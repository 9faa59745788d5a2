// Package shell runs a command line that has passed the gate, one pipeline after another, in the sandbox.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"baihu/internal/gate"
	"baihu/internal/outlet"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/secret"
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
	Permit  gate.Permit

	Workspace *workspace.Workspace
	Sandbox   *sandbox.Sandbox
	Outlet    *outlet.Outlet
	Redactor  *secret.Redactor
	Timeout   time.Duration
	// BeforeChange is called before each program that may change something. It returns the job's witness.
	BeforeChange func(context.Context) (*os.File, error)

	state          policy.Shell
	stdout, stderr io.Writer
}

// Run returns the line's status. Its output has secrets redacted. If stderr is nil, both streams go to stdout.
func (l *Line) Run(ctx context.Context, stdout, stderr io.Writer) (int, error) {
	ctx, end := timelimit.With(ctx, l.Timeout, fmt.Errorf("%w after %s (sandbox.timeout_seconds)", ErrTimedOut, l.Timeout))
	defer end(nil)
	printed := new(atomic.Int64)
	out := l.Redactor.Writer(stdout)
	defer out.Close()
	l.state, l.stdout = policy.Shell{Dir: l.Workspace.Paths.Workspace}, meter{out, printed, end}
	if stderr != nil {
		errOut := l.Redactor.Writer(stderr)
		defer errOut.Close()
		l.stderr = meter{errOut, printed, end}
	}
	for _, pipeline := range l.Command.Script {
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

func (l *Line) runPipeline(ctx context.Context, pipeline policy.Pipeline) (status int, err error) {
	turn := l.Permit.Turn()
	step, decision := l.Command.Next(turn.Authority(), turn.Facts(l.Permit.Decision().Needs...), pipeline, l.state)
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
	job := sandbox.Job{
		Dir: l.state.Dir, Stdout: l.stdout, Stderr: l.stderr, Connect: l.Outlet.For(programNames(step)),
		Hidden: l.Workspace.Paths.For(turn.Authority()).Hidden,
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
	if !step.Observes() {
		resume := timelimit.Pause(ctx)
		job.Witness, err = l.BeforeChange(ctx)
		if resume(); err != nil {
			return 0, err
		}
	}
	return l.Sandbox.Run(ctx, job)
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

// programNames names the programs of a step that could open a connection.
func programNames(step policy.Step) string {
	var names []string
	for _, inv := range step.Invocations {
		if !inv.Observes() && !slices.Contains(names, inv.Args[0]) {
			names = append(names, inv.Args[0])
		}
	}
	return strings.Join(names, " | ")
}

// meter ends a command that prints too much.
type meter struct {
	io.Writer
	printed *atomic.Int64
	end     context.CancelCauseFunc
}

func (m meter) Write(p []byte) (int, error) {
	if m.printed.Add(int64(len(p))) > maxOutputBytes {
		m.end(errTooMuchOutput)
		return 0, errTooMuchOutput
	}
	return m.Writer.Write(p)
}
