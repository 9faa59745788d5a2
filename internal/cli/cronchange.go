package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/daemon"
	"baihu/internal/effect"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

func (s *session) cronChangeCommands() []*cobra.Command {
	edit := &cobra.Command{
		Use: "edit ID", Short: "Change a schedule's text or time", Args: cobra.ExactArgs(1),
		Example: "  baihu cron edit 3 --cron '30 7 * * *'\n  baihu cron edit 3 --task 'Brief me on my week'",
	}
	readRequest := scheduleFlags(edit)
	edit.RunE = func(command *cobra.Command, args []string) error {
		request, kinds := readRequest()
		if kinds > 1 {
			return errOneKind
		}
		return s.changeSchedule(command.Context(), args[0], schedule.Change{Verb: schedule.Edit, Request: request})
	}
	commands := []*cobra.Command{edit, {
		Use: "snooze ID WHEN", Short: "Put a schedule's next run off, for a while or until a time", Args: cobra.MinimumNArgs(2),
		Example: "  baihu cron snooze 3 2h\n  baihu cron snooze 3 monday 9am",
		RunE: func(command *cobra.Command, args []string) error {
			return s.changeSchedule(command.Context(), args[0], schedule.Change{Verb: schedule.Snooze, Request: schedule.Request{At: strings.Join(args[1:], " ")}})
		},
	}}
	for verb, short := range map[schedule.Verb]string{
		schedule.Pause: "Keep a schedule from running", schedule.Resume: "Let a paused schedule run again", schedule.RunNow: "Run a schedule now, besides its usual times",
	} {
		commands = append(commands, &cobra.Command{
			Use: string(verb) + " ID", Short: short, Args: cobra.ExactArgs(1),
			RunE: func(command *cobra.Command, args []string) error {
				return s.changeSchedule(command.Context(), args[0], schedule.Change{Verb: verb})
			},
		})
	}
	return commands
}

func (s *session) changeSchedule(ctx context.Context, name string, change schedule.Change) error {
	id, err := jobID(name)
	if err != nil {
		return err
	}
	job, err := s.withOwnersTurn(ctx, func(ctx context.Context, turn *effect.Turn) (store.Job, error) {
		return turn.ChangeOwnersSchedule(ctx, id, change)
	})
	if err == nil {
		s.out.Line("Schedule %d was %s: %s", job.ID, change.Verb.Done(), schedule.Describe(job, s.app.Zone))
		s.warnIfNoDaemon()
	}
	return err
}

func (s *session) withOwnersTurn(ctx context.Context, do func(context.Context, *effect.Turn) (store.Job, error)) (store.Job, error) {
	a, err := s.openApp()
	if err != nil {
		return store.Job{}, err
	}
	ctx, approver, dismiss := s.withApprover(ctx)
	defer dismiss()
	turn := a.Turn(app.AtTerminal(), approver, s.notify)
	job, err := do(ctx, turn)
	return job, errors.Join(err, end(turn))
}

func (s *session) warnIfNoDaemon() {
	if parts, err := daemon.Parts(s.store); err == nil && parts == nil {
		s.notify("schedules run only while baihu daemon does, and it is not running")
	}
}
