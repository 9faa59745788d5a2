package provider

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/config"
	"baihu/internal/llm/anthropic"
	"baihu/internal/llm/catalogue"
	"baihu/internal/llm/ollama"
	"baihu/internal/llm/wire"
)

const listTimeout = 20 * time.Second

// Offer is a chat model at a service. What is unknown is zero or nil.
type Offer struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Window   int    `json:"context_window,omitempty"`
	// The prices are dollars per million tokens.
	InputPrice  *float64 `json:"input_price,omitempty"`
	OutputPrice *float64 `json:"output_price,omitempty"`
	Vision      *bool    `json:"vision,omitempty"`

	rank int
}

// Catalogued returns the built-in models of a provider, or with "" those of all.
func Catalogued(provider string) (offers []Offer) {
	for _, facts := range catalogue.All() {
		if provider == "" || provider == facts.Provider {
			offers = append(offers, Offer{Provider: facts.Provider, Model: facts.Model}.completed(facts.Provider))
		}
	}
	return offers
}

// completed fills in from the catalogue what the service did not say.
func (o Offer) completed(host string) Offer {
	if facts, ok := catalogue.Find(host, o.Model); ok {
		o.Window, o.Vision, o.rank = cmp.Or(o.Window, facts.Window), cmp.Or(o.Vision, &facts.Vision), callsTools
		o.InputPrice, o.OutputPrice = cmp.Or(o.InputPrice, &facts.Input), cmp.Or(o.OutputPrice, &facts.Output)
	}
	return o
}

// Offers asks the service of a resolved model for its chat models, in its own order.
func Offers(ctx context.Context, m config.Model, client *http.Client) (offers []Offer, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	err = eachOffer(ctx, m, client, func(o Offer) bool {
		offers = append(offers, o)
		return true
	})
	return offers, err
}

// eachOffer stops when visit returns false, since Ollama has to be asked about each model.
func eachOffer(ctx context.Context, m config.Model, client *http.Client, visit func(Offer) bool) error {
	preset, service, err := connect(m, client)
	if err != nil {
		return err
	}
	each := eachListed
	if preset.Name == Ollama {
		each = eachInstalled
	}
	return preset.advise(each(ctx, preset, service, func(o Offer) bool {
		o.Provider = preset.Name
		return o.rank == unsuitable || visit(o.completed(preset.at(service.URL).Name))
	}), "")
}

func eachInstalled(ctx context.Context, _ Preset, service *wire.Service, visit func(Offer) bool) error {
	client := ollama.Client{Service: service}
	models, err := client.Models(ctx)
	for _, m := range models {
		// A model that cannot be described is judged by its name.
		described, _ := client.Describe(ctx, m.Name)
		can := described.Capabilities
		o := Offer{Model: m.Name, Window: described.Window(), rank: suitability(m.Name, slices.Contains(can, "tools"))}
		if len(can) > 0 {
			o.Vision = new(slices.Contains(can, "vision"))
		}
		switch {
		case len(can) > 0 && !slices.Contains(can, "completion"):
			o.rank = unsuitable
		case m.RemoteHost != "":
			o.rank = remote
		case !inOllamaCloud(service.URL, m.Name):
			o.InputPrice, o.OutputPrice = new(0.0), new(0.0)
		}
		if !visit(o) {
			break
		}
	}
	return err
}

// listed is the union of the ways in which services describe a model.
type listed struct {
	ID   string `json:"id"`
	Type string `json:"type"`

	ContextLength    int `json:"context_length"`
	ContextWindow    int `json:"context_window"`
	MaxContextLength int `json:"max_context_length"`
	MaxInputTokens   int `json:"max_input_tokens"`
	MaxModelLength   int `json:"max_model_len"`

	Parameters   []string `json:"supported_parameters"`
	Tools        bool     `json:"supports_tools"`
	ImageInput   *bool    `json:"supports_image_input"`
	Architecture struct {
		Inputs []string `json:"input_modalities"`
	} `json:"architecture"`
	Capabilities struct {
		Tools      bool  `json:"function_calling"`
		Vision     *bool `json:"vision"`
		ImageInput struct {
			Supported *bool `json:"supported"`
		} `json:"image_input"`
	} `json:"capabilities"`
	// Pricing is dollars per token at OpenRouter.
	Pricing struct{ Prompt, Completion string } `json:"pricing"`
}

func eachListed(ctx context.Context, preset Preset, service *wire.Service, visit func(Offer) bool) error {
	header := service.Bearer()
	if preset.Name == "anthropic" {
		header, service.URL.RawQuery = anthropic.Header(service), strings.TrimPrefix(service.URL.RawQuery+"&limit=1000", "&")
	}
	var answer json.RawMessage
	if err := service.FetchWith(ctx, header, "models", nil, &answer); err != nil {
		return err
	}
	// Errors are ignored: a field of an unexpected type is skipped, and the rest still helps.
	var list struct{ Data []listed }
	if bytes.HasPrefix(answer, []byte("[")) {
		_ = json.Unmarshal(answer, &list.Data)
	} else {
		_ = json.Unmarshal(answer, &list)
	}
	for _, m := range list.Data {
		if !visit(m.offer(preset.at(service.URL))) {
			break
		}
	}
	return nil
}

func (m listed) offer(host Preset) Offer {
	o := Offer{
		Model: m.ID, Window: max(0, cmp.Or(m.ContextLength, m.ContextWindow, m.MaxContextLength, m.MaxInputTokens, m.MaxModelLength)),
		Vision: cmp.Or(m.ImageInput, m.Capabilities.Vision, m.Capabilities.ImageInput.Supported),
		rank:   suitability(m.ID+" "+m.Type, m.Tools || m.Capabilities.Tools || slices.Contains(m.Parameters, "tools")),
	}
	if host.Name == "gemini" {
		o.Model = strings.TrimPrefix(o.Model, "models/")
	}
	if m.ID == "" {
		o.rank = unsuitable
	}
	if inputs := m.Architecture.Inputs; inputs != nil {
		o.Vision = new(slices.Contains(inputs, "image"))
	}
	o.InputPrice, o.OutputPrice = perMillion(m.Pricing.Prompt), perMillion(m.Pricing.Completion)
	return o
}

func perMillion(perToken string) *float64 {
	if price, err := strconv.ParseFloat(perToken, 64); err == nil && 0 <= price && price <= 1 {
		return new(math.Round(price*1e12) / 1e6)
	}
	return nil
}
