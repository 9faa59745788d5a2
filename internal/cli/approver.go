package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"baihu/internal/authority"
	"baihu/internal/gate"
	"baihu/internal/terminal"
)

// terminalApprover asks the owner at the terminal.
type terminalApprover struct {
	input    *terminal.Input
	output   *terminal.Output
	activity *terminal.Activity
	// stop ends the turn, for Ctrl-C at a question, which is a key there and not a signal.
	stop context.CancelCauseFunc
}

// withApprover returns nil for the approver if nobody is at a terminal.
func (s *session) withApprover(parent context.Context) (_ context.Context, _ gate.Approver, release func()) {
	ctx, stop := context.WithCancelCause(parent)
	input, release := s.input, func() { stop(nil) }
	if !input.Interactive() && s.progress.IsTerminal() {
		// Standard input is a pipe, and the owner may still be watching.
		if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil { //nolint:forbidigo // The terminal, not a path of the model's.
			input, release = terminal.NewInput(tty, os.Stderr), func() { stop(nil); tty.Close() }
		}
	}
	if !input.Interactive() {
		return ctx, nil, release
	}
	return ctx, terminalApprover{input, s.progress, s.activity, stop}, release
}

func (a terminalApprover) Approve(ctx context.Context, q gate.Question) (gate.Reply, error) {
	a.input.AwaitLine(ctx)
	defer a.activity.Pause()()
	var reasons, actions []string
	for _, item := range q.Items {
		if item.Diff != "" {
			a.output.WholeDiff(item.Diff)
		}
		if actions = append(actions, item.Tool+": "+strings.Join(item.Lines, "\n")); !slices.Contains(reasons, item.Reason) {
			reasons = append(reasons, item.Reason)
		}
	}
	question, offered := "Approve? "+q.Summary+". Why it asks: "+strings.Join(reasons, "; ")+".", []terminal.Choice{terminal.Once}
	if q.ForNow != "" {
		question, offered = question+" \"conversation\" means: "+q.ForNow+", until this conversation ends.", append(offered, terminal.Conversation)
	}
	if q.Always != "" {
		question, offered = question+" \"always\" means: "+q.Always+map[bool]string{false: ", in this workspace"}[strings.Contains(q.Always, "this workspace")]+".", append(offered, terminal.Always)
	}
	if q.Bash != "" {
		question, offered = question+" \"bash\" means: "+q.Bash+".", append(offered, terminal.Bash)
	}
	choice, err := a.input.Choose(ctx, question, actions, offered...)
	if errors.Is(err, terminal.ErrInterrupted) {
		a.stop(errStopped)
	}
	answers := [...]gate.Answer{
		terminal.No: gate.No, terminal.Once: gate.Once, terminal.Conversation: gate.Conversation, terminal.Always: gate.Always, terminal.Bash: gate.Bash,
	}
	return gate.Reply{Answer: answers[choice], By: authority.Sender{Route: authority.Terminal}}, err
}
