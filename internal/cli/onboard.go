package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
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
	"baihu/internal/secret"
)

// onboarding is what the flags have answered already.
type onboarding struct {
	provider, model, url, key      string
	headers                        []string
	allowPrivate, skipTest, signIn bool
}

func (s *session) onboardCommand() *cobra.Command {
	var o onboarding
	command := &cobra.Command{
		Use: "onboard", Short: "Choose a model service, test it, and store its key encrypted", Args: cobra.NoArgs,
		Long:    "Choose a model service, test it, and store its key encrypted. Without a terminal, give --provider and pipe the key in.",
		Example: "  baihu onboard\n  echo \"$KEY\" | baihu onboard --provider anthropic\n  baihu onboard --provider openrouter --sign-in\n  baihu onboard --provider custom:http://127.0.0.1:1234/v1 --allow-private",
		RunE: func(command *cobra.Command, _ []string) error {
			o.provider, o.model = s.options.Provider, s.options.Model
			return s.onboard(command.Context(), o)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.url, "api-url", "", "another base `address` for the provider")
	flags.StringVar(&o.key, "api-key", "", "the `key`; other users can see a command line, so a pipe is safer")
	flags.BoolVar(&o.signIn, "sign-in", false, "get a key by signing in, which OpenRouter offers")
	flags.StringArrayVar(&o.headers, "header", nil, "a header to send with every request, as `NAME=VALUE`")
	command.MarkFlagsMutuallyExclusive("api-key", "sign-in")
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
		if err = s.tryModel(ctx, &trial, o); provider.NeedsWorkspace(err) {
			err = s.askWorkspace(ctx, &trial, o, err)
		}
		if err == nil {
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
	// The flags may have left the file's tuning behind already.
	untuned := before.Model.ContextWindow+before.Model.MaxOutputTokens == 0 && before.Model.InputPrice == nil
	if m.Provider != before.Model.Provider || m.Name != before.Model.Name || untuned {
		for _, key := range []string{"context_window", "max_output_tokens", "input_price", "output_price"} {
			changes = append(changes, config.Unset(key))
		}
	}
	changes = append(changes, config.Set("default_provider", m.Provider), setOrClear("default_model", m.Name), setOrClear("api_url", o.url))
	changes = append(changes, setOrClear("api_protocol", m.Protocol), setOrClear("reasoning_effort", m.ReasoningEffort), config.UnsetSection("headers"))
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		changes = append(changes, config.Set("headers."+strconv.Quote(name), m.Headers[name].Reveal()))
	}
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
	// What was set for this very service stays, and goes to no other.
	if before := s.config.Model; cmp.Or(before.Provider, m.Provider) == m.Provider && before.APIURL == m.APIURL {
		m.Protocol, m.ReasoningEffort, m.Headers = before.Protocol, before.ReasoningEffort, maps.Clone(before.Headers)
	}
	for _, header := range o.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok {
			return m, exitError{exitUsage, errors.New("--header takes NAME=VALUE")}
		}
		setHeader(&m, name, value)
	}
	m.APIKey, err = s.askKey(ctx, m, preset, o)
	if err == nil && preset.Name == provider.Custom && o.provider == "" && m.Name == "" {
		m.Name, err = s.input.Ask(ctx, "Model (Enter for the first that the server lists): ")
	}
	return m, err
}

func setHeader(m *config.Model, name, value string) {
	if m.Headers == nil {
		m.Headers = map[string]*secret.Value{}
	}
	m.Headers[strings.TrimSpace(name)] = new(secret.New(strings.TrimSpace(value)))
}

func (s *session) askKey(ctx context.Context, m config.Model, preset provider.Preset, o onboarding) (secret.Value, error) {
	if o.signIn {
		return s.signIn(ctx, m)
	}
	if preset.Name == provider.Ollama && o.key == "" {
		return secret.Value{}, nil
	}
	_, keyless := provider.Resolve(withEnvironmentKey(m), os.Getenv)
	remark, mayOffer := "not shown", keyless != nil && preset.SignsIn && s.input.Interactive()
	if keyless == nil {
		remark = "Enter for none, or for the environment's"
	} else if mayOffer {
		remark = "not shown; Enter to sign in instead"
	}
	key, err := s.readSecret(ctx, o.key, "API key for "+preset.Title+" ("+remark+"): ")
	if err == nil && mayOffer && !key.IsSet() {
		return s.signIn(ctx, m)
	}
	return key, err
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

// askWorkspace tries again with the workspace that the owner names for a key that spans several.
func (s *session) askWorkspace(ctx context.Context, trial *config.Config, o onboarding, needed error) error {
	if !s.input.Interactive() {
		return hint.With(needed, "pass --header %s=ID", provider.WorkspaceHeader)
	}
	id, err := s.input.Ask(ctx, "This key spans workspaces. The ID of the one to use (wrkspc_..., in the Console's settings): ")
	if err != nil || id == "" {
		return needed
	}
	setHeader(&trial.Model, provider.WorkspaceHeader, id)
	return s.tryModel(ctx, trial, o)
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
