package app

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"baihu/internal/config"
	"baihu/internal/llm/provider"
	"baihu/internal/llm/wire"
	"baihu/internal/memory"
)

// newEmbedder returns nil if no embedding model is configured.
func newEmbedder(a *App) *memory.Embedder {
	m := a.Config.Embedding
	if m.Provider == "none" || m.Provider+m.Name == "" {
		return nil
	}
	embedder := &memory.Embedder{Budget: a.Budget}
	embedder.Unusable = connectEmbedder(embedder, a, m)
	return embedder
}

func connectEmbedder(embedder *memory.Embedder, a *App, m config.Model) error {
	m.Provider = cmp.Or(m.Provider, a.Config.Model.Provider)
	if m.Provider == "" || m.Name == "" {
		return errors.New("embeddings need both memory.embedding_provider and memory.embedding_model")
	}
	// A chat model's key and headers are borrowed only together with its address (S6).
	for _, chat := range slices.Concat([]config.Model{a.Config.Model}, a.Config.Fallbacks) {
		if strings.EqualFold(chat.Provider, m.Provider) && m.APIURL == "" && !m.APIKey.IsSet() {
			m.APIURL, m.APIKey, m.Headers = chat.APIURL, chat.APIKey, chat.Headers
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
	embedder.Price = m.InputPrice
	embedder.Service = &wire.Service{
		Title: "the embedding service", URL: address, Key: m.APIKey, Headers: m.Headers, Client: clientFor(m, a.Dialer), Model: m.Name,
		KeyAdvice: "set memory.embedding_api_key",
	}
	return nil
}
