package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/mcp"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/sandbox"
	"baihu/internal/terminal"
	"baihu/internal/vault"
)

func (s *session) mcpCommand() *cobra.Command {
	return group("mcp", "Use MCP servers, or be one", s.mcpAddCommand(), s.mcpLoginCommand(), s.mcpAcceptCommand(), s.mcpServeCommand(),
		listCommand("list", "List the servers, starting none", "NAME TOOLS SERVER", s.listServers,
			func(l listedServer) []any { return []any{l.Name, len(l.Tools), l.Server} }),
		&cobra.Command{
			Use: "remove NAME", Short: "Remove a server, with its settings, pinned tools and private home", Args: cobra.ExactArgs(1),
			RunE: func(_ *cobra.Command, args []string) error {
				return s.removeServer(args[0])
			},
		})
}

func (s *session) removeServer(name string) error {
	home, err := config.HomeDir(os.Getenv)
	if err == nil {
		err = s.editConfig(config.RemoveServer(name))
	}
	if err != nil || config.CheckServerName(name) != nil { // One with a bad name has never run.
		return err
	}
	db, err := s.openStore()
	if err != nil {
		return err
	}
	return errors.Join(db.RemovePins(name), vault.Forget(db, "mcp."+name), sandbox.ForgetServer(home, name))
}

type listedServer struct {
	Name   string   `json:"name"`
	Server string   `json:"server"`
	Tools  []string `json:"tools"`
}

func (s *session) listServers() (listed []listedServer, _ error) {
	a, err := s.openApp()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(a.Config.MCP)) {
		_, pinned, err := a.Servers.Pins(name)
		if err != nil {
			return nil, err
		}
		server := a.Config.MCP[name]
		l := listedServer{name, a.Redactor.Redact(server.URL + policy.Quote(server.Command)), []string{}}
		for _, tool := range pinned {
			l.Tools = append(l.Tools, tool.Name)
		}
		listed = append(listed, l)
	}
	return listed, nil
}

func (s *session) mcpAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add NAME URL | add NAME -- COMMAND...", Short: "Add a server, and pin its tools", Args: cobra.MinimumNArgs(2),
		Example: "  baihu mcp add notes --write ~/notes -- mcp-server-filesystem ~/notes\n  baihu mcp add tracker https://mcp.example.com/mcp",
	}
	yes := command.Flags().Bool("yes", false, "write the proposed labels without asking")
	read := command.Flags().StringArray("read", nil, "a `folder` that it may read")
	write := command.Flags().StringArray("write", nil, "a `folder` that it may change")
	hosts := command.Flags().StringArray("host", nil, "a `host` that it may reach")
	env := command.Flags().StringArray("env", nil, "a `variable` for it: NAME=VALUE, or NAME to be asked for a secret")
	command.RunE = func(command *cobra.Command, args []string) error {
		name, server := args[0], args[1:]
		cfg, err := s.loadConfig()
		if err = errors.Join(err, config.CheckServerName(name)); err != nil {
			return err
		}
		if old := cfg.MCP[name]; old != nil && old.URL+strings.Join(old.Command, "") != "" {
			return hint.With(fmt.Errorf("there is a server named %s already", name), "choose another name, or run: baihu mcp remove %s", name)
		}
		// The server will not be started in this folder.
		for i, arg := range server {
			if strings.HasPrefix(arg, "./") || strings.HasPrefix(arg, "../") || arg == "." {
				server[i], _ = filepath.Abs(arg)
			}
		}
		for _, paths := range [][]string{*read, *write} {
			for i := range paths {
				if !strings.HasPrefix(paths[i], "~") {
					paths[i], _ = filepath.Abs(paths[i])
				}
			}
		}
		changes := []config.Change{config.SetServerList(name, "command", server)}
		if len(server) == 1 && strings.Contains(server[0], "://") {
			changes[0] = config.Set("mcp."+name+".url", server[0])
		}
		for i, list := range [][]string{*read, *write, *hosts} {
			if len(list) > 0 {
				changes = append(changes, config.SetServerList(name, []string{"read_paths", "write_paths", "allowed_hosts"}[i], list))
			}
		}
		variables, err := s.serverVariables(command.Context(), name, *env)
		if err != nil {
			return err
		}
		if err := s.editConfig(append(changes, variables...)...); err != nil {
			return err
		}
		s.forgetConfig()
		err = s.adoptServer(command.Context(), name, *yes)
		if errors.Is(err, mcp.ErrSignIn) && s.input.Interactive() {
			return s.loginToServer(command.Context(), name, oauthFlags{}, *yes)
		} else if errors.Is(err, mcp.ErrSignIn) {
			s.out.Line("Added %s. It wants you to sign in: baihu mcp login %[1]s", name)
			return nil
		}
		return err
	}
	return command
}

