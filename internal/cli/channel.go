package cli

import "github.com/spf13/cobra"

func (*session) channelCommands() []*cobra.Command { return nil }
