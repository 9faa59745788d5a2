package cli

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/effect"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/shell"
)

// exitBrokenPipe is how a shell reports a command whose reader has left.
const exitBrokenPipe = 141

func (s *session) execCommand() *cobra.Command {
	return &cobra.Command{
		Use: "exec 'COMMAND'", Short: "Run a command exactly as the agent would", Args: oneCommandLine,
		Long: "Run a command exactly as the agent would. It exits with the command's status, 126 if it was refused, or 124 if it ran out of time.",
		RunE: func(command *cobra.Command, args []string) error {
			if err := s.followChatIfTyped(); err != nil {
				return err
			}
			a, err := s.openApp()
			if err != nil {
				return err
			}
			ctx, release := stoppable(command.Context(), anyStop...)
			defer release()
			ctx, approver, dismiss := s.withApprover(ctx)
			defer dismiss()
			turn := a.Turn(app.AtTerminal(), approver, s.notify)
			stdout := &commandOutput{file: os.Stdout, terminal: s.out.IsTerminal()}
			status, err := turn.Run(ctx, effect.RunCommand{Line: args[0], Stdout: stdout, Stderr: &commandOutput{file: os.Stderr, terminal: s.progress.IsTerminal()}})
			_, refused := errors.AsType[policy.Refusal](err)
			switch err = errors.Join(err, end(turn)); {
			case errors.Is(stdout.err, syscall.EPIPE):
				return exitError{status: exitBrokenPipe}
			case stdout.err != nil:
				return fmt.Errorf("the output could not be printed: %w", stdout.err)
			case refused:
				return exitError{exitRefused, err}
			case errors.Is(err, shell.ErrTimedOut):
				return exitError{exitTimedOut, err}
			case err != nil:
				return err
			}
			return exitError{status: status}
		},
	}
}

func oneCommandLine(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("give the whole command line as one quoted argument")
	}
	return nil
}

// commandOutput keeps a command from steering a terminal. A pipe gets the bytes as they are.
type commandOutput struct {
	file     *os.File
	terminal bool
	stripper safetext.Stripper
	err      error
}

func (w *commandOutput) Write(p []byte) (int, error) {
	shown := p
	if w.terminal {
		shown = []byte(w.stripper.Next(string(p)))
	}
	if w.err == nil {
		_, w.err = w.file.Write(shown)
	}
	return len(p), w.err
}