// adoptServer pins the tools of a server that is new, and proposes their labels.
func (s *session) adoptServer(ctx context.Context, name string, yes bool) error {
	var found []mcp.Definition
	if err := s.allowingHosts(ctx, name, func() error {
		return s.pinTools(ctx, name, func(_ context.Context, tools []mcp.Definition, _ string) error { found = tools; return nil })
	}); err != nil {
		return hint.With(err, "it is in config.toml now; mend it there and run `baihu mcp accept %s`, or run `baihu mcp remove %[1]s`", name)
	}
	return s.proposeLabels(ctx, name, found, yes)
}

// allowingHosts runs start again after each host that the owner lets a server reach.
func (s *session) allowingHosts(ctx context.Context, name string, start func() error) error {
	for {
		err := start()
		unlisted, wantsHost := errors.AsType[mcp.UnlistedHostError](err)
		if !wantsHost || !s.input.Interactive() {
			return err
		}
		host, listed := strings.TrimSuffix(strings.TrimSuffix(unlisted.HostPort, ":443"), ":80"), s.config.MCP[name].AllowedHosts
		if slices.Contains(listed, host) {
			return err
		} else if agreed, _ := s.confirm(ctx, fmt.Sprintf("%s did not start without %s. Let it reach that host from now on?", name, safetext.Escape(host))); !agreed {
			return err
		} else if err := s.editConfig(config.SetServerList(name, "allowed_hosts", append(listed, host))); err != nil {
			return err
		}
		s.forgetConfig()
	}
}

func (s *session) serverVariables(ctx context.Context, server string, given []string) (changes []config.Change, _ error) {
	for _, pair := range given {
		name, value, hasValue := strings.Cut(pair, "=")
		if !config.IsVariableName(name) {
			return nil, hint.With(errors.New("--env does not start with a variable's name"), "write --env NAME=VALUE, or --env NAME to be asked for a secret")
		}
		change := config.Set("mcp."+server+".env."+name, value)
		if !hasValue {
			hidden, err := s.needSecret(ctx, name+": ")
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			change = config.SetSecret("mcp."+server+".env."+name, hidden)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// pinTools starts a server and pins the tools that it has, if review returns nil.
func (s *session) pinTools(ctx context.Context, name string, review func(_ context.Context, _ []mcp.Definition, diff string) error) error {
	a, err := s.openApp()
	if err != nil {
		return err
	}
	ctx, release := stoppable(ctx, anyStop...)
	defer release()
	ctx, approver, dismiss := s.withApprover(ctx)
	defer dismiss()
	turn := a.Turn(app.AtTerminal(), approver, s.notify)
	err = turn.ReviewServer(ctx, name, func(tools []mcp.Definition, diff string) error { return review(ctx, tools, diff) })
	return errors.Join(err, end(turn))
}

func (s *session) mcpAcceptCommand() *cobra.Command {
	command := &cobra.Command{Use: "accept NAME", Short: "Review how a server's tools have changed, and pin them anew", Args: cobra.ExactArgs(1)}
	yes := command.Flags().Bool("yes", false, "do not ask")
	command.RunE = func(command *cobra.Command, args []string) error {
		return s.pinTools(command.Context(), args[0], func(ctx context.Context, _ []mcp.Definition, diff string) error {
			if diff == "" {
				s.out.Line("Nothing has changed.")
				return nil
			}
			if s.out.WholeDiff(diff); *yes {
				return nil
			}
			if !s.input.Interactive() {
				return hint.With(errors.New("nothing was accepted, since nobody could be asked"), "add --yes to accept what is shown")
			}
			choice, err := s.input.Choose(ctx, "Accept these definitions?", []string{args[0]}, terminal.Once)
			if err == nil && choice == terminal.No {
				return errors.New("nothing was accepted")
			}
			return err
		})
	}
	return command
}
