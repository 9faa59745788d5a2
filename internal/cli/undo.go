package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/checkpoint"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/safetext"
	"baihu/internal/store"
)

func (s *session) diffCommand() *cobra.Command {
	command := &cobra.Command{Use: "diff [TURN]", Short: "Show what the last turn that changed files did", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		return s.showDiff(checkpoint.Which{Turn: strings.Join(args, "")}, *asJSON)
	}
	return command
}

func (s *session) showDiff(which checkpoint.Which, asJSON bool) error {
	g, err := s.openGate()
	if err != nil {
		return err
	}
	change, diffs, err := g.Diff(which)
	switch {
	case errors.Is(err, checkpoint.ErrNoChange) && which.Turn == "" && !asJSON:
		s.notify("No turn's changes are in force in this workspace.")
		return nil
	case err != nil:
		return err
	case asJSON:
		return printJSON(struct {
			store.Change
			Diffs []checkpoint.FileDiff `json:"diffs"`
		}{change, diffs})
	}
	s.notify("The changes of " + checkpoint.Describe(change) + ":")
	for _, diff := range diffs {
		s.out.Line("%s", safetext.Escape(diff.Path+": "+diff.Summary))
		if s.out.IsTerminal() {
			s.out.WholeDiff(diff.Patch)
		} else if _, err := os.Stdout.WriteString(safetext.Strip(diff.Patch)); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) undoCommand() *cobra.Command {
	command := listCommand("undo [TURN]", "Take back the last turn that changed files", "TURN TIME FROM CONVERSATION PATHS STATE",
		func() ([]store.Change, error) {
			g, err := s.openGate()
			if err != nil {
				return nil, err
			}
			return g.Checkpoints().Changes()
		},
		func(c store.Change) []any {
			var state []string
			if c.Undoes != "" {
				state = append(state, "undoes "+c.Undoes)
			}
			if c.Undone {
				state = append(state, "undone")
			}
			return []any{c.Turn, c.Time.Format(timeLayout), c.From, c.Conversation, c.Files, strings.Join(state, ", ")}
		})
	command.Long = command.Short + ". Run it again to go further back. It stops if it would overwrite a later edit."
	command.Args = cobra.MaximumNArgs(1)
	flags := command.Flags()
	list := flags.Bool("list", false, "only list the turns that changed files")
	redo := flags.Bool("redo", false, "take back the last undo")
	keep := flags.Bool("keep", false, "leave the files that have changed since as they are, and undo the rest")
	force := flags.Bool("force", false, "overwrite the files that have changed since; --redo brings them back")
	command.MarkFlagsMutuallyExclusive("keep", "force")
	printList := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if *list {
			return printList(command, args)
		}
		asJSON, _ := flags.GetBool("json")
		return s.undo(command.Context(), checkpoint.Which{Turn: strings.Join(args, ""), Redo: *redo}, onConflict(*keep, *force), asJSON)
	}
	return command
}

func (s *session) undoInChat(ctx context.Context, args []string) error {
	command := s.undoCommand()
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetArgs(append([]string{}, args...))
	return command.ExecuteContext(ctx)
}

func onConflict(keep, force bool) checkpoint.OnConflict {
	switch {
	case keep:
		return checkpoint.Keep
	case force:
		return checkpoint.Overwrite
	}
	return checkpoint.Stop
}

func (s *session) undo(ctx context.Context, which checkpoint.Which, onConflict checkpoint.OnConflict, asJSON bool) error {
	g, err := s.openGate()
	if err != nil {
		return err
	}
	ctx, release := stoppable(ctx, anyStop...)
	defer release()
	report, err := g.Undo(ctx, gate.Caller{}, which, onConflict)
	if _, conflict := errors.AsType[checkpoint.ConflictError](err); conflict {
		return hint.With(err, "add --keep to undo only the rest, or --force to overwrite them")
	} else if err != nil {
		return err
	} else if asJSON {
		return printJSON(report)
	}
	s.out.Line("%s", report)
	return nil
}
