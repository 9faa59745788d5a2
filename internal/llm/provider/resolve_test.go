package provider_test

import (
	"net/http"
	"reflect"
	"testing"
	"testing/synctest"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm/provider"
	"baihu/internal/modeltest"
	"baihu/internal/secret"
)

func TestEveryKeyAloneGivesAPricedModel(t *testing.T) {
	for _, preset := range provider.Presets() {
		for _, variable := range preset.KeyVariables {
			getenv := environment(variable, " "+testKey+"\r\n")
			name, _ := provider.FromEnvironment(getenv)
			m, err := provider.Resolve(config.Model{Provider: name}, getenv)
			if err != nil || name != preset.Name || m.APIURL != preset.BaseURL || m.APIKey.Reveal() != testKey || m.InputPrice == nil || *m.InputPrice <= 0 {
				t.Errorf("%s gave %+v, %v", variable, m, err)
			}
			if keys := provider.EnvironmentKeys(getenv); len(keys) != 1 || keys[0].Reveal() != testKey {
				t.Errorf("%s would not be redacted", variable)
			}
		}
	}
	if name, ok := provider.FromEnvironment(environment("OPENAI_API_KEY", " ")); ok {
		t.Errorf("a blank key chose %s", name)
	}
}

func TestNames(t *testing.T) {
	for alias, want := range map[string]string{"google": "gemini", "Grok": "xai", "together-ai": "together", "kimi": "moonshot", "z.ai": "zai", "custom:http://h": "custom"} {
		if preset, err := provider.Find(alias); err != nil || preset.Name != want {
			t.Errorf("%s gave %q, %v", alias, preset.Name, err)
		}
	}
	for name, want := range map[string]string{
		"antropic": `nearest is "anthropic"`, "gogle": `nearest is "gemini"`, "https://h/v1": "unknown provider", "groq": "no API key for Groq",
		"custom": "not an http", "custom:localhost:1234": "not an http", "custom:ftp://u:" + testKey + "@h": "not an http", "xai": "line break",
	} {
		_, err := provider.Resolve(config.Model{Provider: name}, environment("OPENAI_API_KEY", "another's", "XAI_API_KEY", testKey+"\nmore"))
		failsClearly(t, err, want)
	}
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ provider, apiURL, ollamaHost, want string }{
		{"openai", "https://h", "", "https://h/v1"},
		{"openai", "https://h/v1/", "", "https://h/v1"},
		{"groq", "https://h", "", "https://h/v1"},
		{"groq", "https://api.groq.com", "", "https://api.groq.com/openai/v1"},
		{"zai", "https://api.z.ai/api/coding/paas/v4", "", "https://api.z.ai/api/coding/paas/v4"},
		{"custom", "https://openrouter.ai/api", "", "https://openrouter.ai/api/v1"},
		{"custom:https://h/x/chat/completions?api-version=1", "", "", "https://h/x?api-version=1"},
		{"anthropic", "https://h/anthropic", "", "https://h/anthropic/v1"},
		{"anthropic", "https://h/v1/messages", "", "https://h/v1"},
		{"ollama", "http://h:1/v1", "other", "http://h:1"},
		{"ollama", "", "", "http://127.0.0.1:11434"},
		{"ollama", "", "0.0.0.0", "http://127.0.0.1:11434"},
		{"ollama", "", `":9"`, "http://127.0.0.1:9"},
		{"ollama", "", "[::]:9", "http://127.0.0.1:9"},
		{"ollama", "", "::1", "http://[::1]:11434"},
		{"ollama", "", "nas", "http://nas:11434"},
		{"ollama", "", "https://nas/ollama/", "https://nas/ollama"},
		{"ollama", "", "http://[::1]", "http://[::1]"},
	} {
		m := resolve(t, config.Model{Provider: c.provider, APIURL: c.apiURL, APIKey: secret.New(testKey)}, "OLLAMA_HOST", c.ollamaHost)
		again := resolve(t, m)
		if m.APIKey, again.APIKey = (secret.Value{}), (secret.Value{}); m.APIURL != c.want || !reflect.DeepEqual(m, again) {
			t.Errorf("%+v gave %+v, then %+v", c, m, again)
		}
	}
}

func TestDiscover(t *testing.T) {
	for _, c := range []struct {
		provider, want string
		models         []string
	}{
		{"ollama", "agent", []string{"nomic-embed", "notools", "agent", "later"}},
		{"ollama", "notools", []string{"nomic-embed", "notools"}},
		{"ollama", "", []string{"nomic-embed"}},
		{"ollama", "", []string{}},
		{"custom", "chat", []string{"text-embedding", "chat"}},
		{"custom", "", []string{}},
	} {
		server := modeltest.StartScript(t, nil, modeltest.Options{Models: c.models})
		got, err := provider.Discover(t.Context(), resolve(t, config.Model{Provider: c.provider, APIURL: server.URL}), server.Client())
		if c.want == "" {
			failsClearly(t, err, "has no chat model")
		} else if got != c.want || err != nil {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestDiscoverGivesUpOnASilentServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := &http.Client{Transport: inMemory(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})}
		_, err := provider.Discover(t.Context(), resolve(t, config.Model{Provider: "ollama", APIURL: "http://ollama.invalid"}), silent)
		failsClearly(t, err, "did not list its models")
		contains(t, hint.Of(err), "--model")
	})
}
