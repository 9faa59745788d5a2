package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/backoff"
	"baihu/internal/channel"
	"baihu/internal/config"
	"baihu/internal/daemon"
	"baihu/internal/hint"
	"baihu/internal/secret"
	"baihu/internal/store"
)

func (s *session) channelAddCommand() *cobra.Command {
	command := kindCommand("add", "Set a channel up, or add a person to it", func(command *cobra.Command, kind channel.Kind) error {
		ctx, release := stoppable(command.Context(), anyStop...)
		defer release()
		report, err := s.saveChannel(ctx, kind)
		if err != nil {
			return err
		}
		return s.meetOwner(ctx, kind, report)
	})
	command.Long = "Ask for a channel's credentials, try them, store them encrypted, and learn your ID from a code that you send to the bot.\n" +
		"From a pipe it reads one value a line. An empty answer keeps the value that is stored."
	return command
}

// askNeeds fills settings in, and returns the same as changes to the file.
func (s *session) askNeeds(ctx context.Context, kind channel.Kind, settings *config.Channel) (changes []config.Change, err error) {
	var piped string
	if !s.input.Interactive() {
		if piped, err = s.readPiped(); err != nil {
			return nil, err
		}
	}
	for _, need := range kind.Keys {
		if need.Source == "" {
			continue
		}
		stored := settings.Secret(need.Name).IsSet()
		var answer string
		answer, piped, _ = strings.Cut(piped, "\n")
		prompt := fmt.Sprintf("%s (%s): ", need.Name, need.Source)
		if stored {
			prompt = need.Name + " (Enter keeps the stored one): "
		}
		if s.input.Interactive() && !config.IsCredentialName(need.Name) {
			answer, err = s.input.Ask(ctx, prompt)
		} else if s.input.Interactive() {
			var hidden secret.Value
			hidden, err = s.input.AskHidden(ctx, prompt)
			answer = hidden.Reveal()
		}
		switch answer = strings.TrimSpace(answer); {
		case err != nil:
			return nil, err
		case answer == "" && stored:
			continue
		case answer == "":
			return nil, hint.With(fmt.Errorf("no %s was given", need.Name), "docs/channels/%s.md says where to find it; from a pipe, give one value a line", kind.Name)
		}
		*settings = settings.With(need.Name, answer)
		changes = append(changes, config.Set(kind.Path()+"."+need.Name, answer))
	}
	return changes, nil
}

// saveChannel stores credentials only once the service has accepted them.
func (s *session) saveChannel(ctx context.Context, kind channel.Kind) (report channel.Report, _ error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return report, err
	}
	settings := cfg.Channel(kind.Name)
	changes, err := s.askNeeds(ctx, kind, &settings)
	if err != nil {
		return report, err
	}
	secrets := cfg.Secrets()
	for _, key := range kind.Keys {
		if config.IsCredentialName(key.Name) {
			secrets = append(secrets, settings.Secret(key.Name))
		}
	}
	s.redactor = secret.NewRedactor(secrets...)
	if report, err = checkChannel(ctx, cfg, kind, settings, true); err != nil {
		return report, fmt.Errorf("nothing was stored: %w", err)
	}
	generated, shown := generateKeys(kind, settings)
	if err := s.editConfig(append(changes, generated...)...); err != nil {
		return report, err
	}
	s.out.Line("The credentials work for %s, and are stored encrypted.", report.Bot)
	s.printFindings(kind.Name, report)
	if kind.NextStep != "" {
		s.out.Line("%s", kind.NextStep)
	}
	for _, line := range shown {
		s.out.Line("%s", line)
	}
	return report, nil
}

// generateKeys chooses the values that the owner gives to the service, and a line to show for each.
func generateKeys(kind channel.Kind, settings config.Channel) (changes []config.Change, shown []string) {
	for _, key := range kind.Keys {
		if !key.Generated {
			continue
		}
		value := "the stored " + key.Name
		if !settings.Secret(key.Name).IsSet() {
			value = rand.Text()
			changes = append(changes, config.Set(kind.Path()+"."+key.Name, value))
		}
		shown = append(shown, strings.ReplaceAll(key.Name, "_", " ")+": "+value)
	}
	return changes, shown
}

