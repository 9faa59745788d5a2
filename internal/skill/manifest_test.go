package skill

import (
	"strings"
	"testing"
)

const clean = "---\nname: notes\ndescription: >\n  Take\n  notes.\nmetadata: {a: 1}\n---\nBody\n"

func TestManifestAsEditorsSaveIt(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, text := range []string{clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16, strings.ReplaceAll(clean, "---", "--- ")} {
		if got, err := parseManifest([]byte(text)); err != nil || got != (Skill{Name: "notes", Description: "Take notes."}) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func TestBadManifestNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"": "empty", "# Notes": "must start with", "---\nname: a\n": "not closed", "---\n---": "no name", "---\nname: a\n---": "no description",
		"---\nname: ../a\ndescription: b\n---": `"../a"`, "---\nname: A\ndescription: b\n---": "lower-case", "---\nname: a-\ndescription: b\n---": "inner hyphens",
		"---\nname: a\ndescription: [b]\n---": "line 3", "---\nname: a\ndescription: " + strings.Repeat("b", 2000) + "\n---": "longer than 1536",
	} {
		if _, err := parseManifest([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %v, want %q", text, err, want)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(clean))
	f.Fuzz(func(t *testing.T, content []byte) {
		if s, err := parseManifest(content); err == nil && (strings.ContainsAny(s.Name, `./\`) || strings.ContainsAny(s.Description, "\n\x1b")) {
			t.Fatalf("%q is accepted", s)
		}
	})
}
