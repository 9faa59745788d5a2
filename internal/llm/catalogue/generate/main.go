// Generate writes models.txt from LiteLLM's list of models. An argument names a local copy of that list.
package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"baihu/internal/llm/catalogue"
)

const (
	source  = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
	heading = `# Generated on %s by "go generate ./internal/llm/catalogue". Do not edit.
# From model_prices_and_context_window.json of LiteLLM, Copyright (c) 2023 Berri AI, under the MIT License.
# Provider, model, window in tokens, dollars per million tokens of input, cached input and output, sight.
`
)

//go:embed corrections.txt
var corrections string

type entry struct {
	Provider  string  `json:"litellm_provider"`
	Mode      string  `json:"mode"`
	Window    float64 `json:"max_input_tokens"`
	Input     float64 `json:"input_cost_per_token"`
	CacheRead float64 `json:"cache_read_input_token_cost"`
	Output    float64 `json:"output_cost_per_token"`
	Tools     bool    `json:"supports_function_calling"`
	Vision    bool    `json:"supports_vision"`
	Retires   string  `json:"deprecation_date"`
}

func main() {
	data, err := load(os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	table, err := generate(data, time.Now().Format(time.DateOnly))
	if err == nil {
		err = os.WriteFile("models.txt", []byte(table), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func load(args []string) ([]byte, error) {
	if len(args) > 0 {
		return os.ReadFile(args[0])
	}
	response, err := http.Get(source)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", source, response.Status)
	}
	return io.ReadAll(response.Body)
}

// generate keeps the priced chat models that call tools and are still served today.
func generate(data []byte, today string) (string, error) {
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(data, &entries); err != nil {
		return "", fmt.Errorf("the list is not a JSON object: %w", err)
	}
	models := map[string]catalogue.Facts{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		var e entry
		if json.Unmarshal(entries[key], &e) != nil || !e.Tools || e.Mode != "chat" && e.Mode != "responses" || e.Retires != "" && e.Retires <= today {
			continue
		}
		if f, ok := factsOf(key, e); ok {
			models[f.Provider+" "+f.Model] = f
		}
	}
	if len(models) == 0 {
		return "", fmt.Errorf("none of the list's %d entries is a usable model; its format may have changed", len(entries))
	}
	for line := range strings.Lines(corrections) {
		if f, ok := catalogue.Parse(line); ok && models[f.Provider+" "+f.Model].Output < f.Output {
			models[f.Provider+" "+f.Model] = f
		}
	}
	table := fmt.Sprintf(heading, today)
	for _, key := range slices.Sorted(maps.Keys(models)) {
		f := models[key]
		undated := models[f.Provider+" "+catalogue.Undated(f.Model)]
		if undated.Model == f.Model || columns(undated) != columns(f) {
			table += key + " " + columns(f) + "\n"
		}
	}
	return table, nil
}

func factsOf(key string, e entry) (catalogue.Facts, bool) {
	const million = 1e6
	f := catalogue.Facts{
		Provider: strings.TrimSuffix(e.Provider, "_ai"), Model: strings.TrimPrefix(key, e.Provider+"/"), Window: int(e.Window),
		Input: e.Input * million, CacheRead: cmp.Or(e.CacheRead, e.Input) * million, Output: e.Output * million, Vision: e.Vision,
	}
	presets := "anthropic deepseek fireworks gemini groq mistral moonshot openai openrouter together xai zai"
	// Short names at Fireworks are LiteLLM's own, and fine-tunes have no name until they are made.
	named := (f.Provider != "fireworks" || strings.HasPrefix(f.Model, "accounts/")) && !strings.HasPrefix(f.Model, "ft:")
	_, complete := catalogue.Parse(f.Provider + " " + f.Model + " " + columns(f))
	return f, complete && named && slices.Contains(strings.Fields(presets), f.Provider)
}

func columns(f catalogue.Facts) string {
	return fmt.Sprintf("%d %.6g %.6g %.6g %s", f.Window, f.Input, f.CacheRead, f.Output, map[bool]string{true: "vision", false: "text"}[f.Vision])
}
