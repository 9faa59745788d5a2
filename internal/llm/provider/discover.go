package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"baihu/internal/config"
	"baihu/internal/hint"
	"baihu/internal/llm/ollama"
	"baihu/internal/llm/openai"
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

	advice := "load one, or name one with --model or default_model"
	if preset.Name == Ollama {
		model, err = discoverOllama(ctx, ollama.Client{Service: service})
		advice = "install one that can call tools, for example with `ollama pull qwen3`"
	} else {
		model, err = discoverListed(ctx, openai.Client{Service: service})
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = hint.With(fmt.Errorf("%s at %s did not list its models in time", preset.Title, service.URL.Host),
			"check that it is running, or name a model with --model or default_model")
	case err == nil && model == "":
		err = hint.With(fmt.Errorf("%s at %s has no chat model", preset.Title, service.URL.Host), "%s", advice)
	}
	return model, preset.advise(err, "")
}

func discoverOllama(ctx context.Context, client ollama.Client) (string, error) {
	models, err := client.Models(ctx)
	return best(models, func(m ollama.Installed) (string, int) {
		// A model that cannot be described is judged by its name.
		can, _ := client.Capabilities(ctx, m.Name)
		switch {
		case len(can) > 0 && !slices.Contains(can, "completion"):
			return m.Name, unsuitable
		case m.RemoteHost != "":
			return m.Name, remote
		}
		return m.Name, suitability(m.Name, can)
	}), err
}

func discoverListed(ctx context.Context, client openai.Client) (string, error) {
	models, err := client.Models(ctx)
	return best(models, func(m openai.Listed) (string, int) { return m.ID, suitability(m.ID, m.Parameters) }), err
}

func suitability(name string, capabilities []string) int {
	for _, word := range []string{"embed", "rerank", "whisper", "tts", "bge-", "minilm"} {
		if strings.Contains(strings.ToLower(name), word) {
			return unsuitable
		}
	}
	if slices.Contains(capabilities, "tools") {
		return callsTools
	}
	return chats
}

// best names the first of the models that rank highest.
func best[M any](models []M, rank func(M) (string, int)) (chosen string) {
	highest := unsuitable
	for _, m := range models {
		if name, r := rank(m); r > highest {
			chosen, highest = name, r
		}
		if highest == callsTools {
			break
		}
	}
	return chosen
}
