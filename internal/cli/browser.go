package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/browser"
	"baihu/internal/config"
	"baihu/internal/effect"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/vault"
)

func (s *session) browserCommand() *cobra.Command {
	return group("browser", "Keep the browser signed in to a site, and let it act there",
		s.browserLoginCommand(),
		listCommand("list", "List the logins", "NAME SITE PERSON USERNAME", s.listLogins,
			func(l listedLogin) []any { return []any{l.Name, l.URL, l.Person, l.Username} }),
		&cobra.Command{
			Use: "logout NAME", Short: "Forget a login, with its password and cookies", Args: cobra.ExactArgs(1),
			RunE: func(_ *cobra.Command, args []string) error {
				cfg, err := s.loadConfig()
				if err != nil {
					return err
				}
				name := args[0]
				if address, err := policy.ParseURL(name); err == nil && cfg.Browser.Logins[name] == nil {
					name = loginName(address, config.Owner)
				}
				if cfg.Browser.Logins[name] == nil {
					return hint.With(fmt.Errorf("there is no login %q", args[0]), "baihu browser list shows their names")
				}
				db, err := s.openStore()
				if err != nil {
					return err
				}
				return errors.Join(s.editConfig(config.UnsetSection(effect.LoginSection(name))), vault.Forget(db, effect.LoginSection(name)))
			},
		},
		&cobra.Command{
			Use: "allow SITE", Short: "Let the browser type on a site, and act there while signed in, without asking", Args: cobra.ExactArgs(1),
			RunE: func(command *cobra.Command, args []string) error {
				address, err := policy.ParseURL(args[0])
				if err != nil {
					return err
				}
				a, err := s.openApp()
				if err != nil {
					return err
				}
				grant, err := a.Turn(app.AtTerminal(), nil, nil).GrantSite(command.Context(), address)
				if err == nil {
					s.out.Line("In %s, baihu may now %s.", a.Workspace.Paths.Workspace, grant)
				}
				return err
			},
		})
}

type listedLogin struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	Person   string `json:"person"`
	Username string `json:"username"`
}

func (s *session) listLogins() (listed []listedLogin, _ error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Browser.Logins)) {
		l := cfg.Browser.Logins[name]
		listed = append(listed, listedLogin{name, l.URL, l.Person, l.Username})
	}
	return listed, nil
}

func loginName(address *url.URL, person string) string {
	words := strings.FieldsFunc(strings.TrimPrefix(address.Host, "www.")+strings.TrimSuffix("."+person, "."+config.Owner), func(r rune) bool { return strings.ContainsRune(".:[]", r) })
	return strings.Join(words, "-")
}

func (s *session) browserLoginCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "login SITE", Short: "Keep a login for a site", Args: cobra.ExactArgs(1),
		Long: "Open a window in which you sign in, and keep what the site stores. With --username, store a password instead, " +
			"which is read from the terminal or a pipe. The agent then signs in with it and never sees it.",
		Example: "  baihu browser login example.com\n  baihu browser login https://accounts.example.com --username me",
	}
	var name, person, username string
	command.Flags().StringVar(&username, "username", "", "the `name` that goes with the password")
	command.Flags().StringVar(&person, "person", config.Owner, "the `name` under [people] of whose login it is")
	command.Flags().StringVar(&name, "name", "", "the `name` by which the agent asks for the password")
	command.RunE = func(command *cobra.Command, args []string) error {
		address, err := policy.ParseURL(args[0])
		if err != nil {
			return err
		}
		a, err := s.openApp()
		if err != nil {
			return err
		}
		name = cmp.Or(name, loginName(address, person))
		if err := checkLogin(a, address, name, person, username != ""); err != nil {
			return err
		}
		kept, origin := a.LoginBox(policy.Login{Name: name, Person: person, Origin: address}, vault.NewKey()), address.Scheme+"://"+address.Host
		key := kept.Section + "."
		changes := []config.Change{config.Set(key+"url", origin), config.Set(key+"person", person), config.SetSecret(key+"login_key", kept.Key)}
		if username == "" {
			err = s.signInByHand(command.Context(), a, address, kept)
		} else if password, failure := s.needSecret(command.Context(), "The password of "+username+" at "+origin+": "); failure != nil {
			return failure
		} else {
			changes = append(changes, config.Set(key+"username", username), config.SetSecret(key+"password", password))
		}
		if err == nil {
			err = s.editConfig(changes...)
		}
		if err == nil {
			err = vault.Forget(a.Store, kept.Section, kept.Key)
		}
		if err == nil {
			s.out.Line("The login %s is kept. baihu asks before it acts on %s, unless you run: baihu browser allow %s", name, policy.Site(address), address.Host)
		}
		return err
	}
	return command
}

// checkLogin finds what is wrong before a password is asked for.
func checkLogin(a *app.App, address *url.URL, name, person string, hasPassword bool) error {
	hostport, old := egress.HostPort(address), a.Config.Browser.Logins[name]
	switch {
	case a.BrowserProgram() == "":
		return hint.With(errors.New("there is no browser to use"), "on Linux, install Chromium or Chrome from a package that is not a snap, or set browser.program")
	case person != config.Owner && len(a.Config.IDsOf(person)) == 0:
		return hint.With(fmt.Errorf("there is no person %q", person), "name one of the [people.NAME] sections")
	case hasPassword && address.Scheme != "https" && !a.Dialer.Exempts(hostport) && a.Dialer.Check(hostport) == nil:
		return errors.New("a password goes only over https, or to an address in network.allow_private")
	case old != nil && (old.Person != person || strings.TrimSuffix(old.URL, "/") != address.Scheme+"://"+address.Host):
		return hint.With(fmt.Errorf("the login %s is for another address or person", name), "give this one another with --name")
	}
	return cmp.Or(config.CheckSecretName(name), a.Dialer.Check(hostport))
}

func (s *session) signInByHand(ctx context.Context, a *app.App, address *url.URL, kept vault.Box) error {
	if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return hint.With(errors.New("there is no screen to show a window on"), "store a password with --username, or connect with ssh -X")
	}
	ctx, release := stoppable(ctx, anyStop...)
	defer release()
	proxy, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer proxy.Close()
	go func() {
		for conn, err := proxy.Accept(); err == nil; conn, err = proxy.Accept() {
			go a.Dialer.ServeProxy(ctx, conn, func(context.Context, string) error { return nil }, nil) //nolint:errcheck // The window shows a refusal.
		}
	}()
	window, err := browser.StartWindow(ctx, browser.Options{Program: a.BrowserProgram(), Sandbox: a.Confinement, Redact: a.Redactor.Redact}, proxy.Addr().String(), address)
	if err != nil {
		return err
	}
	defer window.Stop()
	if _, err := s.readSecret(ctx, "", "Sign in in the window, leave it open, and then press Enter here: "); err != nil {
		return err
	}
	stored, err := window.StoredBy(ctx, address, browser.Stored{})
	if err != nil {
		return err
	} else if stored.IsEmpty() {
		return hint.With(errors.New(policy.Site(address)+" has stored nothing, so there is no login to keep"), "sign in before you press Enter")
	}
	return kept.Put(stored)
}
