package config

import (
	"slices"

	"baihu/internal/secret"
)

// levels are in rising order.
func levels() []string { return []string{"readonly", "supervised", "full"} }

// WrittenLevel returns the level that the file asks for, whatever else is wrong with it. It is "" if the
// file is not TOML, or the level itself is at fault.
func WrittenLevel(options Options) string {
	from, err := options.source()
	if err != nil {
		return ""
	}
	f, err := readFile(from)
	if err != nil || len(f.saved) == 0 {
		return ""
	}
	return decode(f, nil).config.Autonomy.Level
}

// AtMost returns a copy of c with the given level if that is lower, and else c itself.
func (c *Config) AtMost(level string) *Config {
	if rank := slices.Index(levels(), level); rank < 0 || rank >= slices.Index(levels(), c.Autonomy.Level) {
		return c
	}
	lowered := *c
	lowered.Autonomy.Level = level
	return &lowered
}

// AdmittingAs returns a copy of c that lets in the clients and senders that other does.
func (c *Config) AdmittingAs(other *Config) *Config {
	mixed := *c
	mixed.Gateway, mixed.channels, mixed.people = other.Gateway, other.channels, other.people
	mixed.secrets = slices.Clone(other.secrets)
	for _, kept := range c.secrets {
		if !slices.ContainsFunc(other.secrets, func(v secret.Value) bool { return v.Reveal() == kept.Reveal() }) {
			mixed.secrets = append(mixed.secrets, kept)
		}
	}
	return &mixed
}
