package config

import (
	"baihu/internal/secret"
)

// Channels holds the settings of the chat channels.
type Channels struct {
	Telegram, Discord, Slack, WhatsApp Channel
	Transcription                      Transcription
}

// Channel is a section below [channels_config]. Each service has only some of the fields.
type Channel struct {
	// Token is bot_token, or WhatsApp's access_token.
	Token                            secret.Value
	AppToken, AppSecret, VerifyToken secret.Value
	PhoneNumberID                    string
	// Only is the one Discord server or Slack channel to answer in, beside direct messages.
	Only    string
	Allowed []string
	APIURL  string
}

// IsSet reports whether the owner has begun to set the channel up.
func (c Channel) IsSet() bool { return c.Token.IsSet() || len(c.Allowed) > 0 }

// Transcription is the [transcription] section. It is off while APIURL is empty.
type Transcription struct {
	APIURL, Model string
	APIKey        secret.Value
}

func (c *Channels) schema() []field {
	text := func(name string, into any) field { return field{name: name, into: into, id: true} }
	channel := func(name string, into *Channel, token, allowlist string, fields ...field) field {
		return field{name: name, fields: append(fields,
			text(token, &into.Token), text(allowlist, &into.Allowed), field{name: "api_url", into: &into.APIURL, check: webURL})}
	}
	return []field{{
		name: "channels_config", strict: true,
		lacking: []string{"webhook", "imessage", "matrix"},
		idle:    []string{"cli"},
		fields: []field{
			channel("telegram", &c.Telegram, "bot_token", "allowed_users"),
			channel("discord", &c.Discord, "bot_token", "allowed_users", text("guild_id", &c.Discord.Only)),
			channel("slack", &c.Slack, "bot_token", "allowed_users", text("app_token", &c.Slack.AppToken), text("channel_id", &c.Slack.Only)),
			channel("whatsapp", &c.WhatsApp, "access_token", "allowed_numbers", text("app_secret", &c.WhatsApp.AppSecret),
				text("verify_token", &c.WhatsApp.VerifyToken), text("phone_number_id", &c.WhatsApp.PhoneNumberID)),
		},
	}, {
		name: "transcription",
		fields: []field{
			{name: "api_url", into: &c.Transcription.APIURL, check: webURL},
			{name: "api_key", into: &c.Transcription.APIKey},
			{name: "model", into: &c.Transcription.Model},
		},
	}}
}
