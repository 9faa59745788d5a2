package cli

import (
	"context"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/mcp"
)

func (s *session) mcpLoginCommand() *cobra.Command {
	command := &cobra.Command{Use: "login NAME", Short: "Sign in to a server through a browser, which may be on another machine", Args: cobra.ExactArgs(1)}
	var flags oauthFlags
	flags.addTo(command)
	yes := command.Flags().Bool("yes", false, "write the proposed labels without asking")
	command.RunE = func(command *cobra.Command, args []string) error {
		return s.loginToServer(command.Context(), args[0], flags, *yes)
	}
	return command
}

func (s *session) loginToServer(ctx context.Context, name string, flags oauthFlags, yes bool) (err error) {
	listening, stop := context.WithCancel(ctx)
	defer stop()
	login := mcp.Login{ClientID: flags.clientID, Scopes: flags.scopes}
	if login.ClientSecret, err = s.clientSecret(ctx, flags); err != nil {
		return err
	}
	if login.Browser, err = s.ownersBrowser(listening, flags.port); err != nil {
		return err
	}
	var pinned []mcp.Definition
	err = s.allowingPrivate(ctx, nil, func() error {
		a, err := s.openApp()
		if err != nil {
			return err
		}
		key, err := a.Servers.SignIn(ctx, name, login)
		if err != nil {
			return err
		}
		if _, pinned, err = a.Servers.Pins(name); err != nil {
			return err
		}
		return s.editConfig(config.SetSecret("mcp."+name+".login_key", key))
	})
	if err != nil {
		return err
	}
	s.forgetConfig()
	s.out.Line("Signed in to %s.", name)
	if len(pinned) > 0 { // A sign-in vouches for no change to them.
		return nil
	}
	return s.adoptServer(ctx, name, yes)
}
