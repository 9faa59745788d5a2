package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"baihu/internal/changes"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/workspace"
)

// maxOutputBytes is how much one command line may print.
const maxOutputBytes = 4 << 30

// ErrTimedOut is the cause when a command has run for longer than it may.
var ErrTimedOut = errors.New("the command was ended: it ran out of time")

var errTooMuchOutput = fmt.Errorf("the command was ended: it printed more than %d GiB", maxOutputBytes>>30)

// Outcome is what came of a command line.
type Outcome struct {
	Status int
	// Acted is set if a program ran that may have changed files.
	Acted bool
	// Notes say what baihu refused or took back along the way.
	Notes []string
}

// HasPrograms reports whether the machine has anything to run. The container image has not. Every
// other system has a shell, and with it programs that the owner could approve.
func (g *Gate) HasPrograms() bool {
	if !g.hasPrograms.Load() {
		g.hasPrograms.Store(slices.ContainsFunc(slices.Concat([]string{"sh", "cmd"}, g.Config.Autonomy.AllowedCommands),
			func(name string) bool { return g.Sandbox.LookPath(name) != "" }))
	}
	return g.hasPrograms.Load()
}

func (g *Gate) commandPolicy(approved ...policy.Grant) policy.Policy {
	rules := g.policy(approved...)
	rules.SearchPath = g.Sandbox.SearchPath()
	return rules
}

// CheckCommand decides about a command line and runs nothing of it.
func (g *Gate) CheckCommand(line string) (policy.Script, policy.Decision) {
	script, err := policy.Parse(line)
	if refusal, refused := errors.AsType[policy.Refusal](err); refused {
		return nil, refusal.Decision
	}
	rules := g.commandPolicy()
	decision := rules.Command(script)
	if decision.Verdict == policy.Deny {
		return nil, decision
	}
	return script, rules.Unconfined(decision, g.Sandbox.Status().Unconfined)
}

// Observes reports whether a command line only looks, and so may run beside others that do.
func (g *Gate) Observes(line string) bool {
	script, err := policy.Parse(line)
	return err == nil && g.commandPolicy().Observes(script)
}

// Run runs a command line in the sandbox. Its output has secrets redacted. If stderr is nil, both
// streams go to stdout. After an error the outcome's notes still count.
func (t *Turn) Run(ctx context.Context, line string, stdout, stderr io.Writer) (Outcome, error) {
	script, decision := t.CheckCommand(line)
	if err := t.admit(ctx, Action{Tool: "shell", Target: line}, decision); err != nil {
		return Outcome{}, err
	}
	c := &command{Turn: t, rules: t.commandPolicy(decision.Needs...), shell: policy.Shell{Dir: t.Workspace.Paths.Workspace}}
	err := c.runScript(ctx, script, stdout, stderr)
	outcome := Outcome{Status: c.shell.Status, Acted: c.action != nil, Notes: c.network.notes}
	if outcome.Acted {
		notes, sweepErr := t.endChange(ctx, c.action)
		outcome.Notes, err = append(outcome.Notes, notes...), errors.Join(err, sweepErr)
	}
	return outcome, err
}

// command is a command line that is running.
type command struct {
	*Turn
	rules          policy.Policy
	shell          policy.Shell
	stdout, stderr io.Writer
	clock          *clock
	network        network
	// action is nil until a program runs that may change something.
	action *changes.Action
}

func (c *command) runScript(ctx context.Context, script policy.Script, stdout, stderr io.Writer) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	limit := time.Duration(c.Config.Sandbox.TimeoutSeconds) * time.Second
	c.clock = startClock(limit, func() { end(fmt.Errorf("%w after %s (sandbox.timeout_seconds)", ErrTimedOut, limit)) })
	defer c.clock.pause()

	printed := new(atomic.Int64)
	out := c.Redactor.Writer(stdout)
	defer out.Close()
	c.stdout = meter{out, printed, end}
	if stderr != nil {
		errOut := c.Redactor.Writer(stderr)
		defer errOut.Close()
		c.stderr = meter{errOut, printed, end}
	}
	for _, pipeline := range script {
		if !pipeline.When.Holds(c.shell.Status) {
			continue
		}
		status, err := c.runPipeline(ctx, pipeline)
		if err != nil {
			return err
		}
		c.shell.Status = pipeline.Status(status)
	}
	return context.Cause(ctx)
}

func (c *command) runPipeline(ctx context.Context, pipeline policy.Pipeline) (status int, _ error) {
	step, decision := c.rules.Step(pipeline, c.shell)
	if decision.Verdict != policy.Allow {
		decision.Reason += " (the parts of the command before this one have run)"
		return 0, policy.Refusal{Decision: decision}
	}
	if step.Dir != c.shell.Dir {
		if !workspace.IsDir(step.Dir) {
			return c.fail(step.Invocations[0], "cd: %s: no such directory", c.rules.Paths.Display(step.Dir))
		}
		c.shell.Dir = step.Dir
		return 0, nil
	}
	if text, ok := step.Echo(); ok {
		_, err := io.WriteString(c.stream(step.Invocations[0].Stdout), text)
		return 0, err
	}
	job := sandbox.Job{Dir: c.shell.Dir, Stdout: c.stdout, Stderr: c.stderr, Connect: c.connector(programNames(step))}
	for _, inv := range step.Invocations {
		program := sandbox.Program{Invocation: inv}
		switch {
		case inv.Stdin != "":
			file, err := c.Workspace.OpenFile(inv.Stdin)
			if err != nil {
				return c.fail(inv, "%v", err)
			}
			defer file.Close()
			program.Input = file
		case inv.StdinText != nil:
			program.Input = strings.NewReader(*inv.StdinText)
		}
		job.Programs = append(job.Programs, program)
	}
	if !step.Observes() && c.action == nil {
		c.clock.pause()
		action, err := c.changes.Command(ctx)
		if c.clock.resume(); err != nil {
			return 0, Fault{err}
		}
		c.action = action
	}
	if c.action != nil {
		job.Witness = c.action.Witness()
	}
	return c.Sandbox.Run(ctx, job)
}

// fail ends a pipeline as a shell would, with a message and the status 1.
func (c *command) fail(inv policy.Invocation, format string, args ...any) (int, error) {
	_, err := fmt.Fprintf(c.stream(inv.Stderr), format+"\n", args...)
	return 1, err
}

func (c *command) stream(stream policy.Stream) io.Writer {
	switch {
	case stream == policy.Discard:
		return io.Discard
	case stream == policy.Stderr && c.stderr != nil:
		return c.stderr
	}
	return c.stdout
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
