package cli

import "github.com/spf13/cobra"

func (s *session) assistantCommands() []*cobra.Command {
	return []*cobra.Command{s.memoryCommand(), s.cronCommand()}
}

// listWithArguments is [listCommand] for a command that takes arguments.
func listWithArguments[T any](use, short, heading string, accept cobra.PositionalArgs, load func(args []string) ([]T, error), row func(T) []any) *cobra.Command {
	var given []string
	command := listCommand(use, short, heading, func() ([]T, error) { return load(given) }, row)
	command.Args, command.PreRun = accept, func(_ *cobra.Command, args []string) { given = args }
	return command
}
