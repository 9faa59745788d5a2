package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/daemon"
	"baihu/internal/service"
)

func (s *session) gatewayCommand() *cobra.Command {
	return s.serveCommand("gateway", "Serve the HTTP gateway", true)
}

func (s *session) daemonCommand() *cobra.Command {
	return s.serveCommand("daemon", "Serve the gateway, the channels and the schedules", false)
}

func (s *session) serveCommand(name, short string, gatewayOnly bool) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	flags := command.Flags()
	host := flags.String("host", "127.0.0.1", "the `address` to listen on, in place of gateway.host")
	port := flags.Uint16("port", 8080, "the `port`, in place of gateway.port; 0 picks a free one")
	command.RunE = func(command *cobra.Command, _ []string) error {
		options := daemon.Options{Config: s.options, GatewayOnly: gatewayOnly, Out: os.Stdout, Log: os.Stderr, PlainLog: s.progress.IsTerminal()}
		if home, err := config.HomeDir(os.Getenv); err == nil {
			options.Log = service.Log(home, os.Stderr)
		}
		if flags.Changed("host") {
			options.Host = host
		}
		if flags.Changed("port") {
			options.Port = new(int(*port))
		}
		// The first signal drains, and a second does not wait for that. Losing the terminal or the
		// reader of the log is no reason to stop.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
		signals := make(chan os.Signal, 2)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		ctx, drain := context.WithCancel(command.Context())
		hurry, giveUp := context.WithCancel(command.Context())
		go func() { <-signals; drain(); <-signals; giveUp() }()
		options.Hurry = hurry
		return daemon.Run(ctx, options)
	}
	return command
}
