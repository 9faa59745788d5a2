// Package services is the table of the chat services, for the daemon and the command line.
package services

import (
	"fmt"

	"baihu/internal/channel"
	"baihu/internal/channel/discord"
	"baihu/internal/channel/slack"
	"baihu/internal/channel/telegram"
	"baihu/internal/channel/whatsapp"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/secret"
)

// Kind is a chat service.
type Kind struct {
	Name string
	// Allowlist is the name of its key.
	Allowlist string
	// Settings points to its section of a configuration.
	Settings func(*config.Config) *config.Channel
	adapter  func(config.Channel, *egress.Dialer) channel.Service
}

// All returns every kind.
func All() []Kind {
	return []Kind{
		{"telegram", "allowed_users", func(c *config.Config) *config.Channel { return &c.Channels.Telegram }, telegram.New},
		{"discord", "allowed_users", func(c *config.Config) *config.Channel { return &c.Channels.Discord }, discord.New},
		{"slack", "allowed_users", func(c *config.Config) *config.Channel { return &c.Channels.Slack }, slack.New},
		{"whatsapp", "allowed_numbers", func(c *config.Config) *config.Channel { return &c.Channels.WhatsApp }, whatsapp.New},
	}
}

// Section is the kind's key in the configuration.
func (k Kind) Section() string { return "channels_config." + k.Name }

// Need is a setting without which a channel does not start.
type Need struct {
	Key, Source string
	// Secret points to its value, or else Text does.
	Secret *secret.Value
	Text   *string
}

// IsSet reports whether the setting has a value.
func (n Need) IsSet() bool {
	return n.Secret != nil && n.Secret.IsSet() || n.Text != nil && *n.Text != ""
}

// Needs lists the settings in c that the kind cannot do without.
func (k Kind) Needs(c *config.Channel) []Need {
	switch k.Name {
	case "telegram":
		return []Need{{"bot_token", "from @BotFather", &c.Token, nil}}
	case "discord":
		return []Need{{"bot_token", "from the Bot page of the developer portal", &c.Token, nil}}
	case "slack":
		return []Need{{"bot_token", "xoxb-…, from OAuth & Permissions", &c.Token, nil}, {"app_token", "xapp-…, from Basic Information", &c.AppToken, nil}}
	}
	return []Need{
		{"access_token", "of a system user", &c.Token, nil}, {"phone_number_id", "from API Setup", nil, &c.PhoneNumberID},
		{"app_secret", "from the app's basic settings", &c.AppSecret, nil},
	}
}

// Open makes an adapter if its settings are complete.
func (k Kind) Open(settings config.Channel, dialer *egress.Dialer) (channel.Service, error) {
	for _, need := range k.Needs(&settings) {
		if !need.IsSet() {
			return nil, hint.With(fmt.Errorf("%s.%s is missing, so the channel does not start", k.Section(), need.Key), "run `baihu channel add %s`", k.Name)
		}
	}
	return k.adapter(settings, dialer), nil
}
