package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/llm/provider"
)

// onboarding is what the flags have answered already.
type onboarding struct {
	provider, model, url, key string
	allowPrivate, skipTest    bool
}

func (s *session) onboardCommand() *cobra.Command {
	var o onboarding
	command := &cobra.Command{
		Use: "onboard", Short: "Choose a model service, test it, and store its key encrypted", Args: cobra.NoArgs,
		Long:    "Choose a model service, test it, and store its key encrypted. Without a terminal, give --provider and pipe the key in.",
		Example: "  baihu onboard\n  echo \"$KEY\" | baihu onboard --provider openrouter\n  baihu onboard --provider custom:http://127.0.0.1:1234/v1 --allow-private",
		RunE: func(command *cobra.Command, _ []string) error {
			o.provider, o.model = s.options.Provider, s.options.Model
			return s.onboard(command.Context(), o)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.url, "api-url", "", "another base `address` for the provider")
	flags.StringVar(&o.key, "api-key", "", "the `key`; other users can see a command line, so a pipe is safer")
	flags.BoolVar(&o.allowPrivate, "allow-private", false, "add the server to network.allow_private if it is on this machine or the LAN")
	flags.BoolVar(&o.skipTest, "no-test", false, "store the settings without trying them")
	return command
}

func providerNames() []string {
	var names []string
	for _, preset := range provider.Presets() {
		names = append(names, preset.Name)
	}
	return names
}

func completeProviders(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return providerNames(), cobra.ShellCompDirectiveNoFileComp
}

// onboard asks again after a failure, for as long as there is somebody to ask.
func (s *session) onboard(ctx context.Context, o onboarding) error {
	cfg, err := s.loadConfig()
	if err != nil {
		return err
	}
	if o.provider == "" && !s.input.Interactive() {
		return exitError{exitUsage, hint.With(errors.New("there is no terminal to ask on"),
			`echo "$KEY" | baihu onboard --provider NAME, where NAME is one of %s, or custom:URL`, strings.Join(providerNames(), ", "))}
	}
	trial := *cfg
	for {
		if trial.Model, err = s.askModel(ctx, o); errors.Is(err, io.EOF) {
			return hint.With(errors.New("the set-up was left unfinished, and nothing was saved"), "baihu onboard starts it again")
		} else if err != nil {
			return err
		}
		if err = s.tryModel(ctx, &trial, o); err == nil {
			break
		}
		if !s.input.Interactive() || o.provider != "" {
			return err
		}
		s.report(err)
	}
	if err := s.editConfig(onboardingChanges(cfg, &trial, o)...); err != nil {
		return err
	}
	s.notify("Saved to " + config.Path(cfg.Home) + ".")
	s.forgetConfig()
	return nil
}

// onboardingChanges also clears what belonged to the service before.
func onboardingChanges(before, after *config.Config, o onboarding) []config.Change {
	m := after.Model
	setOrClear := func(key, value string) config.Change {
		if value == "" {
			return config.Unset(key)
		}
		return config.Set(key, value)
	}
	changes := []config.Change{config.Unset("api_key")}
	if m.Provider != before.Model.Provider || m.Name != before.Model.Name {
		for _, key := range []string{"context_window", "max_output_tokens", "input_price", "output_price"} {
			changes = append(changes, config.Unset(key))
		}
	}
	changes = append(changes, config.Set("default_provider", m.Provider), setOrClear("default_model", m.Name), setOrClear("api_url", o.url))
	if m.APIKey.IsSet() {
		changes = append(changes, config.SetSecret("api_key", m.APIKey))
	}
	if added := after.Network.AllowPrivate; !slices.Equal(added, before.Network.AllowPrivate) {
		changes = append(changes, config.Set("network.allow_private", `["`+strings.Join(added, `", "`)+`"]`))
	}
	return changes
}

func (s *session) askModel(ctx context.Context, o onboarding) (m config.Model, err error) {
	m = config.Model{Provider: o.provider, Name: o.model, APIURL: o.url}
	for m.Provider == "" {
		if m.Provider, err = s.askProvider(ctx); err != nil {
			return m, err
		}
	}
	preset, err := provider.Find(m.Provider)
	if err != nil {
		return m, err
	}
	prompt := "API key for " + preset.Title + " (not shown): "
	if _, err := provider.Resolve(withEnvironmentKey(m), os.Getenv); err == nil {
		prompt = "API key for " + preset.Title + " (Enter for none, or for the environment's): "
	}
	if preset.Name != provider.Ollama || o.key != "" {
		m.APIKey, err = s.readSecret(ctx, o.key, prompt)
	}
	if err == nil && preset.Name == provider.Custom && o.provider == "" && m.Name == "" {
		m.Name, err = s.input.Ask(ctx, "Model (Enter for the first that the server lists): ")
	}
	return m, err
}

// askProvider returns "" after an answer that names none.
func (s *session) askProvider(ctx context.Context) (string, error) {
	names := slices.DeleteFunc(providerNames(), func(name string) bool { return name == provider.Custom })
	var menu strings.Builder
	for i, name := range names {
		fmt.Fprintf(&menu, "%s%3d %-12s", []string{"\n", "", "", ""}[i%4], i+1, name)
	}
	s.progress.Line("Which model service should baihu use?%s\nor the address of any OpenAI-compatible server.", menu.String())
	answer, err := s.input.Ask(ctx, "Provider: ")
	if err != nil || answer == "" {
		return "", err
	}
	if number, _ := strconv.Atoi(answer); number >= 1 && number <= len(names) {
		return names[number-1], nil
	}
	if strings.HasPrefix(answer, "http://") || strings.HasPrefix(answer, "https://") {
		answer = provider.Custom + ":" + answer
	}
	if _, err := provider.Find(answer); err != nil {
		s.report(err)
		return "", nil
	}
	return answer, nil
}

// tryModel adds the server to trial's allow_private if it is blocked and the owner agrees.
func (s *session) tryModel(ctx context.Context, trial *config.Config, o onboarding) error {
	err := s.testModel(ctx, trial, o.skipTest)
	blocked, isBlocked := errors.AsType[*egress.BlockedError](err)
	if !isBlocked || !blocked.Liftable() || slices.Contains(trial.Network.AllowPrivate, blocked.HostPort) {
		return err
	}
	if !o.allowPrivate {
		if !s.input.Interactive() {
			return hint.With(err, "pass --allow-private, or %s", hint.Of(err))
		}
		answer, askErr := s.input.Ask(ctx, blocked.HostPort+" is a private address. Add it to network.allow_private? [y/N] ")
		if askErr != nil || !strings.HasPrefix(strings.ToLower(answer), "y") {
			return err
		}
	}
	trial.Network.AllowPrivate = append(slices.Clip(trial.Network.AllowPrivate), blocked.HostPort)
	return s.testModel(ctx, trial, o.skipTest)
}

// testModel sends a short message to the model, or with offline only checks its settings.
func (s *session) testModel(ctx context.Context, cfg *config.Config, offline bool) error {
	dialer, err := egress.New(cfg.Network)
	if err != nil {
		return err
	}
	tried := *cfg
	tried.Model = withEnvironmentKey(cfg.Model)
	if offline {
		return app.CheckModel(tried.Model, dialer)
	}
	return app.TryModel(ctx, &tried, dialer, s.notify)
}

// withEnvironmentKey gives a model without a key the one that later runs will use. The result is not to be saved.
func withEnvironmentKey(m config.Model) config.Model {
	if !m.APIKey.IsSet() {
		m.APIKey = config.EnvironmentKey(os.Getenv)
	}
	return m
}
