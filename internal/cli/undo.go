package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/checkpoint"
	"baihu/internal/hint"
	"baihu/internal/safetext"
	"baihu/internal/store"
)

func (s *session) diffCommand() *cobra.Command {
	command := &cobra.Command{Use: "diff [TURN]", Short: "Show what the last turn that changed files, mail or a calendar did", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return s.showDiff(command.Context(), checkpoint.Which{Turn: strings.Join(args, "")}, *asJSON)
	}
	return command
}

func (s *session) showDiff(ctx context.Context, which checkpoint.Which, asJSON bool) error {
	a, err := s.openApp()
	if err != nil {
		return err
	}
	change, diffs, err := a.Diff(ctx, which)
	switch {
	case errors.Is(err, checkpoint.ErrNoChange) && which.Turn == "" && !asJSON:
		where := "in this workspace"
		if which.Conversation != "" {
			where = "from this conversation"
		}
		s.notify("No turn's changes are in force " + where + ".")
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

// undoCommand keeps to a conversation, unless that is "".
func (s *session) undoCommand(conversation string) *cobra.Command {
	command := listCommand("undo [TURN]", "Take back the last turn that changed files, mail or a calendar", "TURN TIME FROM CONVERSATION PATHS STATE REQUEST",
		func() ([]store.Change, error) {
			a, err := s.openApp()
			if err != nil {
				return nil, err
			}
			return a.Undoable(context.Background())
		},
		func(c store.Change) []any {
			var state []string
			if c.Undoes != "" {
				state = append(state, "undoes "+c.Undoes)
			}
			if c.Undone {
				state = append(state, "undone")
			} else if c.Passed {
				state = append(state, "still in force")
			}
			return []any{c.Turn, c.Time.Format(timeLayout), c.From, c.Conversation, c.Files, strings.Join(state, ", "), c.Request}
		})
	command.Long = command.Short + ". Run it again to go further back. On a terminal it asks first. It stops if it would overwrite a later edit."
	command.Args = cobra.MaximumNArgs(1)
	flags := command.Flags()
	list := flags.Bool("list", false, "only list the turns that changed something")
	redo := flags.Bool("redo", false, "take back the last undo")
	keep := flags.Bool("keep", false, "leave the files that have changed since as they are, and undo the rest")
	force := flags.Bool("force", false, "overwrite the files that have changed since; --redo brings them back")
	yes := flags.BoolP("yes", "y", false, "do not ask first")
	flags.StringVar(&conversation, "conversation", conversation, "only the turns of the conversation of this `name`")
	command.MarkFlagsMutuallyExclusive("keep", "force")
	printList := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if *list {
			return printList(command, args)
		}
		asJSON, _ := flags.GetBool("json")
		which := checkpoint.Which{Turn: strings.Join(args, ""), Redo: *redo, Conversation: conversation}
		return s.undo(command.Context(), checkpoint.Request{Which: which, OnConflict: onConflict(*keep, *force)}, !*yes, asJSON)
	}
	return command
}

func (s *session) undoInChat(ctx context.Context, conversation string, args []string) error {
	command := s.undoCommand(conversation)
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

func (s *session) undo(ctx context.Context, request checkpoint.Request, ask, asJSON bool) error {
	a, err := s.openApp()
	if err != nil {
		return err
	}
	ctx, release := stoppable(ctx, anyStop...)
	defer release()
	request.Preview = ask && s.input.Interactive()
	report, err := a.Turn(app.AtTerminal(), nil, nil).Undo(ctx, request)
	if err == nil && request.Preview {
		s.progress.Line("%s", s.redactor.Redact(report.Proposal()))
		if agreed, err := s.confirm(ctx, "Undo it?"); !agreed {
			s.notify("Nothing was undone.")
			return err
		}
		// Another turn may have come since, and must not be taken back in its place.
		request.Preview, request.Which = false, checkpoint.Which{Turn: report.Undone.Turn}
		report, err = a.Turn(app.AtTerminal(), nil, nil).Undo(ctx, request)
	}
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
