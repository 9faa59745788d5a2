package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/mail"
	"baihu/internal/oauth"
)

func (s *session) mailCommand() *cobra.Command {
	return group("mail", "Connect mail accounts", s.mailAddCommand(),
		s.listAccountsCommand(func(cfg *config.Config) (listed []listedAccount) {
			for _, name := range slices.Sorted(maps.Keys(cfg.Mail)) {
				listed = append(listed, listedAccount{name, cfg.Mail[name].Person, cfg.Mail[name].Address, cfg.Mail[name].IMAP})
			}
			return listed
		}),
		s.removeAccountCommand("mail", func(cfg *config.Config, name string) bool { return cfg.Mail[name] != nil }))
}

func (s *session) mailAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add ADDRESS", Short: "Find an address's servers, sign in and test both", Args: cobra.ExactArgs(1),
		Example: "  baihu mail add me@example.com\n  echo \"$PASSWORD\" | baihu mail add me@example.com --imap imaps://mail.example.com --smtp smtps://mail.example.com",
	}
	var flags accountFlags
	var settings config.Mail
	flags.addTo(command)
	command.Flags().StringVar(&settings.IMAP, "imap", "", "the `server` to read from: imaps://HOST, or imap://HOST for STARTTLS")
	command.Flags().StringVar(&settings.SMTP, "smtp", "", "the `server` to send through: smtps://HOST, or smtp://HOST for STARTTLS")
	command.Flags().StringVar(&settings.FromName, "from-name", "", "the `name` that recipients see")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if settings.Address, err = config.MailAddress(strings.TrimSpace(args[0])); err != nil {
			return exitError{exitUsage, fmt.Errorf("%.100q %w", args[0], err)}
		}
		return s.addMail(command.Context(), flags, settings)
	}
	return command
}

func (s *session) addMail(ctx context.Context, f accountFlags, m config.Mail) error {
	a, err := s.openApp()
	if err != nil {
		return err
	}
	for name, known := range a.Config.Mail {
		if f.name == "" && strings.EqualFold(known.Address, m.Address) {
			f.name = name
		}
	}
	f.name = cmp.Or(f.name, freeName(m.Address[strings.LastIndexByte(m.Address, '@')+1:], func(name string) bool { return a.Config.Mail[name] != nil }))
	var before config.Mail
	var grant oauth.Grant
	if known := a.Config.Mail[f.name]; known != nil && strings.EqualFold(known.Address, m.Address) {
		before = *known
		grant, _ = a.MailAccount(f.name).Keeper().Grant() // It may have a password.
	}
	imap, _ := config.MailServer("imap", m.IMAP) // A fault is reported below.
	smtp, _ := config.MailServer("smtp", m.SMTP)
	typed := f.typed(mail.HostPort(imap), mail.HostPort(smtp))
	m.IMAP, m.SMTP, m.FromName = cmp.Or(m.IMAP, before.IMAP), cmp.Or(m.SMTP, before.SMTP), cmp.Or(m.FromName, before.FromName)
	if m.Account, err = f.account(a.Config, before.Account); err != nil {
		return err
	}
	provider, err := s.findServers(ctx, a, &m)
	if err = errors.Join(err, config.CheckSecretName(f.name)); err != nil {
		return err
	}
	section := "mail." + f.name
	c := connecting{section: section, account: &m.Account, port: f.port, typed: typed, settings: []config.Change{
		config.Set(section+".address", m.Address), config.Set(section+".imap", m.IMAP), config.Set(section+".smtp", m.SMTP),
	}}
	if m.FromName != "" {
		c.settings = append(c.settings, config.Set(section+".from_name", m.FromName))
	}
	service := oauth2.Config{Scopes: provider.Scopes, Endpoint: oauth2.Endpoint{AuthURL: provider.AuthURL, TokenURL: provider.TokenURL}}
	if c.client, err = s.oauthClient(ctx, f, service, grant); err == nil && c.client.ClientID == "" {
		err = s.askMailPassword(ctx, provider, &m)
	}
	if err != nil {
		return err
	}
	trial := func(a *app.App) mail.Account {
		account := a.MailAccount(f.name)
		account.Mail = &m
		return account
	}
	var messages uint32
	c.keeper = func(a *app.App) oauth.Keeper { return trial(a).Keeper() }
	c.try = func(a *app.App) (err error) {
		messages, err = trial(a).Check(ctx)
		return err
	}
	if err := s.connect(ctx, c); err != nil {
		return err
	}
	s.out.Line("Added %s as %s. Reading and sending both work, and the inbox has %d messages.\nTry: baihu agent -m \"Summarise my unread mail\"", m.Address, f.name, messages)
	if provider.CalDAV != "" && provider.CalendarScopes == nil && len(s.config.Calendars) == 0 {
		s.out.Line("For its calendar: baihu calendar add %s", m.Address)
	}
	return nil
}

// findServers fills in those that the owner has not named, and says which they are before a password goes there.
func (s *session) findServers(ctx context.Context, a *app.App, m *config.Mail) (provider mail.Provider, err error) {
	if provider = mail.ProviderOf(m.IMAP); m.IMAP == "" || m.SMTP == "" {
		provider, _ = mail.Discover(ctx, a.Dialer.Client(), a.Dialer.MailExchanges, m.Address)
		m.IMAP, m.SMTP, m.Username = cmp.Or(m.IMAP, provider.IMAP), cmp.Or(m.SMTP, provider.SMTP), cmp.Or(m.Username, provider.Username)
	}
	for i, server := range []*string{&m.IMAP, &m.SMTP} {
		protocol := []string{"imap", "smtp"}[i]
		if *server == "" && s.input.Interactive() {
			if *server, err = s.input.Ask(ctx, fmt.Sprintf("Its %s server, as your provider's help gives it (HOST or HOST:PORT): ", strings.ToUpper(protocol))); err != nil {
				return provider, err
			}
		}
		if *server == "" {
			return provider, hint.With(fmt.Errorf("the servers of %s could not be found", m.Address), "name them with --imap imaps://HOST and --smtp smtps://HOST")
		} else if *server, err = config.MailServer(protocol, *server); err != nil {
			return provider, fmt.Errorf("--%s %w", protocol, err)
		}
	}
	s.progress.Line("Reading from %s, sending through %s", m.IMAP, m.SMTP)
	return provider, nil
}

func (s *session) askMailPassword(ctx context.Context, provider mail.Provider, m *config.Mail) (err error) {
	if provider.NeedsOAuth {
		return hint.With(errors.New("this service takes no passwords, only OAuth"), "register an app as docs/mail.md says under OAuth, and give its --client-id")
	} else if provider.Advice != "" {
		s.progress.Line("%s", provider.Advice)
	}
	m.Password, err = s.needSecret(ctx, "App password: ")
	return err
}
