package app

import (
	"baihu/internal/channel"
	"baihu/internal/channel/discord"
	"baihu/internal/channel/slack"
	"baihu/internal/channel/telegram"
	"baihu/internal/channel/whatsapp"
	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/store"
)

// Channels lists the chat services. No other code outside their folders names one.
func Channels() []channel.Kind {
	return []channel.Kind{
		telegram.Kind(),
		discord.Kind(),
		slack.Kind(),
		whatsapp.Kind(),
	}
}

// ConfigOptions say how to read a configuration that may set any of them up.
func ConfigOptions(getenv func(string) string) config.Options {
	options := config.Options{Getenv: getenv}
	for _, kind := range Channels() {
		options.Channels = append(options.Channels, kind.Section())
	}
	return options
}

func owners(g *gate.Gate) (all []store.DirectChat) {
	for _, kind := range Channels() {
		settings := g.Config.Channel(kind.Name)
		if _, err := kind.Open(settings, g.Dialer); err != nil {
			continue // A channel that cannot start has no owners.
		}
		for _, entry := range settings.Allowed {
			id := kind.ID(entry)
			if id == "" {
				continue
			}
			owner := store.DirectChat{From: kind.Name + " " + id}
			if kind.ChatIsSender {
				owner.Address = store.Address{Channel: kind.Name, Chat: id}
			}
			all = append(all, owner)
		}
	}
	return all
}
