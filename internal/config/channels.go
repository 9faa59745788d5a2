package config

// Channels holds the settings of the chat channels.
type Channels struct{}

func (*Channels) schema() []field {
	text := func(name string) field { return field{name: name, into: new(string), id: true} }
	channel := func(name, allowlist string, fields ...field) field {
		return field{name: name, fields: append(fields,
			field{name: allowlist, into: new([]string), id: true},
			field{name: "api_url", into: new(string), check: webURL},
		)}
	}
	return []field{{
		name: "channels_config", strict: true, unbound: true,
		lacking: []string{"webhook", "imessage", "matrix"},
		idle:    []string{"cli"},
		fields: []field{
			channel("telegram", "allowed_users", text("bot_token")),
			channel("discord", "allowed_users", text("bot_token"), text("guild_id")),
			channel("slack", "allowed_users", text("bot_token"), text("app_token"), text("channel_id")),
			channel("whatsapp", "allowed_numbers",
				text("access_token"), text("app_secret"), text("verify_token"), text("phone_number_id")),
		},
	}}
}
