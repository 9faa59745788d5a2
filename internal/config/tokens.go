package config

import (
	"slices"

	"baihu/internal/secret"
)

func tokensPath() []string { return []string{"gateway", "paired_tokens"} }

func (d *document) storedTokens() []string {
	var stored []string
	if list := d.root.get(tokensPath()...); list != nil {
		for _, item := range list.children {
			stored = append(stored, item.stored())
		}
	}
	return stored
}

// AddToken adds to the paired tokens.
func AddToken(token secret.Value) Change {
	return Change{apply: func(d *document, _ field) (*document, error) {
		return d.setList(tokensPath(), append(d.storedTokens(), token.Reveal()))
	}}
}

// RemoveTokens takes out the paired tokens that match.
func RemoveTokens(home string, matches func(secret.Value) bool) Change {
	return Change{apply: func(d *document, _ field) (*document, error) {
		key, keyErr := secret.ReadKey(home)
		return d.setList(tokensPath(), slices.DeleteFunc(d.storedTokens(), func(stored string) bool {
			if !secret.IsEncrypted(stored) || keyErr != nil {
				return matches(secret.New(stored))
			}
			token, err := key.Decrypt(stored)
			return err == nil && matches(token)
		}))
	}}
}
