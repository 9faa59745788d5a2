// Package provider turns a configured service into a model: presets, prices, retries and fallbacks.
package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"baihu/internal/hint"
	"baihu/internal/llm/openai"
	"baihu/internal/llm/wire"
	"baihu/internal/secret"
)

// The providers that run wherever the owner says, and need no key.
const (
	Ollama = "ollama"
	Custom = "custom"
)

// Preset is what baihu knows about a service.
type Preset struct {
	Name, Title string
	// KeyVariables may hold the key, in order of preference. It is empty if no key is needed.
	KeyVariables []string
	// DefaultModel is empty where [Discover] has to ask the server.
	DefaultModel, BaseURL string
	// SignsIn means that [NewSignIn] can get a key.
	SignsIn bool

	aliases []string
	// responses makes that the protocol unless the owner says otherwise.
	responses bool
	// pictures is zero for the usual limits.
	pictures pictureLimits
	dialect  openai.Dialect
	// outputTokens replaces a default output limit that is too small to write a file with.
	outputTokens int
}

// Presets lists the services, in the order in which a key in the environment chooses one.
func Presets() []Preset {
	return []Preset{{
		Name: "anthropic", Title: "Anthropic", aliases: []string{"claude"}, KeyVariables: []string{"ANTHROPIC_API_KEY"},
		DefaultModel: "claude-sonnet-5-6", BaseURL: "https://api.anthropic.com/v1",
	}, {
		Name: "openai", Title: "OpenAI", KeyVariables: []string{"OPENAI_API_KEY"},
		DefaultModel: "gpt-5.5", BaseURL: "https://api.openai.com/v1",
		dialect: openai.Dialect{CompletionTokens: true}, responses: true,
	}, {
		Name: "openrouter", Title: "OpenRouter", KeyVariables: []string{"OPENROUTER_API_KEY"},
		DefaultModel: "anthropic/claude-sonnet-5", BaseURL: "https://openrouter.ai/api/v1", SignsIn: true,
	}, {
		Name: "gemini", Title: "Gemini", aliases: []string{"google", "google-gemini"}, KeyVariables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		DefaultModel: "gemini-3.8-flash", BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai",
		dialect: openai.Dialect{SignedCalls: true},
	}, {
		Name: "groq", Title: "Groq", KeyVariables: []string{"GROQ_API_KEY"},
		DefaultModel: "openai/gpt-oss-120b", BaseURL: "https://api.groq.com/openai/v1", pictures: pictureLimits{5, largestPicture},
	}, {
		Name: "mistral", Title: "Mistral", KeyVariables: []string{"MISTRAL_API_KEY"},
		DefaultModel: "mistral-large-latest", BaseURL: "https://api.mistral.ai/v1", pictures: pictureLimits{8, 12_000_000},
		dialect: openai.Dialect{CallIDs: wire.NineCharacterID, NoUserAfterTool: true, NoStreamOptions: true},
	}, {
		Name: "xai", Title: "xAI", aliases: []string{"grok"}, KeyVariables: []string{"XAI_API_KEY"},
		DefaultModel: "grok-4.5", BaseURL: "https://api.x.ai/v1",
	}, {
		Name: "deepseek", Title: "DeepSeek", KeyVariables: []string{"DEEPSEEK_API_KEY"},
		DefaultModel: "deepseek-v4-pro", BaseURL: "https://api.deepseek.com/v1",
		dialect: openai.Dialect{ReasonedCalls: true},
	}, {
		Name: "together", Title: "Together", aliases: []string{"together-ai"}, KeyVariables: []string{"TOGETHER_API_KEY"},
		DefaultModel: "zai-org/GLM-5.3", BaseURL: "https://api.together.xyz/v1", outputTokens: 16384,
	}, {
		Name: "fireworks", Title: "Fireworks", aliases: []string{"fireworks-ai"}, KeyVariables: []string{"FIREWORKS_API_KEY"},
		DefaultModel: "accounts/fireworks/models/glm-5p3", BaseURL: "https://api.fireworks.ai/inference/v1", outputTokens: 16384,
	}, {
		Name: "moonshot", Title: "Moonshot", aliases: []string{"kimi"}, KeyVariables: []string{"MOONSHOT_API_KEY"},
		DefaultModel: "kimi-k3", BaseURL: "https://api.moonshot.ai/v1",
		dialect: openai.Dialect{ReasonedCalls: true},
	}, {
		Name: "zai", Title: "Z.ai", aliases: []string{"z.ai"}, KeyVariables: []string{"ZAI_API_KEY"},
		DefaultModel: "glm-5.3", BaseURL: "https://api.z.ai/api/paas/v4",
	}, {
		Name: Ollama, Title: "Ollama", BaseURL: "http://127.0.0.1:11434",
	}, {
		Name: Custom, Title: "the custom provider",
	}}
}

