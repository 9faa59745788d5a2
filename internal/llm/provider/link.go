package provider

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/llm/anthropic"
	"baihu/internal/llm/ollama"
	"baihu/internal/llm/openai"
	"baihu/internal/llm/responses"
	"baihu/internal/llm/wire"
)

// link is one service of a chain.
type link struct {
	preset     Preset
	client     *http.Client
	configured *route
	// replacements holds a *route for each model that has stood in for a retired default.
	replacements sync.Map

	memory   memory
	scaled   scaledPictures
	failedAt atomic.Pointer[time.Time]
}

type protocol interface {
	llm.Model
	Prepare()
}

// route is the way to one model.
type route struct {
	config config.Model
	// host is the preset whose habits and prices apply.
	host    Preset
	service *wire.Service
	tariff  tariff
	model   protocol
	// chat is set where the server may lack the protocol of model.
	chat llm.Model
	// proven means that it has answered in that protocol.
	proven atomic.Bool
}

func newLink(m config.Model, client *http.Client) (*link, error) {
	preset, r, err := newRoute(m, client)
	if err != nil {
		return nil, err
	}
	// Other settings start afresh, since they may be the owner's cure.
	settings := fmt.Sprint(r.service.Origin(), m.Protocol, m.ContextWindow, m.Defaulted)
	return &link{preset: preset, client: client, configured: r, memory: memory{name: fingerprint([]byte(settings))}}, nil
}

func newRoute(m config.Model, client *http.Client) (Preset, *route, error) {
	preset, service, err := connect(m, client)
	if err != nil {
		return preset, nil, err
	}
	if m.Name == "" {
		return preset, nil, hint.With(fmt.Errorf("no model is named for %s", preset.Title), "name one with --model or in config.toml")
	}
	host := preset.at(service.URL)
	r := &route{config: m, host: host, service: service, tariff: tariffOf(host.Name, m)}
	chat := openai.Client{Service: service, Dialect: host.dialectFor(m.Name)}
	switch {
	case preset.Name == "anthropic":
		r.model = anthropic.Client{Service: service}
	case preset.Name == Ollama:
		r.model = ollama.Client{Service: service}
	case m.Protocol == "chat", m.Protocol == "" && !host.responses:
		r.model = chat
	default:
		r.model = responses.Client{Service: service}
		if hosted, _ := hostedAt(service.URL); m.Protocol == "" && !hosted.responses {
			r.chat = chat
		}
	}
	return preset, r, nil
}

// routeFor returns the way to the configured model, or to its replacement.
func (l *link) routeFor(known lessons) *route {
	if !known.has(otherModel) {
		return l.configured
	}
	stored, ok := l.replacements.Load(known.Model)
	if !ok {
		_, r, err := newRoute(renamed(l.configured.config, l.configured.host, known.Model), l.client)
		if err != nil {
			return l.configured
		}
		stored, _ = l.replacements.LoadOrStore(known.Model, r)
	}
	return stored.(*route)
}
