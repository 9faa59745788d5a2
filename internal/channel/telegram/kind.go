package telegram

import (
	"baihu/internal/channel"
	"baihu/internal/channel/markup"
)

const botToken = "bot_token"

// Kind describes the service.
func Kind() channel.Kind {
	return channel.Kind{
		Name: "telegram", New: newService,
		Keys:      []channel.Key{{Name: botToken, Source: "from @BotFather"}},
		Allowlist: "allowed_users", ID: channel.NumericID, ChatIsSender: true,
		Dialect: markup.Telegram, Limit: 4096, ButtonLimit: 4096, PasteLimit: 4096, CommandSign: "/",
	}
}