// meetOwner adds whoever sends a one-time code to the allowlist.
func (s *session) meetOwner(ctx context.Context, kind channel.Kind, report channel.Report) error {
	db, err := s.openStore()
	if err != nil {
		return err
	}
	invitation, err := channel.Invite(db, kind.Name)
	if err != nil {
		return err
	}
	defer invitation.Withdraw()
	ctx, cancel := context.WithTimeoutCause(ctx, channel.CodeLifetime,
		hint.With(errors.New("the code did not arrive in time"), "run the command again; the credentials are kept"))
	defer cancel()
	parts, err := daemon.Parts(db)
	if err != nil {
		return err
	}
	if parts == nil {
		var stop func()
		ctx, stop = s.runDaemon(ctx, kind)
		defer stop()
	}
	s.out.Line("Send this to %s in a direct message, within %.0f minutes.", report.Bot, channel.CodeLifetime.Minutes())
	if s.out.Line("code: %s", invitation.Code); report.Link != "" {
		s.out.Line("or open %s%s", report.Link, invitation.Code)
	}
	sender, err := s.awaitSender(ctx, db, kind, invitation)
	if err == nil {
		err = s.editConfig(config.AddToList(kind.Path()+"."+kind.Allowlist, sender))
	}
	if err != nil {
		return err
	}
	s.forgetConfig()
	cfg, err := s.loadConfig()
	if err != nil {
		return err
	}
	if name, _ := cfg.PersonOf(kind.Name, sender); name == config.Owner {
		s.out.Line("%s is now the owner on %s.", sender, kind.Name)
	} else {
		s.out.Line("%s can now use baihu on %s, as another person with a memory of their own.", sender, kind.Name)
		s.out.Line("If that is you, add %q to ids under [people.owner] in config.toml.", kind.Name+":"+sender)
	}
	if parts == nil {
		s.out.Line("Start `baihu daemon`, and write to the bot.")
	}
	return nil
}

// runDaemon runs a whole daemon until stop is called, so that other messages that come meanwhile are
// answered and not dropped. The context ends if the daemon does.
func (s *session) runDaemon(parent context.Context, kind channel.Kind) (_ context.Context, stop func()) {
	options := daemon.Options{Config: s.options, Out: io.Discard, Log: io.Discard, Hurry: parent}
	if kind.Webhook == nil {
		options.Host, options.Port = new("127.0.0.1"), new(0)
	}
	ctx, cancel := context.WithCancelCause(parent)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		cancel(daemon.Run(ctx, options))
	}()
	return ctx, func() { cancel(nil); <-ended }
}

// awaitSender shows meanwhile how the channel and the tunnel are doing.
func (s *session) awaitSender(ctx context.Context, db *store.Store, kind channel.Kind, invitation channel.Invitation) (string, error) {
	const pollInterval, startPatience = 50 * time.Millisecond, 30 * time.Second
	shown := map[string]string{}
	for lastSeen := time.Now(); backoff.Sleep(ctx, pollInterval); {
		if sender, err := invitation.Sender(); sender != "" || err != nil {
			return sender, err
		}
		parts, err := db.Parts()
		if err != nil {
			return "", err
		}
		for _, part := range parts {
			if part.Name == kind.Name {
				lastSeen = time.Now()
			}
			matters := part.Name == kind.Name || kind.Webhook != nil && (part.Name == "gateway" || part.Name == "tunnel")
			if matters && shown[part.Name] != part.Detail {
				shown[part.Name] = part.Detail
				s.notify(part.Name + ": " + part.Detail)
			}
		}
		if time.Since(lastSeen) > startPatience {
			return "", hint.With(errors.New("the baihu that is running does not start the channel"), "`baihu gateway` runs no channels: stop it, and run this command again")
		}
	}
	return "", context.Cause(ctx)
}
