package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/oauth"
	"baihu/internal/vault"
)

// accountFlags are those that adding a mailbox and a calendar share.
type accountFlags struct {
	oauthFlags
	name, person, username string
	authURL, tokenURL      string
	allowPrivate           bool
}

func (f *accountFlags) addTo(command *cobra.Command) {
	f.oauthFlags.addTo(command)
	flags := command.Flags()
	flags.StringVar(&f.name, "name", "", "what to call the account; one that has this `name` is replaced")
	flags.StringVar(&f.person, "person", "", "whose it is, if not yours: a `name` under [people]")
	flags.StringVar(&f.username, "username", "", "the `name` to sign in with")
	flags.StringVar(&f.authURL, "auth-url", "", "the OAuth sign-in `page` of a service that baihu does not know")
	flags.StringVar(&f.tokenURL, "token-url", "", "the token `address` of that service")
	flags.BoolVar(&f.allowPrivate, "allow-private", false, "add the servers that you name to network.allow_private, if they are on this machine or the LAN")
}

// account starts from what an account that is being replaced had.
func (f accountFlags) account(cfg *config.Config, before config.Account) (config.Account, error) {
	account := config.Account{Person: cmp.Or(f.person, before.Person, config.Owner), Username: cmp.Or(f.username, before.Username)}
	if !cfg.IsPerson(account.Person) {
		return account, hint.With(fmt.Errorf("nobody on an allowlist is called %q", account.Person), "name them under [people.NAME] first, as docs/channels.md says")
	}
	return account, nil
}

// typed returns the hosts and ports that --allow-private agrees to.
func (f accountFlags) typed(hostPorts ...string) []string {
	return map[bool][]string{true: hostPorts}[f.allowPrivate]
}

// freeName makes an account's name of a host's.
func freeName(host string, isTaken func(string) bool) string {
	labels := strings.Split(strings.ToLower(host), ".")
	name := labels[max(len(labels)-2, 0)]
	if config.CheckSecretName(name) != nil || len(labels) < 2 || strings.Trim(name, "0123456789") == "" {
		name = "home"
	}
	free := name
	for n := 2; isTaken(free); n++ {
		free = fmt.Sprint(name, n)
	}
	return free
}

// oauthClient is the one that the flags name, at a service's addresses, or else the one that was used before.
func (s *session) oauthClient(ctx context.Context, f accountFlags, service oauth2.Config, before oauth.Grant) (client oauth2.Config, _ error) {
	if f.clientID == "" {
		return before.Client, nil
	}
	clientSecret, err := s.clientSecret(ctx, f.oauthFlags)
	client = oauth2.Config{ClientID: f.clientID, ClientSecret: clientSecret.Reveal(), Scopes: append(service.Scopes, f.scopes...), Endpoint: oauth2.Endpoint{
		AuthURL: cmp.Or(f.authURL, service.Endpoint.AuthURL), TokenURL: cmp.Or(f.tokenURL, service.Endpoint.TokenURL), AuthStyle: oauth2.AuthStyleInParams,
	}}
	if err == nil && (client.Endpoint.AuthURL == "" || client.Endpoint.TokenURL == "") {
		err = hint.With(errors.New("baihu does not know where this service signs in"), "give --auth-url, --token-url and --scope, or leave out --client-id to use a password")
	}
	return client, err
}

// connecting is an account on its way into the configuration.
type connecting struct {
	// section is such as mail.home, and settings are its keys but for those of the account.
	section  string
	settings []config.Change
	account  *config.Account
	// client has no ID for an account that takes a password.
	client oauth2.Config
	port   int
	typed  []string
	// keeper holds its tokens, and try signs in to its servers.
	keeper func(*app.App) oauth.Keeper
	try    func(*app.App) error
}

// connect stores an account only once it works. Until then, one that it replaces stays as it was.
func (s *session) connect(ctx context.Context, c connecting) error {
	if c.client.ClientID != "" {
		c.account.LoginKey = vault.NewKey()
	}
	var kept oauth.Keeper
	err := s.allowingPrivate(ctx, c.typed, func() error {
		a, err := s.openApp()
		if err == nil && c.client.ClientID != "" && kept.Store == nil {
			kept, err = s.signInTo(ctx, a, c)
		}
		if err != nil {
			return err
		}
		return c.try(a)
	})
	if err != nil {
		if kept.Store != nil {
			err = errors.Join(err, kept.Forget())
		}
		return hint.With(err, "the account was not stored%s", strings.TrimSuffix("; "+hint.Of(err), "; "))
	}
	changes := append([]config.Change{config.UnsetSection(c.section)}, c.settings...)
	if c.account.Person != config.Owner {
		changes = append(changes, config.Set(c.section+".person", c.account.Person))
	}
	if c.account.Username != "" {
		changes = append(changes, config.Set(c.section+".username", c.account.Username))
	}
	if c.account.LoginKey.IsSet() {
		changes = append(changes, config.SetSecret(c.section+".login_key", c.account.LoginKey))
	} else if c.account.Password.IsSet() {
		changes = append(changes, config.SetSecret(c.section+".password", c.account.Password))
	}
	if err := errors.Join(s.administer(ctx, "account add", c.section), s.editConfig(changes...)); err != nil {
		return err
	}
	return vault.Forget(s.store, c.section, c.account.LoginKey)
}

func (s *session) signInTo(ctx context.Context, a *app.App, c connecting) (oauth.Keeper, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := oauth.CheckTokenURL(a.Dialer, c.client.Endpoint.TokenURL); err != nil {
		return oauth.Keeper{}, err
	}
	browser, err := s.ownersBrowser(ctx, c.port)
	if err != nil {
		return oauth.Keeper{}, err
	}
	grant, err := oauth.SignIn(ctx, a.Dialer.Client(), c.client, browser)
	if err != nil {
		return oauth.Keeper{}, err
	}
	return c.keeper(a), c.keeper(a).Keep(grant)
}

// removeAccountCommand takes mail or calendar.
func (s *session) removeAccountCommand(kind string, exists func(cfg *config.Config, name string) bool) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Forget an account. Nothing changes at its server", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			cfg, err := s.loadConfig()
			if err != nil {
				return err
			} else if !exists(cfg, args[0]) {
				return hint.With(fmt.Errorf("there is no account %q", args[0]), "baihu %s list shows their names", kind)
			}
			section := kind + "." + args[0]
			if err := s.administer(command.Context(), "account remove", section); err != nil {
				return err
			}
			return errors.Join(s.editConfig(config.UnsetSection(section)), vault.Forget(s.store, section), s.store.DropReversalsOf(section))
		},
	}
}

type listedAccount struct {
	Name   string `json:"name"`
	Person string `json:"person"`
	Of     string `json:"of"`
	Server string `json:"server"`
}

func (s *session) listAccountsCommand(list func(*config.Config) []listedAccount) *cobra.Command {
	return listCommand("list", "List the accounts", "NAME PERSON OF SERVER", func() ([]listedAccount, error) {
		cfg, err := s.loadConfig()
		if err != nil {
			return nil, err
		}
		return list(cfg), nil
	}, func(l listedAccount) []any { return []any{l.Name, l.Person, l.Of, l.Server} })
}
