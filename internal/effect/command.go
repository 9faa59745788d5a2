package effect

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"baihu/internal/changes"
	"baihu/internal/gate"
	"baihu/internal/outlet"
	"baihu/internal/policy"
	"baihu/internal/shell"
)

// HasPrograms reports whether the machine has anything to run. The container image has not. Every
// other system has a shell, and with it programs that the owner could approve.
func (m *Machine) HasPrograms() bool {
	if !m.hasPrograms.Load() {
		m.hasPrograms.Store(slices.ContainsFunc(slices.Concat([]string{"sh", "cmd"}, m.Config.Autonomy.AllowedCommands),
			func(name string) bool { return m.Sandbox.LookPath(name) != "" }))
	}
	return m.hasPrograms.Load()
}

// RunCommand runs a command line in the sandbox. Its output has secrets redacted.
type RunCommand struct {
	Line string
	// Stderr may be nil, to send both streams to Stdout.
	Stdout, Stderr io.Writer
	// approved is what the owner consented to when the line was scheduled.
	approved string
}

// Outcome is the handle of [RunCommand], which has ended by then.
type Outcome struct {
	Status int
	// Err says why it was ended early, or what failed afterwards.
	Err error
	// Acted is set if a program ran that may have changed files.
	Acted bool
	// Notes say what baihu refused or held along the way.
	Notes []string
}

// parse returns the effect for the policy, which is a refusal if the line cannot be understood.
func (e RunCommand) parse(t *Turn) (policy.RunCommand, policy.Effect) {
	script, err := policy.Parse(e.Line)
	if refusal, refused := errors.AsType[policy.Refusal](err); refused {
		return policy.RunCommand{}, refusal
	}
	box := t.m.Sandbox
	command := policy.RunCommand{Script: script, SearchPath: box.SearchPath(), Unconfined: func() string { return box.Status().Unconfined }, Approved: e.approved}
	return command, command
}

func (e RunCommand) observes(t *Turn) bool {
	command, _ := e.parse(t)
	return command.Script != nil && command.Observes(t.Authority(), t.gate.Facts())
}

func (e RunCommand) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Outcome], error) {
	command, effect := e.parse(t)
	return request(e.Line, effect), func(ctx context.Context, permit gate.Permit) (Outcome, error) {
		return e.run(ctx, t, permit, command), nil
	}, nil
}

func (e RunCommand) run(ctx context.Context, t *Turn, permit gate.Permit, command policy.RunCommand) (outcome Outcome) {
	var action *changes.Action
	line := shell.Line{
		Command: command, Permit: permit, Workspace: t.m.Workspace, Sandbox: t.m.Sandbox, Redactor: t.m.Redactor,
		Outlet:  &outlet.Outlet{Dialer: t.m.Dialer, Turn: t.gate, Refused: t.caller.Notify},
		Timeout: time.Duration(t.m.Config.Sandbox.TimeoutSeconds) * time.Second,
		BeforeChange: func(ctx context.Context) (_ *os.File, err error) {
			if action == nil {
				if action, err = t.changes.Command(ctx); err != nil {
					return nil, gate.AsFault(err)
				}
			}
			return action.Witness(), nil
		},
	}
	outcome.Status, outcome.Err = line.Run(ctx, e.Stdout, e.Stderr)
	if outcome.Notes, outcome.Acted = line.Outlet.TakeRefusals(), action != nil; outcome.Acted {
		notes, err := t.endChange(ctx, action)
		outcome.Notes, outcome.Err = append(outcome.Notes, notes...), errors.Join(outcome.Err, err)
	}
	return outcome
}

// Run is for a caller that is no tool. The error may be the gate's or the outcome's.
func (t *Turn) Run(ctx context.Context, command RunCommand) (status int, err error) {
	err = Use(ctx, t, "shell", command, func(outcome Outcome) error {
		status = outcome.Status
		return outcome.Err
	})
	return status, err
}

// CheckCommand decides about a command line and runs nothing of it.
func (t *Turn) CheckCommand(line string) policy.Decision {
	_, effect := RunCommand{Line: line}.parse(t)
	return t.gate.Judge(request(line, effect)).Decision()
}
