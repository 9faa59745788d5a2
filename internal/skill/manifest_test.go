package skill

import (
	"strings"
	"testing"
)

const clean = "---\nname: notes\ndescription: >\n  Take\n  notes.\nmetadata: {a: 1}\n---\nBody\n"

func TestManifestAsEditorsSaveIt(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, text := range []string{clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16, strings.ReplaceAll(clean, "---", "--- ")} {
		if got, err := parseManifest([]byte(text)); err != nil || got.Name != "notes" || got.Description != "Take notes." {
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

func TestADescriptionMayHaveAnUnquotedColon(t *testing.T) {
	for _, description := range []string{"Use when: asked # or not", "Use\n    when: asked\n  # or not", "Use when: asked # or not\r"} {
		got, err := parseManifest([]byte("---\nname: a\ndescription: " + description + "\nlicense: See: LICENSE\nmetadata:\n  requires:\n    env: [A]\n---\n"))
		if err != nil || got.Description != "Use when: asked # or not" || len(got.Needs) != 1 {
			t.Errorf("%q: %v, %v", description, got, err)
		}
	}
}

func TestDeclaredVariablesAreFoundInEachDialect(t *testing.T) {
	for declared, want := range map[string]string{
		`metadata: {"openclaw": {"requires": {"env": ["B", "A"]}, "primaryEnv": "A"}}`: "A B",
		`metadata: '{"clawdbot": {"requires": {"env": ["A"]}}}'`:                       "A",
		"metadata:\n  env: A, B": "A B",
		"required_environment_variables: [A, {name: B}, {name: C, optional: true}]": "A B",
		"metadata: {requires: {env: ['A; rm', 5, '', $B]}}":                         "",
		"metadata: text": "",
	} {
		got, err := parseManifest([]byte("---\nname: a\ndescription: b\n" + declared + "\n---\n"))
		if err != nil || strings.Join(got.Needs, " ") != want {
			t.Errorf("%s: %v, %v", declared, got.Needs, err)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte("---\nname: a\ndescription: b: c\nmetadata: {env: A}\n---\n"))
	f.Add([]byte(clean))
	f.Fuzz(func(t *testing.T, content []byte) {
		if s, err := parseManifest(content); err == nil && (strings.ContainsAny(s.Name, `./\`) || strings.ContainsAny(s.Description, "\n\x1b")) {
			t.Fatalf("%q is accepted", s)
		}
	})
}
