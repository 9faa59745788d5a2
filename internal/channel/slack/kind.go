package slack

import (
	"strings"

	"baihu/internal/channel"
	"baihu/internal/channel/markup"
)

// The keys of its section.
const (
	botToken = "bot_token"
	appToken = "app_token"
	// onlyChannel is the one channel to answer in, beside direct messages.
	onlyChannel = "channel_id"
)

// Kind describes the service.
func Kind() channel.Kind {
	return channel.Kind{
		Name: "slack", New: newService,
		Keys: []channel.Key{
			{Name: botToken, Source: "xoxb-…, from OAuth & Permissions"},
			{Name: appToken, Source: "xapp-…, from Basic Information"},
			{Name: onlyChannel},
		},
		Allowlist: "allowed_users", ID: memberID,
		Dialect: markup.Slack, Limit: 4000, ButtonLimit: 3000, PasteLimit: 4000, CommandSign: "!",
	}
}

func memberID(entry string) string {
	if len(entry) < 2 || entry[0] != 'U' && entry[0] != 'W' || strings.Trim(entry, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") != "" {
		return ""
	}
	return entry
}
