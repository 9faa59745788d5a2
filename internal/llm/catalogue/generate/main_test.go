package main

import (
	"strings"
	"testing"
)

func TestGenerate(t *testing.T) {
	model := func(key, provider, more string) string {
		return `"` + key + `":{"litellm_provider":"` + provider + `","mode":"chat","supports_function_calling":true,` +
			`"max_input_tokens":9,"input_cost_per_token":3e-7,"output_cost_per_token":1e-6` + more + `}`
	}
	table, err := generate([]byte(`{"sample_spec":{"max_input_tokens":"a number"},`+strings.Join([]string{
		model("together_ai/a/b", "together_ai", `,"supports_vision":true,"deprecation_date":"2027-01-03"`),
		model("m", "openai", ""),
		model("m-2026-01-01", "openai", ""),
		model("m-2025-01-01", "openai", `,"output_cost_per_token":2e-6`),
		model("gemini/gemini-3.7-flash", "gemini", `,"output_cost_per_token":9e-6`),
		model("gemini/gemini-3.8-flash", "gemini", ""),
		model("unwanted-retired", "openai", `,"deprecation_date":"2027-01-02"`),
		model("unwanted-free", "openai", `,"input_cost_per_token":0`),
		model("unwanted-toolless", "openai", `,"supports_function_calling":false`),
		model("unwanted-provider", "bedrock", ""),
		model("fireworks_ai/unwanted-short", "fireworks_ai", ""),
	}, ",")+`}`), "2027-01-02")
	if err != nil || strings.Contains(table, "unwanted") || strings.Contains(table, "m-2026") {
		t.Fatalf("%v in\n%s", err, table)
	}
	for _, line := range []string{
		"together a/b 9 0.3 0.3 1 vision", "openai m 9 0.3 0.3 1 text", "openai m-2025-01-01 9 0.3 0.3 2 text",
		"gemini gemini-3.7-flash 9 0.3 0.3 9 text", "gemini gemini-3.8-flash 1048576 1.5 0.15 7.5 vision",
	} {
		if !strings.Contains(table, "\n"+line+"\n") {
			t.Errorf("%s is missing from\n%s", line, table)
		}
	}
	if _, err := generate([]byte(`{"m":{}}`), "2027-01-02"); err == nil {
		t.Error("a list in another format would empty the catalogue")
	}
}
