package config

import (
	"errors"
	"time"

	// The container image has no time zone data, and neither has Windows.
	_ "time/tzdata"
)

// Heartbeat is the [heartbeat] section.
type Heartbeat struct {
	Enabled         bool
	IntervalMinutes int
	// To is CHANNEL:CHAT, or "" for the owner's last direct chat.
	To string
}

func (c *Config) scheduleFields() []field {
	const minutesInAYear = 366 * 24 * 60
	return []field{{
		name: "schedules", fields: []field{{name: "timezone", into: &c.TimeZone, check: timeZone}},
	}, {
		name: "heartbeat",
		fields: []field{
			{name: "enabled", into: &c.Heartbeat.Enabled},
			{name: "interval_minutes", into: &c.Heartbeat.IntervalMinutes, min: 1, max: minutesInAYear},
			{name: "to", into: &c.Heartbeat.To, check: c.ChatAddress},
		},
	}}
}

func timeZone(text string) (string, error) {
	if _, err := time.LoadLocation(text); err != nil {
		return "", errors.New(`must be a time zone such as "Asia/Shanghai" or "UTC"`)
	}
	return text, nil
}
