package cli

import "github.com/spf13/cobra"

func (*session) assistantCommands() []*cobra.Command { return nil }
