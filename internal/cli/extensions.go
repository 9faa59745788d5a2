package cli

import "github.com/spf13/cobra"

func (*session) extensionCommands() []*cobra.Command { return nil }
