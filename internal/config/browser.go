package config

import (
	"errors"
	"path/filepath"

	"baihu/internal/secret"
)

// Browser is the [browser] section.
type Browser struct {
	Enabled bool
	// Program is "" for the Chromium or Chrome that is installed.
	Program string
	// Logins are the [browser.logins.NAME] sections.
	Logins map[string]*Login
}

// Login is a site on which one person's browser stays signed in.
type Login struct {
	URL string
	// Person is [Owner] or another of [people].
	Person   string
	Username string
	Password secret.Value
	// LoginKey encrypts what the site stores in the browser. Without one, nothing is kept.
	LoginKey secret.Value
}

func (b *Browser) schema() field {
	return field{name: "browser", lacking: []string{"allowed_domains", "session_name"}, fields: []field{
		{name: "enabled", into: &b.Enabled},
		{name: "program", into: &b.Program, check: func(text string) (string, error) {
			if text != "" && !filepath.IsAbs(text) {
				return "", errors.New("must be an absolute path")
			}
			return text, nil
		}},
		{name: "logins", entry: members(&b.Logins, Login{Person: Owner}, func(l *Login) field {
			return field{fields: []field{
				{name: "url", into: &l.URL, check: webURL},
				{name: "person", into: &l.Person},
				{name: "username", into: &l.Username},
				{name: "password", into: &l.Password},
				{name: "login_key", into: &l.LoginKey},
			}}
		})},
	}}
}
