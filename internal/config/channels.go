package config

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"baihu/internal/secret"
)

// ChannelSection describes a chat service's section below [channels_config].
type ChannelSection struct {
	Name string
	// Keys hold text, and the first is the service's token. Every section has api_url besides.
	Keys []string
	// Allowlist is the name of the key that lists who is admitted.
	Allowlist string
	// ID returns an allowlist's entry as the service spells a sender, or "" if it can be no sender's ID.
	ID func(entry string) string
}

// Channel is what such a section says.
type Channel struct {
	Allowed []string
	APIURL  string

	section ChannelSection
	values  map[string]*secret.Value
}

// Channel returns the settings of a service, which are empty if it is unknown.
func (c *Config) Channel(name string) Channel {
	if i := slices.IndexFunc(c.channels, func(known Channel) bool { return known.section.Name == name }); i >= 0 {
		return c.channels[i]
	}
	return Channel{}
}

// Secret returns the value of a key.
func (c Channel) Secret(key string) secret.Value {
	if value := c.values[key]; value != nil {
		return *value
	}
	return secret.Value{}
}

// Text returns the value of a key that is no credential.
func (c Channel) Text(key string) string { return c.Secret(key).Reveal() }

// With returns a copy in which key has another value.
func (c Channel) With(key, text string) Channel {
	values := map[string]*secret.Value{}
	maps.Copy(values, c.values)
	values[key] = new(secret.New(text))
	c.values = values
	return c
}

// IsSet reports whether the owner has begun to set the channel up.
func (c Channel) IsSet() bool {
	return len(c.Allowed) > 0 || len(c.section.Keys) > 0 && c.Secret(c.section.Keys[0]).IsSet()
}

func emptyChannels(sections []ChannelSection) []Channel {
	channels := make([]Channel, len(sections))
	for i, section := range sections {
		channels[i] = Channel{section: section, values: map[string]*secret.Value{}}
		for _, key := range section.Keys {
			channels[i].values[key] = new(secret.Value)
		}
	}
	return channels
}

func (c *Config) channelSections() (sections []ChannelSection) {
	for _, channel := range c.channels {
		sections = append(sections, channel.section)
	}
	return sections
}

func (c *Config) channelsSchema() field {
	all := field{name: "channels_config", strict: true, lacking: []string{"webhook", "imessage", "matrix"}, idle: []string{"cli"}}
	for i := range c.channels {
		all.fields = append(all.fields, c.channels[i].schema())
	}
	return all
}

func (c *Channel) schema() field {
	section := field{name: c.section.Name}
	for _, key := range c.section.Keys {
		section.fields = append(section.fields, field{name: key, into: c.values[key], id: true})
	}
	section.fields = append(section.fields,
		field{name: c.section.Allowlist, into: &c.Allowed, id: true}, field{name: "api_url", into: &c.APIURL, check: webURL})
	return section
}

// channelNames lists the services for a message.
func (c *Config) channelNames() string {
	var names []string
	for _, channel := range c.channels {
		names = append(names, channel.section.Name)
	}
	return strings.Join(names, ", ")
}

// ChatAddress checks CHANNEL:CHAT. Its error completes a sentence that starts with the setting's name.
func (c *Config) ChatAddress(text string) (string, error) {
	name, chat, _ := strings.Cut(text, ":")
	if text != "" && (c.Channel(name).section.Name == "" || chat == "") {
		return "", errors.New("must be a channel and a chat, written CHANNEL:CHAT with one of " + c.channelNames())
	}
	return text, nil
}

// Transcription is the [transcription] section. While APIURL is empty, the model's provider is asked.
type Transcription struct {
	APIURL, Model string
	APIKey        secret.Value
}

func (t *Transcription) schema() field {
	return field{name: "transcription", fields: []field{
		{name: "api_url", into: &t.APIURL, check: webURL},
		{name: "api_key", into: &t.APIKey},
		{name: "model", into: &t.Model},
	}}
}
