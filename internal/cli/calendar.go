package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"baihu/internal/app"
	"baihu/internal/calendar"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/mail"
	"baihu/internal/oauth"
	"baihu/internal/safetext"
	"baihu/internal/secret"
)

func (s *session) calendarCommand() *cobra.Command {
	return group("calendar", "Connect calendars", s.calendarAddCommand(),
		s.listAccountsCommand(func(cfg *config.Config) (listed []listedAccount) {
			for _, name := range slices.Sorted(maps.Keys(cfg.Calendars)) {
				c := cfg.Calendars[name]
				listed = append(listed, listedAccount{name, c.Person, cmp.Or(c.Username, "-"), cmp.Or(c.URL, "published, read-only")})
			}
			return listed
		}),
		s.removeAccountCommand("calendar", func(cfg *config.Config, name string) bool { return cfg.Calendars[name] != nil }))
}

func (s *session) calendarAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add ADDRESS|URL", Short: "Sign in to a CalDAV account, or follow a published calendar, and test it", Args: cobra.ExactArgs(1),
		Example: "  baihu calendar add me@fastmail.com\n  baihu calendar add https://dav.example.com/ --username me\n  baihu calendar add https://example.com/holidays.ics",
	}
	var flags accountFlags
	flags.addTo(command)
	published := command.Flags().Bool("ics", false, "the URL is a published calendar, though it does not end in .ics")
	command.RunE = func(command *cobra.Command, args []string) error {
		return s.addCalendar(command.Context(), flags, strings.TrimSpace(args[0]), *published)
	}
	return command
}

// findCalendar fills in where the calendars of an address or a URL are. It also returns where the service signs in.
func findCalendar(ctx context.Context, a *app.App, c *config.Calendar, given string, published bool) (_ *url.URL, service oauth2.Config, _ error) {
	if _, err := config.MailAddress(given); err == nil {
		provider, _ := mail.Discover(ctx, a.Dialer.Client(), a.Dialer.MailExchanges, given)
		c.Username, given = cmp.Or(c.Username, given), cmp.Or(strings.ReplaceAll(provider.CalDAV, "ADDRESS", url.PathEscape(given)), "https://"+given[strings.LastIndexByte(given, '@')+1:]+"/.well-known/caldav")
		service = oauth2.Config{Scopes: provider.CalendarScopes, Endpoint: oauth2.Endpoint{AuthURL: provider.AuthURL, TokenURL: provider.TokenURL}}
		if provider.NeedsOAuth {
			return nil, service, errors.New("this service has no CalDAV; publish the calendar in its settings, and add the ICS address")
		}
	}
	address, err := url.Parse(strings.Replace(given, "webcal://", "https://", 1))
	if err != nil || address.Host == "" || address.User != nil {
		return nil, service, exitError{exitUsage, errors.New("give a mail address, or a URL with no password in it")}
	}
	if published || strings.HasPrefix(given, "webcal://") || strings.HasSuffix(strings.ToLower(address.Path), ".ics") {
		c.ICS = secret.New(address.String())
	} else {
		c.URL = address.String()
	}
	return address, service, nil
}

func (s *session) addCalendar(ctx context.Context, f accountFlags, given string, published bool) error {
	a, err := s.openApp()
	if err != nil {
		return err
	}
	settings := config.Calendar{Account: config.Account{Username: f.username}}
	address, service, err := findCalendar(ctx, a, &settings, given, published)
	if err != nil {
		return err
	}
	for name, known := range a.Config.Calendars { // To add one again is to change its password.
		if f.name == "" && known.URL == settings.URL && known.ICS.Reveal() == settings.ICS.Reveal() &&
			known.Person == cmp.Or(f.person, config.Owner) && strings.EqualFold(known.Username, settings.Username) {
			f.name = name
		}
	}
	var before config.Calendar
	var grant oauth.Grant
	if known := a.Config.Calendars[f.name]; known != nil {
		before = *known
		grant, _ = a.CalendarAccount(f.name).Keeper().Grant() // It may have a password.
	}
	f.username, settings.Default = settings.Username, before.Default
	if settings.Account, err = f.account(a.Config, before.Account); err != nil {
		return err
	}
	f.name = cmp.Or(f.name, freeName(address.Hostname(), func(name string) bool { return a.Config.Calendars[name] != nil }))
	section := "calendar." + f.name
	c := connecting{section: section, account: &settings.Account, port: f.port, typed: f.typed(egress.HostPort(address))}
	if c.settings = []config.Change{config.SetSecret(section+".ics", settings.ICS)}; settings.URL != "" {
		c.settings = []config.Change{config.Set(section+".url", settings.URL)}
		if settings.Default != "" {
			c.settings = append(c.settings, config.Set(section+".default", settings.Default))
		}
		if c.client, err = s.oauthClient(ctx, f, service, grant); err == nil && c.client.ClientID == "" {
			err = s.askCalendarPassword(ctx, &settings, service)
		}
	}
	if err = errors.Join(err, config.CheckSecretName(f.name)); err != nil {
		return err
	}
	trial := func(a *app.App) calendar.Account {
		return calendar.Account{Name: f.name, Calendar: &settings, Dialer: a.Dialer, Store: a.Store, Zone: a.Zone}
	}
	var report string
	c.keeper = func(a *app.App) oauth.Keeper { return trial(a).Keeper() }
	c.try = func(a *app.App) (err error) {
		report, err = tryCalendar(ctx, trial(a))
		return err
	}
	if err := s.connect(ctx, c); err != nil {
		return err
	}
	s.out.Line("Added %s. %s\nTry: baihu agent -m \"What is on this week?\"", f.name, safetext.Escape(report))
	return nil
}

func (s *session) askCalendarPassword(ctx context.Context, c *config.Calendar, service oauth2.Config) (err error) {
	if len(service.Scopes) > 0 {
		return errors.New("this service's CalDAV takes only OAuth; give a --client-id, or add the calendar's secret ICS address to read it")
	} else if c.Username == "" && s.input.Interactive() {
		c.Username, err = s.input.Ask(ctx, "User name: ")
	}
	if err == nil && c.Username == "" {
		err = exitError{exitUsage, errors.New("give --username, or --ics if this is a published calendar")}
	}
	if err == nil {
		s.progress.Line("Signing in to %s as %s", c.URL, c.Username)
		c.Password, err = s.needSecret(ctx, "App password: ")
	}
	return err
}

func tryCalendar(ctx context.Context, account calendar.Account) (report string, _ error) {
	now := time.Now()
	events, _, err := account.List(ctx, now, now.AddDate(0, 0, 7))
	if report = fmt.Sprintf("The next 7 days have %d events.", len(events)); err != nil || account.ReadOnly() {
		return report, err
	}
	collections, err := account.Collections(ctx)
	if target, found := account.DefaultAmong(collections, ""); found && len(collections) > 1 {
		report += fmt.Sprintf(" Of its %d calendars, new events go to %q; calendar.%s.default names another.", len(collections), target.Name, account.Name)
	}
	return report, err
}
