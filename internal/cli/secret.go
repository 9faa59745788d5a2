package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/secret"
)

func (s *session) secretCommand() *cobra.Command {
	return group("secret", "Manage the encrypted credentials in config.toml",
		&cobra.Command{
			Use: "set KEY [VALUE]", Short: "Store a credential, read from the terminal or a pipe", Args: cobra.RangeArgs(1, 2),
			Long:    "Store a credential. Leave VALUE out to keep it from the shell's history: it is then read from the terminal or a pipe.",
			Example: "  baihu secret set api_key\n  pass show groq | baihu secret set fallback.0.api_key",
			RunE: func(command *cobra.Command, args []string) error {
				value, err := s.readSecret(command.Context(), strings.Join(args[1:], ""), args[0]+": ")
				if err != nil {
					return err
				}
				if !value.IsSet() {
					return hint.With(errors.New("no value was given"), "type it at the prompt, or pipe it in")
				}
				return s.editConfig(config.SetSecret(args[0], value))
			},
		},
		listCommand("list", "List the credentials' names", "", func() ([]string, error) {
			home, err := config.HomeDir(os.Getenv)
			if err != nil {
				return nil, err
			}
			return config.ListSecrets(home)
		}, func(name string) []any { return []any{name} }),
		&cobra.Command{
			Use: "remove KEY", Short: "Remove a credential", Args: cobra.ExactArgs(1),
			RunE: func(_ *cobra.Command, args []string) error { return s.editConfig(config.RemoveSecret(args[0])) },
		},
		&cobra.Command{
			Use: "rotate", Short: "Encrypt every credential with a new key", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error {
				count, err := config.RotateKey(s.options)
				if err == nil {
					s.out.Line("The key is new, and %d credential(s) are encrypted with it.", count)
				}
				return err
			},
		})
}

// readSecret returns given if that is set, and otherwise asks for the value or reads it from a pipe.
func (s *session) readSecret(ctx context.Context, given, prompt string) (secret.Value, error) {
	var err error
	switch {
	case given != "":
	case s.input.Interactive():
		return s.input.AskHidden(ctx, prompt)
	default:
		given, err = s.readPiped()
	}
	return secret.New(strings.TrimSpace(given)), err
}
