package migrate

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSplitNotes(t *testing.T) {
	got := splitNotes("2026-01-02", "# 2026-01-02\n\nFirst\nline two\n\n## Trip\n- train\n  - seat 12\n- #hotel\n\n```sh\n# kept\n\n- whole\n```\n")
	want := []string{
		"[2026-01-02] First\nline two", "[2026-01-02: Trip] - train\n  - seat 12", "[2026-01-02: Trip] - #hotel",
		"[2026-01-02: Trip] ```sh\n# kept\n\n- whole\n```",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func FuzzSplitNotesLosesNoText(f *testing.F) {
	for _, seed := range []string{strings.Repeat("字", 9000), strings.Repeat("字 a\n", 9000), "```\n字\n\n# 字", "- 字\n* 字\n\n---\n字"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		notes := splitNotes("f", asText([]byte(text)))
		for _, note := range notes {
			if len(note) > longestNote+longestTitle+3 || !utf8.ValidString(note) {
				t.Fatalf("a note has %d bytes, or is not text", len(note))
			}
		}
		if !strings.Contains(text, "#") && strings.Count(strings.Join(notes, ""), "字") != strings.Count(asText([]byte(text)), "字") {
			t.Fatalf("%.200q gives %.200q", text, notes)
		}
	})
}
