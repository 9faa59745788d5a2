package app

import (
	"baihu/internal/channel"
	"baihu/internal/channel/discord"
	"baihu/internal/channel/slack"
	"baihu/internal/channel/telegram"
	"baihu/internal/channel/whatsapp"
	"baihu/internal/config"
	"baihu/internal/people"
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

func newDirectory(cfg *config.Config, db *store.Store) people.Directory {
	directory := people.Directory{Config: cfg, Store: db}
	for _, kind := range Channels() {
		if kind.ChatIsSender {
			directory.ChatIsSender = append(directory.ChatIsSender, kind.Name)
		}
	}
	return directory
}