// Find returns the preset with a name or alias. For "custom:URL" its BaseURL is that URL.
func Find(name string) (Preset, error) {
	name, address, hasAddress := strings.Cut(strings.TrimSpace(name), ":")
	name = strings.ToLower(name)
	presets := Presets()
	for _, p := range presets {
		if p.Name == Custom {
			p.BaseURL = address
		} else if hasAddress {
			continue
		}
		if p.Name == name || slices.Contains(p.aliases, name) {
			return p, nil
		}
	}
	if hasAddress {
		return Preset{}, hint.With(fmt.Errorf("unknown provider %q", name+":…"),
			`only custom takes an address, as in "custom:https://host/v1"; for the others set api_url`)
	}
	var names []string
	nearest, distance := "", 0
	for _, p := range presets {
		names = append(names, p.Name)
		for _, spelling := range append(p.aliases, p.Name) {
			if d := levenshtein.ComputeDistance(name, spelling); nearest == "" || d < distance {
				nearest, distance = p.Name, d
			}
		}
	}
	return Preset{}, hint.With(fmt.Errorf("unknown provider %q; the nearest is %q", name, nearest),
		"the providers are %s:URL", strings.Join(names, ", "))
}

// FromEnvironment names the first provider whose key is in the environment.
func FromEnvironment(getenv func(string) string) (name string, ok bool) {
	for _, p := range Presets() {
		if len(p.keys(getenv)) > 0 {
			return p.Name, true
		}
	}
	return "", false
}

// EnvironmentKeys returns every provider's key in the environment, for redaction.
func EnvironmentKeys(getenv func(string) string) (keys []secret.Value) {
	for _, p := range Presets() {
		keys = append(keys, p.keys(getenv)...)
	}
	return keys
}

func (p Preset) keys(getenv func(string) string) (keys []secret.Value) {
	for _, variable := range p.KeyVariables {
		if key := strings.TrimSpace(getenv(variable)); key != "" {
			keys = append(keys, secret.New(key))
		}
	}
	return keys
}

func (p Preset) keyAdvice() string {
	const store = "store the key with `baihu onboard`"
	if len(p.KeyVariables) == 0 {
		return store
	}
	return store + ", or set " + p.KeyVariables[0]
}

// advise replaces general advice with the command that helps, where there is one.
func (p Preset) advise(err error, model string) error {
	if f, ok := errors.AsType[*wire.Failure](err); ok && p.Name == Ollama {
		switch f.Kind {
		case wire.UnknownModel:
			return hint.With(err, "install it with `ollama pull %s`, or name another with --model", model)
		case wire.Unreachable:
			return hint.With(err, "start it with `ollama serve`, or set OLLAMA_HOST to where it runs")
		}
	}
	return err
}

// dialectFor adds what a model demands wherever it is hosted.
func (p Preset) dialectFor(model string) openai.Dialect {
	dialect := p.dialect
	switch model = strings.ToLower(model); {
	case strings.Contains(model, "claude"):
		dialect.CallIDs, dialect.CacheMarks = wire.PlainID, p.Name == "openrouter"
	case strings.Contains(model, "stral"), strings.Contains(model, "xtral"):
		dialect.CallIDs, dialect.NoUserAfterTool = wire.NineCharacterID, true
	}
	return dialect
}
