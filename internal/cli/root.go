// Package cli is the command line and the terminal chat, with a file for each command.
package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"baihu/internal/document"
	"baihu/internal/hint"
	"baihu/internal/safetext"
	"baihu/internal/sandbox"
	"baihu/internal/terminal"
)

// The exit statuses, beside a command's own. The last three are those that shells use.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitTimedOut    = 124
	exitRefused     = 126
	exitInterrupted = 130
)

// exitError ends baihu with a status. Its error, which may be nil, is printed.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

var errStopped = errors.New("stopped")

// Main runs baihu and returns its exit status.
func Main() int {
	sandbox.RunHelperIfAsked()
	document.ConvertIfAsked()
	s := newSession()
	defer s.forgetConfig()
	defer s.leases.Close()
	root := s.rootCommand(os.Args[1:])
	var started bool
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		started = true
		s.prepareMachine(command)
	}
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	status := exitFailure
	if exit, ok := errors.AsType[exitError](err); ok {
		status, err = exit.status, exit.err
	} else if !started {
		status, err = exitUsage, hint.With(err, "see %s --help", command.CommandPath())
	} else if errors.Is(err, errStopped) || errors.Is(err, terminal.ErrInterrupted) {
		status = exitInterrupted
	}
	if err != nil {
		s.report(explainUnwritable(err))
	}
	return status
}

// rootCommand has only the command that args begin with, if they do, since making them all slows every start.
func (s *session) rootCommand(args []string) *cobra.Command {
	root := s.agentCommand()
	root.Use, root.Short, root.Example = "baihu [DIR]", "A self-hosted AI agent that is safe to leave running", ""
	root.Long = root.Short + ".\n\nWith no command it starts a chat, in the folder DIR if one is given. The first run sets everything up."
	root.Args = s.folderArgument
	addVersionFlag(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	flags := root.PersistentFlags()
	flags.StringVar(&s.options.Workspace, "workspace", "", "the `folder` to work in, for this run")
	flags.StringVar(&s.options.Provider, "provider", "", "the model service, for this run")
	flags.StringVar(&s.options.Model, "model", "", "the model, for this run")
	_ = root.MarkPersistentFlagDirname("workspace")
	_ = root.RegisterFlagCompletionFunc("provider", completeProviders)
	commands := s.commands()
	if len(args) > 0 && commands[args[0]] != nil {
		root.AddCommand(commands[args[0]]())
		return root
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

func (s *session) commands() map[string]func() *cobra.Command {
	return map[string]func() *cobra.Command{
		"agent": s.agentCommand, "audit": s.auditCommand, "backup": s.backupCommand, "browser": s.browserCommand, "calendar": s.calendarCommand,
		"channel": s.channelCommand, "config": s.configCommand, "conversations": s.conversationsCommand, "cron": s.cronCommand,
		"daemon": s.daemonCommand, "doctor": s.doctorCommand, "exec": s.execCommand, "gateway": s.gatewayCommand, "git": s.gitCommand,
		"grants": s.grantsCommand, "health": s.healthCommand, "jobs": s.jobsCommand, "mail": s.mailCommand, "mcp": s.mcpCommand,
		"memory": s.memoryCommand, "migrate": s.migrateCommand, "models": s.modelsCommand, "onboard": s.onboardCommand, "pair": s.pairCommand,
		"policy": s.policyCommand, "restore": s.restoreCommand, "secret": s.secretCommand, "service": s.serviceCommand,
		"skills": s.skillsCommand, "status": s.statusCommand, "version": versionCommand,
		"diff": func() *cobra.Command { return s.whereChatted(s.diffCommand()) },
		"held": func() *cobra.Command { return s.whereChatted(s.heldCommand()) },
		"undo": func() *cobra.Command { return s.whereChatted(s.undoCommand("")) },
	}
}

// group makes a command that only holds others, and fails on a subcommand that it does not have.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	parent.AddCommand(commands...)
	return parent
}

// stoppable returns a context that Ctrl-C and requests to terminate end, with errStopped as the cause.
func stoppable(parent context.Context, signals ...os.Signal) (_ context.Context, release func()) {
	ctx, catch, release := stoppableSoon(parent, signals...)
	catch()
	return ctx, release
}

// stoppableSoon is [stoppable] once catch has returned, which takes a moment the first time.
func stoppableSoon(parent context.Context, signals ...os.Signal) (_ context.Context, catch, release func()) {
	ctx, cancel := context.WithCancelCause(parent)
	received := make(chan os.Signal, 1)
	catch = sync.OnceFunc(func() { signal.Notify(received, signals...) })
	go func() {
		select {
		case <-received:
			cancel(errStopped)
		case <-ctx.Done():
		}
	}()
	return ctx, catch, func() { catch(); signal.Stop(received); cancel(nil) }
}

// anyStop is the signals after which a turn must still finish its sweep and store its results.
var anyStop = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE}

func jsonFlag(command *cobra.Command) *bool { return command.Flags().Bool("json", false, "print JSON") }

// printJSON also escapes what JSON allows but a terminal would obey.
func printJSON(value any) error {
	var raw, safe strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := os.Stdout.WriteString(safe.String())
	return err
}

// listCommand makes a command that prints what load returns, as a table or as JSON.
func listCommand[T any](name, short, heading string, load func() ([]T, error), row func(T) []any) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		items, err := load()
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(append([]T{}, items...))
		case len(items) == 0:
			fmt.Fprintln(os.Stderr, "There are none.")
			return nil
		}
		rows := make([][]any, len(items))
		for i, item := range items {
			rows[i] = row(item)
		}
		return printTable(heading, rows)
	}
	return command
}

// printTable prints rows under a heading of words, which may be "".
func printTable(heading string, rows [][]any) error {
	buffered := bufio.NewWriter(os.Stdout)
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	if heading != "" {
		fmt.Fprintln(table, strings.ReplaceAll(heading, " ", "\t"))
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safetext.Escape(fmt.Sprint(cell))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return errors.Join(table.Flush(), buffered.Flush())
}

const timeLayout = "2006-01-02 15:04"

// listWithArguments is [listCommand] for a command that takes arguments.
func listWithArguments[T any](use, short, heading string, accept cobra.PositionalArgs, load func(args []string) ([]T, error), row func(T) []any) *cobra.Command {
	var given []string
	command := listCommand(use, short, heading, func() ([]T, error) { return load(given) }, row)
	command.Args, command.PreRun = accept, func(_ *cobra.Command, args []string) { given = args }
	return command
}
