package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm/catalogue"
	"baihu/internal/llm/wire"
	"baihu/internal/secret"
)

// Context windows for models that the catalogue lacks. A server that the owner runs gets the
// smaller one, since there every token costs memory.
const (
	hostedContextWindow = 128_000
	localContextWindow  = 32_768
)

// Resolve fills in what the configuration leaves to the provider, and spells the provider's name
// one way. Name stays empty where [Discover] has to ask the server; resolving again is harmless.
func Resolve(m config.Model, getenv func(string) string) (config.Model, error) {
	preset, err := Find(m.Provider)
	if err != nil {
		return m, err
	}
	if m.Provider = preset.Name; preset.Name == Custom && preset.BaseURL != "" {
		// The address in the name is the provider, so an api_url left from another does not apply.
		m.Provider, m.APIURL = Custom+":"+preset.BaseURL, preset.BaseURL
	}
	if preset.Name == Ollama {
		m.APIURL = ollamaAddress(cmp.Or(m.APIURL, getenv("OLLAMA_HOST")))
	}
	base, err := preset.baseURL(m.APIURL)
	if err != nil {
		return m, err
	}
	if m.Name = strings.TrimSpace(m.Name); m.Name == "" && preset.DefaultModel != "" {
		m.Name, m.Defaulted = preset.DefaultModel, true
	}
	m.APIURL = base.String()
	if preset.DefaultModel == "" {
		m = withFacts(m, preset.at(base), localContextWindow)
	} else {
		m = withFacts(m, preset, hostedContextWindow)
	}
	if m.InputPrice == nil && preset.Name == Ollama && !inOllamaCloud(base, m.Name) {
		m.InputPrice, m.OutputPrice = new(0.0), new(0.0)
	}
	if err := preset.check(m); err != nil {
		return m, err
	}
	m.APIKey, err = preset.key(m.APIKey, getenv)
	return m, err
}

// withFacts takes from the catalogue what the owner has not set.
func withFacts(m config.Model, host Preset, usualWindow int) config.Model {
	facts, known := catalogue.Find(host.Name, m.Name)
	if m.ContextWindow = cmp.Or(m.ContextWindow, facts.Window, usualWindow); m.InputPrice == nil && known {
		m.InputPrice, m.OutputPrice = &facts.Input, &facts.Output
	}
	return m
}

func (p Preset) check(m config.Model) error {
	if m.Protocol != "" && (p.Name == "anthropic" || p.Name == Ollama) {
		return hint.With(fmt.Errorf("api_protocol is set, but %s has a protocol of its own", p.Title), "take it out, or use the provider custom:URL")
	}
	for name, value := range m.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value.Reveal()) {
			return hint.With(fmt.Errorf("the header %.60q cannot be sent to %s", name, p.Title), "a name has no spaces or colons, and a value is one line")
		}
	}
	return nil
}

func (p Preset) key(configured secret.Value, getenv func(string) string) (secret.Value, error) {
	key := secret.New(strings.TrimSpace(configured.Reveal()))
	if keys := p.keys(getenv); !key.IsSet() && len(keys) > 0 {
		key = keys[0]
	}
	switch {
	case !key.IsSet() && len(p.KeyVariables) > 0:
		return key, hint.With(fmt.Errorf("there is no API key for %s", p.Title), "%s", p.keyAdvice())
	case strings.ContainsFunc(key.Reveal(), unicode.IsControl):
		return key, hint.With(fmt.Errorf("the API key for %s holds a line break or control character", p.Title), "%s", p.keyAdvice())
	}
	return key, nil
}

// baseURL turns an address as people paste it into the one that the protocol's paths join onto.
func (p Preset) baseURL(address string) (*url.URL, error) {
	base, err := url.Parse(cmp.Or(strings.TrimSpace(address), p.BaseURL))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The address is not shown, as it may hold a password.
		return nil, hint.With(errors.New("the address of "+p.Title+" is not an http:// or https:// URL"),
			`write it as in default_provider = "custom:https://host/v1" or api_url = "https://host/v1"`)
	}
	path := strings.TrimRight(base.Path, "/")
	switch p.Name {
	case Ollama:
		for _, suffix := range []string{"/api/chat", "/api", "/v1"} {
			path = strings.TrimSuffix(path, suffix)
		}
	case "anthropic":
		path = strings.TrimSuffix(strings.TrimSuffix(path, "/v1/messages"), "/v1") + "/v1"
	default:
		path = strings.TrimSuffix(strings.TrimSuffix(path, "/chat/completions"), "/responses")
		if _, usual := hostedAt(base); strings.HasPrefix(usual, path) {
			path = usual
		}
		path = cmp.Or(path, "/v1")
	}
	base.Path, base.RawPath = path, ""
	return base, nil
}

// at returns the preset whose habits and prices apply at an address: a custom one may well be a
// known service. Keys are never chosen this way.
func (p Preset) at(base *url.URL) Preset {
	if known, path := hostedAt(base); p.Name == Custom && path != "" {
		return known
	}
	return p
}

// hostedAt returns the known service on an address's host and its usual path, or "".
func hostedAt(base *url.URL) (Preset, string) {
	for _, known := range Presets() {
		if path, ok := strings.CutPrefix(known.BaseURL, "https://"+base.Host+"/"); ok {
			return known, "/" + path
		}
	}
	return Preset{}, ""
}

// ollamaAddress reads an address as Ollama reads OLLAMA_HOST: the scheme, host and port are each
// optional, and it is often where the server listens and not where it is reached.
func ollamaAddress(value string) string {
	value = strings.Trim(value, " \t\r\n\"'")
	scheme, rest, hasScheme := strings.Cut(value, "://")
	if !hasScheme {
		scheme, rest = "http", value
	}
	if strings.Contains(rest, "@") {
		return scheme + "://" + rest
	}
	hostPort, path, _ := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	if !hasScheme {
		port = cmp.Or(port, "11434")
	}
	return scheme + "://" + strings.TrimSuffix(net.JoinHostPort(host, port), ":") + "/" + path
}

func inOllamaCloud(base *url.URL, model string) bool {
	return base.Hostname() == "ollama.com" || strings.HasSuffix(model, ":cloud") || strings.HasSuffix(model, "-cloud")
}

// connect describes a resolved model to the protocols.
func connect(m config.Model, client *http.Client) (Preset, *wire.Service, error) {
	preset, err := Find(m.Provider)
	if err != nil {
		return preset, nil, err
	}
	base, err := preset.baseURL(m.APIURL)
	if err != nil {
		return preset, nil, err
	}
	return preset, &wire.Service{
		Title: preset.Title, URL: base, Key: m.APIKey, KeyAdvice: preset.keyAdvice(), Client: client, Headers: m.Headers,
		Model: m.Name, ReasoningEffort: m.ReasoningEffort, Temperature: m.Temperature, ContextWindow: cmp.Or(m.ContextWindow, localContextWindow),
		MaxOutputTokens: cmp.Or(m.MaxOutputTokens, min(preset.outputTokens, m.ContextWindow/4)),
	}, nil
}
