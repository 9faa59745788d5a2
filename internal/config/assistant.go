package config

import (
	"errors"
	"strings"
	"time"

	// The container image has no time zone data, and neither has Windows.
	_ "time/tzdata"
)

// Assistant holds the settings of memory and schedules.
type Assistant struct {
	// Embedding has only a provider, a name, a key, an address and an input price.
	Embedding Model
	// TimeZone is an IANA name, or "" for the machine's zone.
	TimeZone  string
	Heartbeat Heartbeat
}

// Heartbeat is the [heartbeat] section.
type Heartbeat struct {
	Enabled         bool
	IntervalMinutes int
	// To is CHANNEL:CHAT, or "" for the owner's last direct chat.
	To string
}

func defaultAssistant() Assistant {
	return Assistant{Heartbeat: Heartbeat{Enabled: true, IntervalMinutes: 30}}
}

func (a *Assistant) schema() []field {
	const minutesInAYear = 366 * 24 * 60
	return []field{{
		name: "memory",
		fields: []field{
			{name: "embedding_provider", into: &a.Embedding.Provider},
			{name: "embedding_model", into: &a.Embedding.Name},
			{name: "embedding_api_key", into: &a.Embedding.APIKey},
			{name: "embedding_api_url", into: &a.Embedding.APIURL, check: webURL},
			{name: "embedding_price", into: &a.Embedding.InputPrice, max: 1e6},
		},
		lacking: []string{
			"backend", "auto_save", "hygiene_enabled", "archive_after_days", "purge_after_days", "conversation_retention_days",
			"embedding_dimensions", "vector_weight", "keyword_weight", "embedding_cache_size", "chunk_max_tokens",
		},
	}, {
		name: "schedules", fields: []field{{name: "timezone", into: &a.TimeZone, check: timeZone}},
	}, {
		name: "heartbeat",
		fields: []field{
			{name: "enabled", into: &a.Heartbeat.Enabled},
			{name: "interval_minutes", into: &a.Heartbeat.IntervalMinutes, min: 1, max: minutesInAYear},
			{name: "to", into: &a.Heartbeat.To, check: ChatAddress},
		},
	}}
}

func timeZone(text string) (string, error) {
	if _, err := time.LoadLocation(text); err != nil {
		return "", errors.New(`must be a time zone such as "Asia/Shanghai" or "UTC"`)
	}
	return text, nil
}

// ChatAddress checks CHANNEL:CHAT. Its error completes a sentence that starts with the setting's name.
func ChatAddress(text string) (string, error) {
	channel, chat, _ := strings.Cut(text, ":")
	if section, known := new(Channels).schema()[0].child(channel); text != "" && (!known || section.fields == nil || chat == "") {
		return "", errors.New(`must be a channel and a chat, such as "telegram:123456789"`)
	}
	return text, nil
}
