package discord

import (
	"baihu/internal/channel"
	"baihu/internal/channel/markup"
)

// The keys of its section.
const (
	botToken = "bot_token"
	// onlyGuild is the one server to answer in, beside direct messages.
	onlyGuild = "guild_id"
)

// Kind describes the service.
func Kind() channel.Kind {
	return channel.Kind{
		Name: "discord", New: newService,
		Keys:      []channel.Key{{Name: botToken, Source: "from the Bot page of the developer portal"}, {Name: onlyGuild}},
		Allowlist: "allowed_users", ID: channel.NumericID,
		Dialect: markup.Discord, Limit: 2000, ButtonLimit: 2000, CommandSign: "/",
	}
}
