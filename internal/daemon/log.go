package daemon

import (
	"fmt"
	"log/slog"
)

// newLogger redacts each value before it is quoted, which could change how a secret is spelled (S6).
func newLogger(options Options, redact func(string) string) *slog.Logger {
	handling := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
		if kind := attribute.Value.Kind(); kind == slog.KindString || kind == slog.KindAny && attribute.Key != slog.LevelKey {
			attribute.Value = slog.StringValue(redact(fmt.Sprint(attribute.Value)))
		}
		return attribute
	}}
	if options.PlainLog {
		return slog.New(slog.NewTextHandler(options.Log, handling))
	}
	return slog.New(slog.NewJSONHandler(options.Log, handling))
}
