package cli

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"baihu/internal/gate"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/terminal"
)

func (s *session) execCommand() *cobra.Command {
	return &cobra.Command{
		Use: "exec 'COMMAND'", Short: "Run a command exactly as the agent would", Args: oneCommandLine,
		Long: "Run a command exactly as the agent would. It exits with the command's status, 126 if it was refused, or 124 if it ran out of time.",
		RunE: func(command *cobra.Command, args []string) error {
			g, err := s.openGate()
			if err != nil {
				return err
			}
			ctx, release := stoppable(command.Context(), anyStop...)
			defer release()
			ctx, approver, dismiss := s.withApprover(ctx)
			defer dismiss()
			turn := g.Begin(gate.Caller{Approver: approver, Notify: s.notify})
			outcome, err := turn.Run(ctx, args[0], harmless(os.Stdout, s.out), harmless(os.Stderr, s.progress))
			_, refused := errors.AsType[policy.Refusal](err)
			switch err = errors.Join(err, turn.End(ctx)); {
			case refused:
				return exitError{exitRefused, err}
			case errors.Is(err, gate.ErrTimedOut):
				return exitError{exitTimedOut, err}
			case err != nil:
				return err
			}
			return exitError{status: outcome.Status}
		},
	}
}

func oneCommandLine(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("give the whole command line as one quoted argument")
	}
	return nil
}

// harmless keeps a command from steering the terminal. A pipe gets the bytes as they are.
func harmless(file *os.File, output *terminal.Output) io.Writer {
	if !output.IsTerminal() {
		return file
	}
	return &strippingWriter{to: file}
}

type strippingWriter struct {
	to io.Writer
	safetext.Stripper
}

func (w *strippingWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.to, w.Next(string(p)))
	return len(p), err
}
