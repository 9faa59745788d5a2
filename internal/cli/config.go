package cli

import (
	"os"

	"github.com/spf13/cobra"

	"baihu/internal/config"
)

func (s *session) configCommand() *cobra.Command {
	completeKey := func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return config.Keys(s.options.Channels), cobra.ShellCompDirectiveNoFileComp
	}
	return group("config", "Read and change config.toml",
		&cobra.Command{
			Use: "get KEY", Short: "Print the value in force", Args: cobra.ExactArgs(1), ValidArgsFunction: completeKey,
			RunE: func(_ *cobra.Command, args []string) error {
				cfg, err := s.loadConfig()
				if err != nil {
					return err
				}
				value, err := cfg.Get(args[0])
				if err == nil {
					s.out.Line("%s", value)
				}
				return err
			},
		},
		&cobra.Command{
			Use: "set KEY VALUE", Short: "Change a key, keeping comments and order", Args: cobra.ExactArgs(2), ValidArgsFunction: completeKey,
			Example: "  baihu config set autonomy.level full\n  baihu config set network.allowed_hosts example.com,*.example.org",
			RunE:    func(_ *cobra.Command, args []string) error { return s.editConfig(config.Set(args[0], args[1])) },
		},
		&cobra.Command{
			Use: "unset KEY", Short: "Go back to a key's default", Args: cobra.ExactArgs(1), ValidArgsFunction: completeKey,
			RunE: func(_ *cobra.Command, args []string) error { return s.editConfig(config.Unset(args[0])) },
		},
		&cobra.Command{
			Use: "path", Short: "Print where the file is", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error {
				home, err := config.HomeDir(os.Getenv)
				if err == nil {
					s.out.Line("%s", config.Path(home))
				}
				return err
			},
		})
}
