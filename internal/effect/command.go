package effect

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"baihu/internal/changes"
	"baihu/internal/gate"
	"baihu/internal/outlet"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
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

// thinkingTime is less than any model takes, and a reply that comes sooner would only be slowed.
const thinkingTime = 10 * time.Millisecond

// WarmSandbox gets it ready while the model thinks, unless cancel is called first.
func (t *Turn) WarmSandbox() (cancel func() bool) {
	if !t.Authority().Level().Acts() || !t.m.HasPrograms() {
		return func() bool { return false }
	}
	return time.AfterFunc(thinkingTime, t.m.Sandbox.Warm).Stop
}

// RunCommand runs a command line in the sandbox. Its output has secrets redacted.
type RunCommand struct {
	Line string
	// Bash asks for bash if the line needs it.
	Bash bool
	// Timeout, unless it is 0, replaces the configured one.
	Timeout time.Duration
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
	// Again is set if it was refused a host that has been approved since it ended.
	Again bool
	// Notes say what baihu refused or held along the way.
	Notes []string
}

// UsesBash reports whether the model should be told that it has bash. It does not wait for the sandbox's proof.
func (t *Turn) UsesBash() bool {
	return policy.ApprovesBash(t.Authority(), t.gate.Facts()) && t.m.Config.Sandbox.Tier != string(sandbox.None) && t.m.Sandbox.LookPath("bash") != ""
}

func (e RunCommand) facts(t *Turn) policy.RunCommand {
	box := t.m.Sandbox
	return policy.RunCommand{
		Line: e.Line, WantsBash: e.Bash, Approved: e.approved, SearchPath: box.SearchPath(),
		Installed: box.IsInstalled, Unconfined: func() string { return box.Status().Unconfined },
	}
}

func (e RunCommand) observes(t *Turn) bool { return e.facts(t).Observes(t.Authority(), t.gate.Facts()) }

func (e RunCommand) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Outcome], error) {
	command := e.facts(t)
	command.Inspected = t.m.Keys.HasAny() && e.approved == ""
	return request(e.Line, command), func(ctx context.Context, permit gate.Permit) (Outcome, error) {
		return e.run(ctx, t, permit, command), nil
	}, nil
}

func (m *Machine) usualTimeout() time.Duration {
	return time.Duration(m.Config.Sandbox.TimeoutSeconds) * time.Second
}

// longestTimeout is the most that a call can ask for.
func (m *Machine) longestTimeout() time.Duration { return max(m.usualTimeout(), time.Hour) }

func (t *Turn) line(decision policy.Decision, command policy.RunCommand, timeout time.Duration, limit string) *shell.Line {
	return &shell.Line{
		Command: command, Decision: decision, Turn: t.gate, Workspace: t.m.Workspace, Sandbox: t.m.Sandbox, Redactor: t.m.Redactor, Skills: t.m.Skills,
		Outlet:  &outlet.Outlet{Dialer: t.m.Dialer, Keys: t.m.Keys, Turn: t.gate, Refused: t.caller.Notify},
		Timeout: timeout, Limit: limit,
	}
}

func (e RunCommand) run(ctx context.Context, t *Turn, permit gate.Permit, command policy.RunCommand) (outcome Outcome) {
	line := t.line(permit.Decision(), command, t.m.usualTimeout(), "sandbox.timeout_seconds")
	if e.Timeout > 0 {
		line.Timeout, line.Limit = min(e.Timeout, t.m.longestTimeout()), "the call's timeout"
	}
	// While a command waits, what the owner changes could count as its doing.
	line.Outlet.Postpones = t.caller.Unattended || t.origin().IsScheduled()
	var action *changes.Action
	line.BeforeChange = func(ctx context.Context, job *sandbox.Job) (err error) {
		if action == nil {
			if action, err = t.changes.Command(ctx); err != nil {
				return gate.AsFault(err)
			}
		}
		job.Witness = action.Witness()
		if job.Journal, err = action.Journal(); err != nil {
			job.Witness = nil
		}
		return gate.AsFault(err)
	}
	outcome.Status, outcome.Err = line.Run(ctx, e.Stdout, e.Stderr)
	// A refused connection explains itself.
	if outcome.Notes = line.Outlet.TakeRefusals(); len(outcome.Notes) == 0 {
		if explanation := line.Explain(outcome.Status); explanation != "" {
			outcome.Notes = []string{explanation}
			t.caller.Notify(explanation)
		}
	}
	if outcome.Acted = action != nil; outcome.Acted {
		notes, err := t.endChange(ctx, action)
		outcome.Notes, outcome.Err = append(outcome.Notes, notes...), errors.Join(outcome.Err, err)
	} else {
		t.changes.Expect()
	}
	if postponed := line.Outlet.Postponed(); len(postponed) > 0 {
		postponed[len(postponed)-1].Target += "\nand run again: " + e.Line
		note := "the owner has approved that since, so run the command again"
		if err := t.gate.AskAfter(ctx, postponed); err != nil {
			note = err.Error()
		} else {
			outcome.Again = true
		}
		outcome.Notes = append(outcome.Notes, note)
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
	return t.gate.Judge(request(line, RunCommand{Line: line}.facts(t))).Decision()
}
