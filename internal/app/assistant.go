package app

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"baihu/internal/channel/services"
	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/llm/provider"
	"baihu/internal/llm/wire"
	"baihu/internal/memory"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

func addAssistant(g *gate.Gate) (err error) {
	g.Memory = memory.Memory{Store: g.Store}
	if m := g.Config.Assistant.Embedding; m.Provider != "none" && m.Provider+m.Name != "" {
		g.Memory.Embedder = &memory.Embedder{MaySpend: g.MaySpend}
		g.Memory.Embedder.Unusable = connectEmbedder(g, m)
	}
	g.Schedules = schedule.Book{Store: g.Store, Home: g.Config.Home}
	g.Owners = func() []store.DirectChat { return owners(g) }
	g.Zone, err = schedule.Zone(g.Config.Assistant.TimeZone)
	return err
}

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

func connectEmbedder(g *gate.Gate, m config.Model) error {
	m.Provider = cmp.Or(m.Provider, g.Config.Model.Provider)
	if m.Provider == "" || m.Name == "" {
		return errors.New("embeddings need both memory.embedding_provider and memory.embedding_model")
	}
	// A chat model's key is borrowed only together with its address (S6).
	for _, chat := range slices.Concat([]config.Model{g.Config.Model}, g.Config.Fallbacks) {
		if strings.EqualFold(chat.Provider, m.Provider) && m.APIURL == "" && !m.APIKey.IsSet() {
			m.APIURL, m.APIKey = chat.APIURL, chat.APIKey
		}
	}
	m, err := provider.Resolve(m, os.Getenv)
	if err != nil {
		return err
	}
	if m.Provider == "anthropic" {
		return errors.New("the provider anthropic has no embeddings; set memory.embedding_provider to another")
	}
	address, err := url.Parse(m.APIURL)
	if err != nil {
		return err
	}
	if m.Provider == provider.Ollama {
		address = address.JoinPath("v1")
	}
	g.Memory.Embedder.Price = m.InputPrice
	g.Memory.Embedder.Service = &wire.Service{
		Title: "the embedding service", URL: address, Key: m.APIKey, Client: clientFor(m, g.Dialer), Model: m.Name,
		KeyAdvice: "set memory.embedding_api_key",
	}
	return nil
}
