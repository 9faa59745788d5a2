package config

import (
	"errors"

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
	// Provider is brave, tavily, searxng or "".
	Provider string
	APIKey   secret.Value
	APIURL   string
}

// WebSecret is a credential that http_request can use by name.
type WebSecret struct {
	Token  secret.Value
	Hosts  []string
	Header string
}

func (w *Web) schema() field {
	return field{name: "web", fields: []field{
		{name: "search", fields: []field{
			{name: "provider", into: &w.Search.Provider, check: oneOf("brave", "tavily", "searxng")},
			{name: "api_key", into: &w.Search.APIKey},
			{name: "api_url", into: &w.Search.APIURL, check: webURL},
		}},
		{name: "secrets", entry: members(&w.Secrets, WebSecret{Header: "Authorization"}, func(s *WebSecret) field {
			return field{fields: []field{
				{name: "token", into: &s.Token},
				{name: "hosts", into: &s.Hosts, check: hostPattern},
				{name: "header", into: &s.Header, check: headerName},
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
