package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"baihu/internal/secret"
)

func edit(t testing.TB, home string, changes ...Change) string {
	t.Helper()
	warnings, err := Edit(in(home), changes...)
	must(t, err)
	return strings.Join(warnings, "\n")
}

func TestEditChangesOnlyWhatItMust(t *testing.T) {
	level := Set("autonomy.level", "full")
	for _, test := range []struct {
		before string
		change Change
		after  string
	}{
		{"[autonomy]\nlevel  = 'readonly' # why\n", level, "[autonomy]\nlevel  = \"full\" # why\n"},
		{"[autonomy]\nlevel = 7\n", level, "[autonomy]\nlevel = \"full\"\n"},
		{"[autonomy] # a\n\n[agent]\n", level, "[autonomy] # a\nlevel = \"full\"\n\n[agent]\n"},
		{"autonomy.workspace_only = true # a\n", level, "autonomy.workspace_only = true # a\nautonomy.level = \"full\"\n"},
		{"autonomy = { workspace_only = true }\n", level, "autonomy = { workspace_only = true, level = \"full\" }\n"},
		{"# a\n[agent]", level, "# a\n[agent]\n\n[autonomy]\nlevel = \"full\"\n"},
		{"# a\n\n# b\n[agent]\n", Set("default_model", `a"\b`), "# a\n\ndefault_model = \"a\\\"\\\\b\"\n\n# b\n[agent]\n"},
		{"[tunnel.ngrok]\n", Set("tunnel.provider", "ngrok"), "[tunnel.ngrok]\n\n[tunnel]\nprovider = \"ngrok\"\n"},
		{"[agent]\n", Set("agent.max_steps", "1_000"), "[agent]\nmax_steps = 1000\n"},
		{"\n", Set("default_temperature", ".5"), "\ndefault_temperature = 0.5\n"},
		{"[gateway]\n", Set("gateway.allow_public_bind", "Yes"), "[gateway]\nallow_public_bind = true\n"},
		{"[network]\n", Set("network.allow_private", "[::1]:80, a:1"), "[network]\nallow_private = [\"[::1]:80\", \"a:1\"]\n"},
		{"network.allowed_hosts = ['a']\n", Set("network.allowed_hosts", ""), "network.allowed_hosts = []\n"},
		{
			"[autonomy]\nallowed_commands = [\n\t'git', # a\n\t'npm',\n\t# b\n\t'ls' # c\n]\n",
			Set("autonomy.allowed_commands", `["git", 'ls', "go"]`),
			"[autonomy]\nallowed_commands = [\n\t'git', # a\n\t# b\n\t'ls', # c\n\t\"go\",\n]\n",
		},
		{"[agent]\n", Set("fallback.0.provider", "groq"), "[agent]\n\n[[fallback]]\nprovider = \"groq\"\n"},
		{"fallback = [{provider = 'a'}]\n", Set("fallback.1.provider", "b"), "fallback = [{provider = 'a'}, {provider = \"b\"}]\n"},
		{
			"[[fallback]]\nprovider = 'a'\n[[fallback]]\nprovider = 'b'\n", SetSecret("fallback.0.api_key", secret.New("k\n")),
			"[[fallback]]\nprovider = 'a'\napi_key = \"enc2:\"\n[[fallback]]\nprovider = 'b'\n",
		},
		{"[mcp.m.env]\n", SetSecret("mcp.m.env.DOOR", secret.New("sesame")), "[mcp.m.env]\nDOOR = \"enc2:\"\n"},
		{"default_model = 'a'\n", SetSecret("default_model", secret.New("m")), "default_model = \"enc2:\"\n"},
		{"[mcp.m.env]\n", Set("mcp.m.env.EMAIL_PASS", "sesame"), "[mcp.m.env]\nEMAIL_PASS = \"enc2:\"\n"},
		{"[network]\n", SetSecret("network.proxy", secret.New("http://u:p@h")), "[network]\nproxy = \"enc2:\"\n"},
		{"[autonomy]\n  lvel = 1\nlevel = 'full'\n", Unset("autonomy.lvel"), "[autonomy]\nlevel = 'full'\n"},
		{"api_key = 'k' # a\n", RemoveSecret("api_key"), "# a\n"},
		{"fallback = [{provider = 'a', api_key = 'k'}]\n", RemoveSecret("fallback.0.api_key"), "fallback = [{provider = 'a' }]\n"},
		{"gateway.paired_tokens = ['a', 'b']\n", RemoveSecret("gateway.paired_tokens.0"), "gateway.paired_tokens = [\"enc2:\"]\n"},
	} {
		notepad := func(text string) string { return byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n") }
		for _, texts := range [][2]string{{test.before, test.after}, {notepad(test.before), notepad(test.after)}} {
			home := homeWith(t, texts[0])
			if edit(t, home, test.change); masked(t, home) != texts[1] {
				t.Errorf("%q became\n%q, want\n%q", texts[0], masked(t, home), texts[1])
			}
		}
	}
}

func TestRefusedEditChangesNothing(t *testing.T) {
	const text = "default_model = 'm'\n"
	for want, change := range map[string]Change{
		"autonomy.level must be readonly":          Set("autonomy.level", "yolo"),
		"nearest known key is autonomy.level":      Set("autonomy.lvel", "full"),
		"nearest known key is agent.max_steps":     Unset("max_steps"),
		"autonomy is a section":                    Set("autonomy", "full"),
		"default_model is not a section":           Set("default_model.x", "y"),
		"agent.max_steps must be a whole number":   Set("agent.max_steps", "1\n[autonomy]"),
		"must be true or false":                    Set("autonomy.workspace_only", "maybe"),
		"autonomy.allowed_commands must be a list": Set("autonomy.allowed_commands", "[git,ls]"),
		"autonomy.forbidden_paths must be a list":  Set("autonomy.forbidden_paths", `["a", "b"`),
		"each entry of network.allowed_hosts":      Set("network.allowed_hosts", "a.com,https://b.com"),
		"the next would be fallback.0":             Set("fallback.2.provider", "groq"),
		"fallback.0 needs a provider":              Set("fallback.0.model", "m"),
		"names joined by dots":                     Set("a b", "c"),
		"must be a number from 0 to 2":             Set("default_temperature", "Inf"),
		"not UTF-8":                                Set("default_model", "\xff"),
		"agent.max_steps is not a credential":      SetSecret("agent.max_steps", secret.New("5")),
		"the value for api_key is empty":           SetSecret("api_key", secret.New(" ")),
		"no credential is stored":                  RemoveSecret("default_model"),
	} {
		home := homeWith(t, text)
		_, err := Edit(in(home), Set("default_provider", "groq"), change)
		if wantText(t, err, want); contentOf(t, Path(home)) != text {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

func TestBrokenFileTakesOnlyRepairs(t *testing.T) {
	home := homeWith(t, "[autonomy]\nlevel = 'yolo'\n[agent]\nmax_steps = 0\n")
	_, err := Edit(in(home), Set("default_model", "m"))
	wantText(t, err, "line 2: autonomy.level")
	_, err = Edit(in(home), Set("autonomy.level", "ful"), Set("agent.max_steps", "5"))
	wantText(t, err, `not "ful"`)
	edit(t, home, Set("agent.max_steps", "5"))
	edit(t, home, Set("autonomy.level", "full"))
	c, _ := load(t, in(home))
	wantValues(t, c, map[string]string{"agent.max_steps": "5", "autonomy.level": "full", "default_model": ""})
}

func TestFirstRunFile(t *testing.T) {
	needUnix(t)
	t.Setenv("BAIHU_API_KEY", "from-environment")
	home := filepath.Join(t.TempDir(), "new", "home")
	edit(t, home, Set("default_provider", "groq"))
	for path, want := range map[string]os.FileMode{home: 0o700, Path(home): 0o600} {
		if info, _ := os.Stat(path); info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
	if names, _ := ListSecrets(home); len(names) > 0 {
		t.Errorf("the key in the environment was written as %v", names)
	}
	// Each commented-out example works where it stands.
	lines := strings.Split(contentOf(t, Path(home)), "\n")
	for i, line := range lines {
		if strings.Contains(line, " = ") {
			lines[i] = strings.TrimPrefix(line, "# ")
		}
	}
	c, warnings := load(t, in(homeWith(t, strings.Join(lines, "\n"))))
	if warnings != "" || c.Model.Provider != "groq" || len(c.Network.AllowPrivate) != 1 {
		t.Errorf("warnings %q, config %+v", warnings, c)
	}
}

func TestEditWarnsOnlyOfWhatItCaused(t *testing.T) {
	home := homeWith(t, "default_provider = 'anthropic'\napi_key = 'k'\n[old]\n")
	if got := edit(t, home, Set("default_model", "m")); got != "" {
		t.Errorf("warned %q", got)
	}
	wantText(t, edit(t, home, Set("secrets.encrypt", "false")), "no effect")
}

func TestS6AKeyDoesNotPassToAnotherProvider(t *testing.T) {
	home := homeWith(t, "default_provider = 'anthropic'\napi_key = 'k'\n[[fallback]]\nprovider = 'xai'\napi_key = 'x'\n")
	for _, key := range []string{"default_provider", "fallback.0.provider"} {
		if _, err := Edit(in(home), Set(key, "groq")); err == nil || !strings.Contains(err.Error(), "would be sent to groq") {
			t.Errorf("%s: got %v", key, err)
		}
	}
	edit(t, home, Unset("api_key"), Set("default_provider", "groq"), Set("api_key", "k"))
}

func TestTokenCapFollowsTheCostCap(t *testing.T) {
	for text, want := range map[string]string{"max_cost_per_day_cents = 3": "30000", "max_tokens_per_day = 0": "0"} {
		c, _ := load(t, in(homeWith(t, "[autonomy]\n"+text)))
		wantValues(t, c, map[string]string{"autonomy.max_tokens_per_day": want})
	}
}

func TestManualListsExactlyTheKnownKeys(t *testing.T) {
	manual := contentOf(t, "../../docs/configuration.md")
	var reference string
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range pages {
		_, keys, _ := strings.Cut(contentOf(t, page), "\n## Keys")
		keys, _, _ = strings.Cut(keys, "\n## ")
		reference += keys + "\n"
	}
	var documented []string
	for line := range strings.Lines(reference) {
		cells := strings.Split(line, " | ")
		key, isRow := strings.CutPrefix(cells[0], "| `")
		if !isRow {
			continue
		}
		key = strings.TrimSuffix(key, "`")
		documented = append(documented, key)
		if value, literal := strings.CutPrefix(cells[1], "`"); literal {
			c, _ := load(t, in(t.TempDir()))
			wantValues(t, c, map[string]string{strings.ReplaceAll(key, "*", "0"): strings.TrimSuffix(value, "`")})
		}
	}
	known := Keys(BuiltInChannels)
	if missing, extra := without(slices.Clone(known), documented), without(documented, known); len(missing)+len(extra) > 0 {
		t.Errorf("not documented: %q; not known: %q", missing, extra)
	}
	_, example, _ := strings.Cut(manual, "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	if c, warnings := load(t, in(homeWith(t, example))); warnings != "" || len(c.Fallbacks) != 1 {
		t.Errorf("the example gives warnings %q", warnings)
	}
}
