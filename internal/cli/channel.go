package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/channel"
	"baihu/internal/config"
	"baihu/internal/daemon"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/store"
)

func (s *session) channelCommand() *cobra.Command {
	return group("channel", "Manage the chat channels",
		s.channelAddCommand(),
		listCommand("list", "List the channels that are set up", "NAME ALLOWED UNDELIVERED STATE", fromStore(s, s.channelStates),
			func(c channelState) []any { return []any{c.Name, strings.Join(c.Allowed, ","), c.Undelivered, c.State} }),
		&cobra.Command{
			Use: "doctor", Short: "Try each channel's credentials, and name what is missing", Args: cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error { return s.examineChannels(command.Context()) },
		},
		kindCommand("remove", "Remove a channel, with its credentials", func(_ *cobra.Command, kind channel.Kind) error {
			return s.editConfig(config.UnsetSection(kind.Path()))
		}))
}

// kindCommand makes a command whose argument names a service.
func kindCommand(name, short string, run func(*cobra.Command, channel.Kind) error) *cobra.Command {
	var names []string
	for _, kind := range app.Channels() {
		names = append(names, kind.Name)
	}
	return &cobra.Command{
		Use: name + " " + strings.Join(names, "|"), Short: short, ValidArgs: names, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			return run(command, app.Channels()[slices.Index(names, args[0])])
		},
	}
}

type channelState struct {
	Name        string   `json:"name"`
	Allowed     []string `json:"allowed"`
	Healthy     bool     `json:"healthy"`
	State       string   `json:"state"`
	Undelivered int      `json:"undelivered"`

	kind    channel.Kind
	running bool
	// lastError is why the newest of the undelivered messages is.
	lastError string
}

func partNamed(parts []store.Part, name string) (store.Part, bool) {
	if i := slices.IndexFunc(parts, func(p store.Part) bool { return p.Name == name }); i >= 0 {
		return parts[i], true
	}
	return store.Part{}, false
}

func (s *session) channelStates(db *store.Store) (states []channelState, _ error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return nil, err
	}
	parts, err := daemon.Parts(db)
	if err != nil {
		return nil, err
	}
	for _, kind := range app.Channels() {
		if !cfg.Channel(kind.Name).IsSet() {
			continue
		}
		state := channelState{Name: kind.Name, Allowed: append([]string{}, cfg.Channel(kind.Name).Allowed...), State: "not running; start `baihu daemon`", kind: kind}
		if part, running := partNamed(parts, kind.Name); running {
			state.running, state.Healthy, state.State = true, part.Healthy, part.Detail
		}
		undelivered, err := db.Undelivered(kind.Name)
		if err != nil {
			return nil, err
		}
		if state.Undelivered = len(undelivered); len(undelivered) > 0 {
			state.lastError = undelivered[len(undelivered)-1].Error
		}
		states = append(states, state)
	}
	return states, nil
}

// checkChannel tries settings, which need not have been saved.
func checkChannel(ctx context.Context, cfg *config.Config, kind channel.Kind, settings config.Channel, subscribe bool) (channel.Report, error) {
	dialer, err := egress.New(cfg.Network)
	if err != nil {
		return channel.Report{}, err
	}
	service, err := kind.Open(settings, dialer)
	if err != nil {
		return channel.Report{}, err
	}
	var subscribeErr error
	if subscriber, ok := service.(channel.Subscriber); ok && subscribe {
		subscribeErr = subscriber.Subscribe(ctx)
	}
	report, err := service.Check(ctx)
	if subscribeErr != nil {
		report.Problems = append(report.Problems, "subscribing to its messages failed: "+subscribeErr.Error())
	}
	return report, channel.Advise(kind.Name, err)
}

func (s *session) examineChannels(ctx context.Context) error {
	states, err := fromStore(s, s.channelStates)()
	if err != nil {
		return err
	}
	if len(states) == 0 {
		s.out.Line("No channel is set up. Run: baihu channel add NAME")
	}
	failed := false
	for _, state := range states {
		report := s.examineChannel(ctx, state)
		if len(report.Problems) == 0 {
			s.out.Line("%s: ok, as %s", state.Name, report.Bot)
		}
		s.printFindings(state.Name, report)
		failed = failed || len(report.Problems) > 0
	}
	if failed {
		return errors.New("a channel has a problem")
	}
	return nil
}

func (s *session) examineChannel(ctx context.Context, state channelState) channel.Report {
	settings := s.config.Channel(state.Name)
	report, err := checkChannel(ctx, s.config, state.kind, settings, false)
	switch {
	case err != nil:
		report.Problems = append(report.Problems, strings.TrimSuffix(err.Error()+"; "+hint.Of(err), "; "))
	case !state.running:
		report.Notes = append(report.Notes, state.State)
	case !state.Healthy:
		report.Problems = append(report.Problems, state.State)
	}
	report.Problems = append(report.Problems, state.kind.Flaws(settings.Allowed)...)
	if state.Undelivered > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("%d message(s) are undelivered, the last because: %s", state.Undelivered, state.lastError))
	}
	return report
}

func (s *session) printFindings(name string, report channel.Report) {
	for _, problem := range report.Problems {
		s.out.Line("%s: problem: %s", name, s.redactor.Redact(problem))
	}
	for _, note := range report.Notes {
		s.out.Line("%s: note: %s", name, s.redactor.Redact(note))
	}
}
