package channel

import (
	"fmt"

	"baihu/internal/channel/markup"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
)

// Kind describes a chat service. It is all that the rest of baihu knows of one.
type Kind struct {
	// Name is that of its section, of its page under docs/channels, and of its part of the daemon.
	Name string
	// Keys are its settings beside the allowlist and api_url. The first is its token.
	Keys []Key
	// NextStep, if set, is what the owner must still do at the service once the settings are stored.
	NextStep string

	// Allowlist is the name of the key that lists who is admitted.
	Allowlist string
	// ID returns an allowlist's entry as the service spells a sender, or "" if it can be no sender's ID.
	ID func(entry string) string
	// ChatIsSender is set if a direct chat has the ID of the person in it, and none of its own.
	ChatIsSender bool

	// New makes the adapter, and contacts nothing.
	New func(config.Channel, *egress.Dialer) Service
	// Webhook is nil unless messages come in through the gateway.
	Webhook *Webhook

	Dialect markup.Dialect
	// Limit is the longest message.
	Limit int
	// ButtonLimit is the longest message that can carry the buttons which answer an approval.
	ButtonLimit int
	// PasteLimit, unless it is 0, is the length at which the service's apps cut a long text into several messages.
	PasteLimit int
	// CommandSign starts a command in the help.
	CommandSign string
}

// Key is a setting of a service. It is optional unless it has a Source.
type Key struct {
	Name string
	// Source says where the owner finds a value that the channel cannot start without.
	Source string
	// Generated makes set-up choose a random value, and show it for the owner to give to the service.
	Generated bool
}

// Path is the key of the kind's section in the configuration.
func (k Kind) Path() string { return "channels_config." + k.Name }

// Section describes that section.
func (k Kind) Section() config.ChannelSection {
	section := config.ChannelSection{Name: k.Name, Allowlist: k.Allowlist, ID: k.ID}
	for _, key := range k.Keys {
		section.Keys = append(section.Keys, key.Name)
	}
	return section
}

// Open makes an adapter if its settings are complete.
func (k Kind) Open(settings config.Channel, dialer *egress.Dialer) (Service, error) {
	for _, key := range k.Keys {
		if key.Source != "" && !settings.Secret(key.Name).IsSet() {
			return nil, hint.With(fmt.Errorf("%s.%s is missing, so the channel does not start", k.Path(), key.Name), "run `baihu channel add %s`", k.Name)
		}
	}
	return k.New(settings, dialer), nil
}
