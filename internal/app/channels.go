package app

import (
	"baihu/internal/channel/services"
	"baihu/internal/gate"
	"baihu/internal/store"
)

func owners(g *gate.Gate) (all []store.DirectChat) {
	for _, kind := range services.All() {
		settings := *kind.Settings(g.Config)
		service, err := kind.Open(settings, g.Dialer)
		if err != nil {
			continue // A channel that cannot start has no owners.
		}
		for _, entry := range settings.Allowed {
			id := service.Traits().ID(entry)
			if id == "" {
				continue
			}
			owner := store.DirectChat{From: kind.Name + " " + id}
			// On the other services a direct chat has an ID of its own.
			if kind.Name == "telegram" || kind.Name == "whatsapp" {
				owner.Address = store.Address{Channel: kind.Name, Chat: id}
			}
			all = append(all, owner)
		}
	}
	return all
}
