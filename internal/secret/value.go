// Package secret keeps credentials encrypted on disk and out of everything that is printed.
package secret

import (
	"fmt"
	"io"
)

// Value is a credential. Printing, logging or marshalling one never shows it.
type Value struct {
	// A function, because fmt prints unexported strings and pointers without asking their owner.
	reveal func() string
}

// New wraps a credential. The empty string gives the zero Value.
func New(plain string) Value {
	if plain == "" {
		return Value{}
	}
	return Value{func() string { return plain }}
}

// Reveal returns the credential. Call it only where the value is sent to its own service.
func (v Value) Reveal() string {
	if v.reveal == nil {
		return ""
	}
	return v.reveal()
}

// IsSet reports whether there is a credential.
func (v Value) IsSet() bool { return v.reveal != nil }

// Placeholder stands in for a credential wherever one would have been shown.
const Placeholder = "[redacted]"

func (Value) String() string { return Placeholder }

// Format prints the placeholder under every verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Placeholder) }

// MarshalText gives the placeholder to JSON, TOML, slog and every other encoder.
func (Value) MarshalText() ([]byte, error) { return []byte(Placeholder), nil }
