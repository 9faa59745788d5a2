package safetext

import "testing"

func TestClip(t *testing.T) {
	for text, byLimit := range map[string][]string{
		"aé白🐯":                     {"", "a", "a", "aé", "aé", "aé", "aé白", "aé白", "aé白", "aé白", "aé白🐯", "aé白🐯"},
		"🐯":                        {"", "", "", "", "🐯"},
		"\x80\x80\x80\x80\x80\x80": {"", "\x80", "\x80\x80", "\x80\x80\x80", "\x80\x80\x80\x80", "\x80\x80\x80\x80\x80"},
	} {
		for limit, want := range byLimit {
			if got, bytes := Clip(text, limit), Clip([]byte(text), limit); got != want || string(bytes) != want {
				t.Errorf("%d bytes of %q are %q and %q, want %q", limit, text, got, bytes, want)
			}
		}
	}
}
