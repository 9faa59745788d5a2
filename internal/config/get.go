package config

import (
	"strconv"

	"baihu/internal/secret"
)

// Get returns the value in force of a key such as autonomy.level, for showing to the owner.
// A list is written as in TOML, a credential as secret.Placeholder, and a key with no value as "".
func (c *Config) Get(key string) (string, error) {
	_, f, err := c.schema().lookup(key)
	if err != nil {
		return "", err
	}
	// Any value may have been stored encrypted, such as an argument of an MCP server.
	return secret.NewRedactor(c.secrets...).Redact(show(f.name, f.into)), nil
}

func show(name string, value any) string {
	hide := func(text string) string {
		if text != "" && (IsCredentialName(name) || passwordIn(text) != "") {
			return secret.Placeholder
		}
		return text
	}
	var list []string
	switch value := value.(type) {
	case *string:
		return hide(*value)
	case *secret.Value:
		return hide(value.Reveal())
	case *bool:
		return strconv.FormatBool(*value)
	case *int:
		return strconv.Itoa(*value)
	case *int64:
		return strconv.FormatInt(*value, 10)
	case **float64:
		if *value == nil {
			return ""
		}
		return strconv.FormatFloat(**value, 'f', -1, 64)
	case *[]string:
		for _, text := range *value {
			list = append(list, hide(text))
		}
	case *[]secret.Value:
		for range *value {
			list = append(list, secret.Placeholder)
		}
	}
	return quoteList(list)
}
