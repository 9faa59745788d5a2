package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm/catalogue"
	"baihu/internal/llm/wire"
	"baihu/internal/sorting"
)

const discoverTimeout = 3 * time.Second

// How well a model suits an agent.
const (
	unsuitable = iota
	// remote ranks low because whoever runs Ollama expects their words to stay on the machine.
	remote
	chats
	callsTools
)

// Discover asks the server of a resolved model which chat model it has, preferring one that can
// call tools. A model that is already named is returned as it is.
func Discover(ctx context.Context, m config.Model, client *http.Client) (model string, err error) {
	preset, service, err := connect(m, client)
	if err != nil || m.Name != "" {
		return m.Name, err
	}
	ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()

	var best Offer
	err = eachOffer(ctx, m, client, func(o Offer) bool {
		if o.rank > best.rank {
			best = o
		}
		return best.rank < callsTools
	})
	advice := "load one, or name one with --model or default_model"
	if preset.Name == Ollama {
		advice = "install one that can call tools, for example with `ollama pull qwen3`"
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = hint.With(fmt.Errorf("%s at %s did not list its models in time", preset.Title, service.URL.Host),
			"check that it is running, or name a model with --model or default_model")
	case err == nil && best.Model == "":
		err = hint.With(fmt.Errorf("%s at %s has no chat model", preset.Title, service.URL.Host), "%s", advice)
	}
	return best.Model, err
}

func suitability(name string, hasTools bool) int {
	for word := range strings.FieldsSeq("embed rerank whisper transcribe tts bge- minilm moderation dall-e -image imagen realtime -audio") {
		if strings.Contains(strings.ToLower(name), word) {
			return unsuitable
		}
	}
	if hasTools {
		return callsTools
	}
	return chats
}

// replaceDefault turns from a default that the service has retired to the likest model on its list.
// It tries a few, since some lists still have models that are gone.
func (a *asking) replaceDefault(unknown error) error {
	const mostTries = 3
	retired, gone := a.configured.config, a.routeFor(a.known).config.Name
	offers, _ := Offers(a.ctx, retired, a.client) // With no list, the first error stands.
	offers = slices.DeleteFunc(offers, func(o Offer) bool { return o.Model == gone || o.Model == retired.Name })
	facts, _ := catalogue.Find(a.configured.host.Name, retired.Name)
	sorting.By(offers, func(x, y Offer) int {
		return cmp.Or(y.rank-x.rank, cmp.Compare(unlikeness(x, facts), unlikeness(y, facts)))
	})
	for _, o := range offers[:min(len(offers), mostTries)] {
		r := learn(otherModel, month)
		r.Model = o.Model
		r.notices = []string{fmt.Sprintf("%s no longer offers %s, so %s answers; `baihu models` lists the others", a.preset.Title, gone, o.Model)}
		err := a.try(r)
		if a.rejection(err) != nil || failedWith(err, wire.ContextFull) {
			// The model is there, and what it objects to is dealt with next.
			a.adopt(r)
		}
		if !failedWith(err, wire.UnknownModel) {
			return err
		}
	}
	return unknown
}

// unlikeness goes mainly by price, which is the best sign of a model's class, and then by name.
func unlikeness(o Offer, to catalogue.Facts) float64 {
	const unpriced, perLetter = 100, 0.02
	distance := float64(unpriced)
	if o.OutputPrice != nil && *o.OutputPrice > 0 && to.Output > 0 {
		distance = math.Abs(math.Log(*o.OutputPrice / to.Output))
	}
	for i := 0; i < min(len(o.Model), len(to.Model)) && o.Model[i] == to.Model[i]; i++ {
		distance -= perLetter
	}
	// A longer name is usually a variant for a special purpose.
	return distance + float64(len(o.Model))*perLetter/10
}

// renamed returns a resolved model under another name, with that one's prices and window.
func renamed(m config.Model, host Preset, name string) config.Model {
	if facts, _ := catalogue.Find(host.Name, m.Name); facts.Window == m.ContextWindow {
		m.ContextWindow = 0 // It was not the owner's.
	}
	m.Name, m.InputPrice, m.OutputPrice = name, nil, nil
	return withFacts(m, host, hostedContextWindow)
}
