package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/effect"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

func (s *session) cronCommand() *cobra.Command {
	return group("cron", "Schedule reminders, commands and tasks", append(s.cronChangeCommands(), s.cronAddCommand(),
		listCommand("list", "List the schedules", "ID KIND WHEN NEXT TO BY TEXT", fromStore(s, (*store.Store).Jobs), func(j store.Job) []any {
			return []any{j.ID, j.Kind, schedule.When(j), schedule.NextRun(j), cmp.Or(j.To.String(), "-"), j.Author, j.Text}
		}),
		&cobra.Command{
			Use: "remove ID...", Short: "Remove schedules", Args: cobra.MinimumNArgs(1),
			RunE: func(command *cobra.Command, args []string) error { return s.removeJobs(command.Context(), args) },
		},
		s.cronRunsCommand(), s.cronNextCommand())...)
}

func (s *session) cronAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add", Short: "Add a schedule", Args: cobra.NoArgs,
		Example: "  baihu cron add --at 15:30 --reminder 'Call the dentist'\n" +
			"  baihu cron add --every 10m --command 'grep -c ERROR app.log' --on-change\n" +
			"  baihu cron add --cron '0 7 * * mon-fri' --task 'Brief me on my day' --to CHANNEL:CHAT",
	}
	readRequest := scheduleFlags(command)
	to := command.Flags().String("to", "", "the `CHANNEL:CHAT` to send to, or none (default: the direct chat that you used last)")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		request, kinds := readRequest()
		if kinds != 1 {
			return errOneKind
		}
		a, err := s.openApp()
		if err != nil {
			return err
		}
		chat, err := chooseChat(a, *to)
		if err != nil {
			return err
		}
		job, err := s.withOwnersTurn(command.Context(), func(ctx context.Context, turn *effect.Turn) (store.Job, error) {
			return turn.AddOwnersSchedule(ctx, request, chat)
		})
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(job)
		}
		if s.out.Line("Added schedule %d: %s", job.ID, schedule.Describe(job, a.Zone)); chat.Channel == "" {
			s.notify("it has no chat to send to; the console and baihu cron runs show its results")
		}
		s.warnIfNoDaemon()
		return nil
	}
	return command
}

var errOneKind = exitError{exitUsage, errors.New("give exactly one of --reminder, --command, --task and --research")}

// scheduleFlags returns what reads them, and how many kinds they name.
func scheduleFlags(command *cobra.Command) func() (_ schedule.Request, kinds int) {
	var request schedule.Request
	flags := command.Flags()
	flags.StringVar(&request.At, "at", "", "run once: 'in 20 minutes', 9am, 'tomorrow 15:30' or '2027-01-31 15:30'")
	flags.StringVar(&request.Every, "every", "", "run at an `interval` such as 15m, hour or '2 days'")
	flags.StringVar(&request.Cron, "cron", "", "run by a cron `expression`")
	flags.StringVar(&request.OnMail, "on-mail", "", "run a task when mail arrives that fits a `query`, such as 'from:bank.example' or '*'")
	flags.StringVar(&request.Zone, "tz", "", "a time `zone` other than the owner's")
	flags.StringVar(&request.Text, string(store.Reminder), "", "send this `text`")
	flags.StringVar(&request.Text, string(store.Command), "", "run this `command` in the sandbox, and send its output")
	flags.StringVar(&request.Text, string(store.Task), "", "give this `text` to the agent, and send its answer")
	flags.StringVar(&request.Text, string(store.Research), "", "give this `brief` to a reader of any public page, and send its answer")
	onChange := flags.Bool("on-change", false, "send a command's output only when it has changed")
	return func() (_ schedule.Request, kinds int) {
		for _, kind := range schedule.Kinds() {
			if flags.Changed(string(kind)) {
				request.Kind, kinds = kind, kinds+1
			}
		}
		if flags.Changed("on-change") {
			request.OnChange = onChange
		}
		return request, kinds
	}
}

func chooseChat(a *app.App, to string) (store.Address, error) {
	switch to {
	case "":
		return a.People.DefaultChat(app.AtTerminal().From)
	case "none":
		return store.Address{}, nil
	}
	if _, err := a.Config.ChatAddress(to); err != nil {
		return store.Address{}, fmt.Errorf("--to %w", err)
	}
	return store.ParseAddress(to), nil
}

func jobID(text string) (int64, error) {
	id, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%q is not the ID of a schedule", text)
	}
	return int64(id), nil
}

func (s *session) removeJobs(ctx context.Context, args []string) error {
	db, err := s.openStore()
	if err != nil {
		return err
	}
	book := schedule.Book{Store: db}
	for _, arg := range args {
		id, err := jobID(arg)
		if err != nil {
			return err
		}
		job, err := book.Find(id)
		if err != nil {
			return err
		}
		if err := s.administer(ctx, "schedule", "remove "+arg); err != nil {
			return err
		}
		if err := book.Remove(job, ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) cronRunsCommand() *cobra.Command {
	var limit uint16
	command := listWithArguments("runs [ID]", "Show what ran, and whether its message arrived", "SCHEDULE STARTED KIND OUTCOME MESSAGE OUTPUT", cobra.MaximumNArgs(1),
		func(args []string) ([]store.Run, error) {
			db, err := s.openStore()
			id := int64(store.AllJobs)
			if err == nil && len(args) > 0 {
				id, err = jobID(args[0])
			}
			if err != nil {
				return nil, err
			}
			return db.Runs(id, int(limit))
		},
		func(r store.Run) []any {
			return []any{r.Job, r.Started.Format(time.DateTime), r.Kind, r.Outcome, arrival(r), r.Output}
		})
	command.Flags().Uint16VarP(&limit, "limit", "n", 20, "how many of the newest to show")
	return command
}

func arrival(r store.Run) string {
	switch r.Delivery {
	case "":
		return "-"
	case store.Sent:
		return "delivered"
	case store.Waiting, store.Held:
		return fmt.Sprintf("undelivered (%.80s; still trying)", cmp.Or(r.DeliveryError, "waiting for "+r.To.Channel))
	}
	return fmt.Sprintf("undelivered (%.80s)", cmp.Or(r.DeliveryError, "given up"))
}

func (s *session) cronNextCommand() *cobra.Command {
	command := &cobra.Command{Use: "next 'EXPRESSION'", Short: "Print when a cron expression fires", Args: cobra.ExactArgs(1)}
	zoneName := command.Flags().String("tz", "", "a time `zone` other than the owner's")
	from := command.Flags().String("from", "", "an RFC 3339 `time` to start after, instead of now")
	count := command.Flags().Uint16P("count", "n", 5, "how many times to print")
	command.RunE = func(_ *cobra.Command, args []string) error {
		if *zoneName == "" {
			cfg, err := s.loadConfig()
			if err != nil {
				return err
			}
			*zoneName = cfg.TimeZone
		}
		zone, err := schedule.Zone(*zoneName)
		if err != nil {
			return err
		}
		expression, err := schedule.ParseCron(args[0], zone)
		if err != nil {
			return err
		}
		at := time.Now()
		if *from != "" {
			if at, err = time.Parse(time.RFC3339, *from); err != nil {
				return fmt.Errorf("--from %q is not an RFC 3339 time such as 2027-01-31T09:00:00Z", *from)
			}
		}
		for i := uint16(0); i < *count && err == nil; i++ {
			at = expression.Next(at)
			_, err = fmt.Println(at.Format(time.RFC3339))
		}
		return err
	}
	return command
}
