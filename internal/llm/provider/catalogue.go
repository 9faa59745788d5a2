package provider

import (
	"strings"
	"time"
)

// facts are a model's context window in tokens and its list prices in dollars per million.
type facts struct {
	provider, model          string
	window                   int
	input, cacheRead, output float64
}

// lookUp finds a model, also under the name of a dated snapshot. A name that merely starts like
// a known one may cost many times as much, and is not matched.
func lookUp(provider, model string) (facts, bool) {
	model = strings.TrimPrefix(model, "models/")
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		if cut := len(model) - len(layout); cut > 0 {
			if _, err := time.Parse(layout, model[cut:]); err == nil {
				model = model[:cut]
			}
		}
	}
	for _, f := range &catalogue {
		if f.provider == provider && f.model == model {
			return f, true
		}
	}
	return facts{}, false
}

// catalogue follows charmbracelet/catwalk as of October 2026, models.dev for Mistral and for gpt-oss
// at Groq and Together, and Anthropic's pages for its later models. Cached input of Sonnet 5.6 and
// Fable 5.2 is taken as a tenth, the most that Anthropic has charged.
var catalogue = [...]facts{
	{"anthropic", "claude-opus-5-6", 1000000, 4, 0.2, 20},
	{"anthropic", "claude-sonnet-5-6", 1000000, 2, 0.2, 10},
	{"anthropic", "claude-fable-5-2", 1000000, 8, 0.8, 40},
	{"anthropic", "claude-opus-5-5", 1000000, 4, 0.2, 20},
	{"anthropic", "claude-sonnet-5-5", 1000000, 2, 0.1, 10},
	{"anthropic", "claude-haiku-5-5", 1000000, 0.1, 0.01, 0.5},
	{"anthropic", "claude-fable-5-1", 1000000, 10, 0.25, 50},
	{"anthropic", "claude-mythos-5-1", 1000000, 10, 0.25, 50},
	{"anthropic", "claude-mythos-5", 1000000, 10, 1, 50},
	{"anthropic", "claude-opus-5", 1000000, 5, 0.5, 25},
	{"anthropic", "claude-opus-4-8", 1000000, 5, 0.5, 25},
	{"anthropic", "claude-opus-4-7", 1000000, 5, 0.5, 25},
	{"anthropic", "claude-opus-4-6", 200000, 5, 0.5, 25},
	{"anthropic", "claude-opus-4-5", 200000, 5, 0.5, 25},
	{"anthropic", "claude-sonnet-5", 1000000, 2, 0.2, 10},
	{"anthropic", "claude-sonnet-4-6", 200000, 3, 0.3, 15},
	{"anthropic", "claude-sonnet-4-5", 200000, 3, 0.3, 15},
	{"anthropic", "claude-haiku-4-5", 200000, 1, 0.1, 5},
	{"anthropic", "claude-opus-4-1", 200000, 15, 1.5, 75},
	{"anthropic", "claude-opus-4", 200000, 15, 1.5, 75},
	{"anthropic", "claude-sonnet-4", 200000, 3, 0.3, 15},
	{"anthropic", "claude-fable-5", 1000000, 10, 1, 50},
	{"openai", "gpt-6.1-sol", 1050000, 2, 0.1, 10},
	{"openai", "gpt-6.1-terra", 1050000, 1, 0.05, 5},
	{"openai", "gpt-6-astra", 1050000, 10, 1, 50},
	{"openai", "gpt-6-sol", 1050000, 2, 0.2, 10},
	{"openai", "gpt-6-luna", 1050000, 0.1, 0.01, 0.5},
	{"openai", "gpt-5.6-sol", 1050000, 4, 0.4, 20},
	{"openai", "gpt-5.6-terra", 1050000, 2, 0.2, 12},
	{"openai", "gpt-5.6-luna", 1050000, 0.2, 0.02, 1.2},
	{"openai", "gpt-5.5", 1050000, 5, 0.5, 30},
	{"openai", "gpt-5.4", 1050000, 2.5, 0.25, 15},
	{"openai", "gpt-5.4-mini", 400000, 0.75, 0.075, 4.5},
	{"openai", "gpt-5.4-nano", 400000, 0.2, 0.02, 1.25},
	{"openai", "gpt-5.2", 400000, 1.75, 0.175, 14},
	{"openai", "gpt-5.1", 400000, 1.25, 0.125, 10},
	{"openai", "gpt-4.1", 1047576, 2, 0.5, 8},
	{"openai", "gpt-4.1-mini", 1047576, 0.4, 0.1, 1.6},
	{"openai", "gpt-4o", 128000, 2.5, 1.25, 10},
	{"openai", "gpt-4o-mini", 128000, 0.15, 0.075, 0.6},
	{"openrouter", "anthropic/claude-haiku-4.5", 200000, 1, 0.1, 5},
	{"openrouter", "anthropic/claude-sonnet-4.6", 1000000, 3, 0.3, 15},
	{"openrouter", "anthropic/claude-sonnet-5.5", 1000000, 2, 0.1, 10},
	{"openrouter", "anthropic/claude-sonnet-5", 1000000, 2, 0.2, 10},
	{"gemini", "gemini-4-argon", 1048576, 2, 0.1, 10},
	{"gemini", "gemini-3.8-flash", 1048576, 0.75, 0.075, 3.75},
	{"gemini", "gemini-3.7-flash", 1048576, 0.75, 0.075, 3.75},
	{"gemini", "gemini-3.6-flash", 1048576, 1.5, 0.15, 7.5},
	{"gemini", "gemini-3.5-flash", 1048576, 1.5, 1, 9},
	{"gemini", "gemini-3.5-flash-lite", 1048576, 0.3, 0.03, 2.5},
	{"gemini", "gemini-3.1-pro-preview-customtools", 1048576, 2, 0.2, 12},
	{"gemini", "gemini-3.1-flash-lite", 1048576, 0.25, 0.025, 1.5},
	{"gemini", "gemini-3-pro-preview", 1048576, 2, 0.2, 12},
	{"gemini", "gemini-3-flash-preview", 1048576, 0.5, 0.05, 3},
	{"gemini", "gemini-2.5-pro", 1048576, 1.25, 0.125, 10},
	{"gemini", "gemini-2.5-flash", 1048576, 0.3, 0.03, 2.5},
	{"groq", "openai/gpt-oss-120b", 131072, 0.15, 0.075, 0.6},
	{"groq", "moonshotai/kimi-k2-instruct-0905", 131072, 1, 0.5, 3},
	{"groq", "qwen/qwen3-32b", 131072, 0.29, 0.29, 0.59},
	{"mistral", "mistral-large-latest", 262144, 0.5, 0.05, 1.5},
	{"mistral", "mistral-large-2512", 262144, 0.5, 0.05, 1.5},
	{"xai", "grok-4.20", 200000, 1.25, 0.2, 2.5},
	{"xai", "grok-4.20-non-reasoning", 200000, 1.25, 0.2, 2.5},
	{"xai", "grok-4.3", 200000, 1.25, 0.2, 2.5},
	{"xai", "grok-4.5", 500000, 2, 0.3, 6},
	{"xai", "grok-4.6", 200000, 2, 0.5, 6},
	{"xai", "grok-4.7", 200000, 2, 0.5, 6},
	{"xai", "grok-build-0.1", 131072, 1, 0.2, 2},
	{"deepseek", "deepseek-v4-flash", 1000000, 0.14, 0.0028, 0.28},
	{"deepseek", "deepseek-v4-pro", 1000000, 0.435, 0.003625, 0.87},
	{"together", "openai/gpt-oss-120b", 131072, 0.15, 0.15, 0.6},
	{"fireworks", "accounts/fireworks/models/glm-5p3", 1048576, 1.4, 0.26, 4.4},
	{"fireworks", "accounts/fireworks/models/glm-5p2", 1048576, 1.4, 0.14, 4.4},
	{"fireworks", "accounts/fireworks/models/kimi-k3", 1048576, 3, 0.3, 15},
	{"fireworks", "accounts/fireworks/models/kimi-k2p7-code", 262000, 0.95, 0.19, 4},
	{"fireworks", "accounts/fireworks/models/kimi-k2p6", 262000, 0.95, 0.16, 4},
	{"fireworks", "accounts/fireworks/models/deepseek-v4-pro", 1048576, 1.74, 0.145, 3.48},
	{"fireworks", "accounts/fireworks/models/deepseek-v4-pro-0813", 1048576, 1.32, 0.044, 3.96},
	{"fireworks", "accounts/fireworks/models/deepseek-v4-flash", 1048576, 0.14, 0.03, 0.28},
	{"fireworks", "accounts/fireworks/models/deepseek-v4-flash-0731", 1048576, 0.22, 0.007, 0.66},
	{"fireworks", "accounts/fireworks/models/gpt-oss-120b", 131072, 0.15, 0.014, 0.6},
	{"moonshot", "kimi-k3", 1048576, 3, 0.3, 15},
	{"moonshot", "kimi-k2.7-code", 262144, 0.95, 0.19, 4},
	{"moonshot", "kimi-k2.7-code-highspeed", 262144, 1.9, 0.38, 8},
	{"moonshot", "kimi-k2.6", 262144, 0.95, 0.16, 4},
	{"moonshot", "kimi-k2.5", 262144, 0.6, 0.1, 3},
	{"moonshot", "moonshot-v1-8k", 8192, 0.2, 0.2, 2},
	{"moonshot", "moonshot-v1-32k", 32768, 1, 1, 3},
	{"moonshot", "moonshot-v1-128k", 131072, 2, 2, 5},
	{"zai", "glm-5.3", 1000000, 1.4, 0.26, 4.4},
	{"zai", "glm-5.3-flash", 1000000, 0.15, 0.03, 0.5},
	{"zai", "glm-5.1", 204800, 1.4, 0.26, 4.4},
	{"zai", "glm-5-turbo", 200000, 1.2, 0.24, 4},
	{"zai", "glm-5", 204800, 1, 0.2, 3.2},
	{"zai", "glm-4.7", 204800, 0.6, 0.11, 2.2},
	{"zai", "glm-4.7-flash", 200000, 0.07, 0.01, 0.4},
	{"zai", "glm-4.6", 204800, 0.6, 0.11, 2.2},
	{"zai", "glm-4.6v", 131072, 0.3, 0.3, 0.9},
	{"zai", "glm-4.5", 131072, 0.6, 0.11, 2.2},
	{"zai", "glm-4.5-air", 131072, 0.2, 0.03, 1.1},
	{"zai", "glm-4.5v", 65536, 0.6, 0.11, 1.8},
}
