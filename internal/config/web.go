package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"baihu/internal/secret"
)

// Web is the [web] section.
type Web struct {
	Search Search
	// Secrets are the [web.secrets.NAME] sections.
	Secrets map[string]*WebSecret
}

// Search is the [web.search] section.
type Search struct {
	// Provider is brave, tavily, searxng, [NoSearch], or "" for the model's service.
	Provider string
	APIKey   secret.Value
	APIURL   string
}

// NoSearch is the provider that turns searching off.
const NoSearch = "none"

// WebSecret is a credential that baihu adds to requests for its hosts.
type WebSecret struct {
	Token  secret.Value
	Hosts  []string
	Header string
	// Paths, unless empty, are the only path prefixes that it goes to.
	Paths []string
	// Commands lets commands use it, through a stand-in that the variable Env holds.
	Commands bool
	Env      string
	// Username is the one that git signs in with.
	Username string
}

// DefaultGitUsername suits the hosts that go by the token alone.
const DefaultGitUsername = "x-access-token"

// Binds reports whether commands get a stand-in for a secret in the variable.
func (w Web) Binds(variable string) bool {
	for _, s := range w.Secrets {
		if s.Env == variable && s.ForCommands() {
			return true
		}
	}
	return false
}

// ForCommands reports whether it has all that commands need to use it.
func (s *WebSecret) ForCommands() bool { return s.Commands && s.Token.IsSet() && len(s.Hosts) > 0 }

func (w *Web) schema() field {
	return field{name: "web", fields: []field{
		{name: "search", fields: []field{
			{name: "provider", into: &w.Search.Provider, check: oneOf("brave", "tavily", "searxng", NoSearch)},
			{name: "api_key", into: &w.Search.APIKey},
			{name: "api_url", into: &w.Search.APIURL, check: webURL},
		}},
		{name: "secrets", entry: members(&w.Secrets, WebSecret{Header: "Authorization", Username: DefaultGitUsername}, func(s *WebSecret) field {
			return field{fields: []field{
				{name: "token", into: &s.Token},
				{name: "hosts", into: &s.Hosts, check: hostPattern},
				{name: "header", into: &s.Header, check: headerName},
				{name: "paths", into: &s.Paths, check: pathPrefix},
				{name: "commands", into: &s.Commands},
				{name: "env", into: &s.Env, check: standInVariable},
				{name: "username", into: &s.Username, check: basicUsername},
			}}
		})},
	}}
}

func headerName(text string) (string, error) {
	if !isWord(text) {
		return "", errors.New(`must be the name of a header, such as "X-Api-Key"`)
	}
	return text, nil
}

func pathPrefix(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || strings.ContainsAny(text, `*?#%;\`) || path.Clean(text) != text && path.Clean(text)+"/" != text {
		return "", errors.New(`must be the plain start of a path, such as "/acme" or "/acme/site"`)
	}
	return text, nil
}

// IsVariableName reports whether a shell could set the variable.
func IsVariableName(name string) bool {
	return isWord(name) && !strings.Contains(name, "-") && (name[0] < '0' || name[0] > '9')
}

func standInVariable(text string) (string, error) {
	if text != "" && (!IsVariableName(text) || slices.Contains([]string{"PATH", "HOME", "TMPDIR", "PWD"}, text)) {
		return "", errors.New(`must name a variable that commands do not have already, such as "GH_TOKEN"`)
	}
	return text, nil
}

func basicUsername(text string) (string, error) {
	if text == "" || strings.Contains(text, ":") {
		return "", errors.New("must be a user name with no colon")
	}
	return text, nil
}

// CheckSecretName accepts the names that can be a part of a key.
func CheckSecretName(name string) error {
	if !isWord(name) {
		return fmt.Errorf("the secret's name %.40q must be letters, digits, - and _", name)
	}
	return nil
}
