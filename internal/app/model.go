package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"baihu/internal/agent"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/llm/provider"
)

// ErrNoModel says that nothing is configured and nothing was found.
var ErrNoModel = errors.New("no model is configured")

const waysToConfigure = `do one of these, then run baihu again:
  - set a key in the environment: ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENROUTER_API_KEY, GEMINI_API_KEY, ...
  - store a key, encrypted:  echo "$KEY" | baihu onboard --provider anthropic
  - start Ollama with a model installed (set OLLAMA_HOST if it runs elsewhere)
  - use any OpenAI-compatible server:  baihu onboard --provider custom:https://HOST/v1 --model NAME
  - run baihu in a terminal, and it will ask`

// NewModel returns the configured model with its fallbacks. With no provider configured it takes the
// first whose key is in the environment, or else a running Ollama. warn hears of unusable fallbacks.
func NewModel(ctx context.Context, cfg *config.Config, dialer *egress.Dialer, warn func(string)) (*provider.Chain, error) {
	primary, err := choosePrimary(ctx, cfg.Model, dialer)
	if err != nil {
		return nil, err
	}
	models := []config.Model{primary}
	for _, fallback := range cfg.Fallbacks {
		resolved, err := resolve(ctx, fallback, dialer)
		if err != nil {
			warn(fmt.Sprintf("the fallback %s is left out: %v", fallback.Provider, err))
			continue
		}
		models = append(models, resolved)
	}
	return provider.New(models, func(m config.Model) *http.Client { return clientFor(m, dialer) })
}

// Models lists the usable ones among the model and its fallbacks, with their addresses and keys. It contacts nothing.
func (a *App) Models() (usable []config.Model) {
	primary := a.Config.Model
	if primary.Provider == "" && !namesAService(primary) {
		primary.Provider, _ = provider.FromEnvironment(os.Getenv)
	}
	for _, m := range slices.Concat([]config.Model{primary}, a.Config.Fallbacks) {
		if resolved, err := provider.Resolve(m, os.Getenv); err == nil {
			usable = append(usable, resolved)
		}
	}
	return usable
}

func namesAService(m config.Model) bool {
	return m.APIKey.IsSet() || m.APIURL != "" || m.Headers != nil
}

// otherModel is another model of the configured provider. It is kept, with what it learns in this run.
func (a *App) otherModel(ctx context.Context, name string) (agent.Model, error) {
	if kept, ok := a.otherModels.Load(name); ok {
		return kept.(agent.Model), nil
	}
	cfg := *a.Config
	cfg.Model = cfg.Model.Named(name)
	model, err := NewModel(ctx, &cfg, a.Dialer, func(string) {})
	if err != nil {
		return nil, err
	}
	model.RememberIn(a.Store)
	kept, _ := a.otherModels.LoadOrStore(name, model)
	return kept.(agent.Model), nil
}

func choosePrimary(ctx context.Context, m config.Model, dialer *egress.Dialer) (config.Model, error) {
	if m.Provider != "" {
		return resolve(ctx, m, dialer)
	}
	if namesAService(m) {
		// To guess would be to send the key to a service that it may not belong to (S6).
		return m, hint.With(errors.New("a header, key or api_url is set, but not the provider that it belongs to"),
			"set BAIHU_PROVIDER, or run: baihu config set default_provider NAME")
	}
	var found bool
	if m.Provider, found = provider.FromEnvironment(os.Getenv); found {
		return resolve(ctx, m, dialer)
	}
	// The model's name is left out so that Ollama is asked, which shows whether it runs.
	installed, err := resolve(ctx, config.Model{Provider: provider.Ollama}, dialer)
	if err != nil {
		return m, hint.With(fmt.Errorf("%w, and %w", ErrNoModel, err), waysToConfigure)
	}
	if m.Provider = provider.Ollama; m.Name == "" {
		m.Name = installed.Name
	}
	return resolve(ctx, m, dialer)
}

func resolve(ctx context.Context, m config.Model, dialer *egress.Dialer) (config.Model, error) {
	resolved, err := provider.Resolve(m, os.Getenv)
	if err != nil || resolved.Name != "" {
		return resolved, err
	}
	if m.Name, err = provider.Discover(ctx, resolved, clientFor(resolved, dialer)); err != nil {
		return m, err
	}
	return provider.Resolve(m, os.Getenv)
}

// clientFor lets the ollama provider, and nothing else, reach its configured address (N1).
func clientFor(m config.Model, dialer *egress.Dialer) *http.Client {
	if address, err := url.Parse(m.APIURL); err == nil && m.Provider == provider.Ollama {
		dialer = dialer.Exempting(egress.HostPort(address))
	}
	return dialer.Client()
}

// ModelClient returns the client that reaches a resolved model's service.
func ModelClient(m config.Model, dialer *egress.Dialer) *http.Client { return clientFor(m, dialer) }

// CheckModel finds what is wrong with a model's settings without contacting anything.
func CheckModel(m config.Model, dialer *egress.Dialer) error {
	m, err := provider.Resolve(m, os.Getenv)
	if err != nil || m.Provider == provider.Ollama {
		return err
	}
	address, err := url.Parse(m.APIURL)
	if err != nil {
		return err
	}
	return dialer.Check(egress.HostPort(address))
}

// trialTimeout leaves a local server time to load its model.
const trialTimeout = 3 * time.Minute

// TryModel sends a short message to the first model, with no fallback. notify may be nil.
func TryModel(ctx context.Context, cfg *config.Config, dialer *egress.Dialer, notify func(string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, trialTimeout, fmt.Errorf("the model did not answer within %s", trialTimeout))
	defer cancel()
	model, err := NewModel(ctx, &config.Config{Model: cfg.Model}, dialer, nil)
	if err != nil {
		return err
	}
	if notify != nil {
		notify("Trying " + model.Primary().Name + "...")
	}
	_, err = model.Complete(ctx, llm.Request{Messages: []llm.Message{{Role: llm.User, Text: "Reply with OK."}}, Notify: notify}, nil)
	return cmp.Or(context.Cause(ctx), err)
}
