package cli

import "github.com/spf13/cobra"

func (s *session) extensionCommands() []*cobra.Command {
	return []*cobra.Command{s.skillsCommand(), s.mcpCommand()}
}
