package slack

import (
	"strings"
	"testing"
)

// An address must come out as it was typed, since that is what lets a tool reach it (N4).
func FuzzPlain(f *testing.F) {
	for markedUp, want := range map[string]string{
		"<@UBOT> get <https://a.example/?x=1&amp;y=2>":              " get https://a.example/?x=1&y=2",
		"<http://a.example|a.example>":                              "http://a.example",
		"<https://a.example|this> <mailto:a@b.example|a@b.example>": "this (https://a.example) a@b.example",
		"&lt;@UBOT&gt; &amp;lt;":                                    "<@UBOT> &lt;",
	} {
		if got, mentioned := plain(markedUp, "UBOT"); got != want || mentioned != strings.Contains(markedUp, "<@UBOT>") {
			f.Errorf("%q becomes %q, mentioned %v; want %q", markedUp, got, mentioned, want)
		}
		f.Add(want)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if got, mentioned := plain(strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(typed), "UBOT"); got != typed || mentioned {
			t.Errorf("%q becomes %q", typed, got)
		}
	})
}
