package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/secret"
)

func (s *session) secretCommand() *cobra.Command {
	return group("secret", "Manage the encrypted credentials in config.toml", s.secretBindCommand(),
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
					return errNoValue()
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

func (s *session) secretBindCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bind NAME --host HOST", Short: "Let commands use a key for some hosts, without holding it", Args: cobra.ExactArgs(1),
		Long: "Store a key as web.secrets.NAME, let commands use it, and allow its hosts. " +
			"The key is read from the terminal or a pipe, unless one is stored under that name.",
		Example: "  baihu secret bind todoist --host api.todoist.com --env TODOIST_API_KEY",
	}
	var b binding
	command.Flags().StringArrayVar(&b.hosts, "host", nil, "a `host` that gets it")
	command.Flags().StringArrayVar(&b.paths, "path", nil, "a `prefix` of the only paths that get it")
	command.Flags().StringVar(&b.variable, "env", "", "the `variable` that holds its stand-in")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		b.name = args[0]
		cfg, err := s.loadConfig()
		if err = errors.Join(err, b.check(cfg)); err != nil {
			return err
		}
		if old := cfg.Web.Secrets[b.name]; old != nil && old.Token.IsSet() {
			b.token = old.Token
			s.out.Line("The stored key is kept. To replace it, run: baihu secret set web.secrets.%s.token", b.name)
		} else if b.token, err = s.needSecret(command.Context(), "The key for "+b.name+": "); err != nil {
			return err
		}
		if err := s.editConfig(b.changes()...); err != nil {
			return err
		}
		s.out.Line("Commands can use %s on %s. Changing anything with it needs approval.", b.name, strings.Join(b.hosts, " and "))
		return nil
	}
	return command
}

// binding is a secret for commands, as the owner asks for it.
type binding struct {
	name, variable string
	hosts, paths   []string
	token          secret.Value
}

// check finds what is wrong before the key is asked for. cfg may be nil.
func (b binding) check(cfg *config.Config) error {
	if err := config.CheckSecretName(b.name); err != nil || cfg == nil {
		return err
	}
	if len(b.hosts) == 0 {
		return hint.With(errors.New("a key must be bound to a host"), "name the one that it belongs to with --host")
	}
	for name, other := range cfg.Web.Secrets {
		if name != b.name && b.variable != "" && other.Env == b.variable {
			return hint.With(fmt.Errorf("%s stands for the secret %s already", b.variable, name), "name another variable with --env")
		}
	}
	return nil
}

func (b binding) changes() []config.Change {
	section := "web.secrets." + b.name + "."
	changes := []config.Change{config.SetSecret(section+"token", b.token), config.Set(section+"commands", "true")}
	for _, host := range b.hosts {
		changes = append(changes, config.AddToList(section+"hosts", host), config.AddToList("network.allowed_hosts", host))
	}
	for _, path := range b.paths {
		changes = append(changes, config.AddToList(section+"paths", path))
	}
	if b.variable != "" {
		changes = append(changes, config.Set(section+"env", b.variable))
	}
	return changes
}

// needSecret is readSecret for a value that cannot be left out.
func (s *session) needSecret(ctx context.Context, prompt string) (secret.Value, error) {
	value, err := s.readSecret(ctx, "", prompt)
	if err == nil && !value.IsSet() {
		err = errNoValue()
	}
	return value, err
}

func errNoValue() error {
	return hint.With(errors.New("no value was given"), "type it at the prompt, or pipe it in")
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
