package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"baihu/internal/secret"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// homeWith returns a new home directory whose config.toml holds text.
func homeWith(t testing.TB, text string) string {
	t.Helper()
	home := t.TempDir()
	must(t, os.WriteFile(Path(home), []byte(text), 0o600))
	return home
}

func contentOf(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// in returns the options for home, with the given NAME=value pairs as the rest of the environment.
func in(home string, pairs ...string) Options {
	user := filepath.Join(home, "user")
	env := map[string]string{"BAIHU_HOME": home, "HOME": user, "USERPROFILE": user}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return Options{Getenv: func(name string) string { return env[name] }, Channels: BuiltInChannels}
}

func load(t testing.TB, options Options) (*Config, string) {
	t.Helper()
	c, warnings, err := Load(options)
	must(t, err)
	return c, strings.Join(warnings, "\n")
}

func wantValues(t testing.TB, c *Config, values map[string]string) {
	t.Helper()
	for key, want := range values {
		if got, err := c.Get(key); got != want || err != nil {
			t.Errorf("%s = %q (%v), want %q", key, got, err, want)
		}
	}
}

func wantText(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("no %q in: %v", part, got)
		}
	}
}

func needUnix(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs file modes and symlinks")
	}
}

func TestMissingFileGivesDefaultsAndWritesNothing(t *testing.T) {
	user := t.TempDir()
	c, warnings := load(t, in("", "HOME="+user, "USERPROFILE="+user, "BAIHU_API_KEY=from-environment"))
	wantValues(t, c, map[string]string{
		"workspace_dir": filepath.Join(user, ".baihu", "workspace"), "default_provider": "", "api_key": "[redacted]",
		"autonomy.level": "supervised", "autonomy.workspace_only": "true", "autonomy.max_tokens_per_day": "5000000",
	})
	if entries, _ := os.ReadDir(user); len(entries) > 0 || warnings != "" {
		t.Errorf("wrote %v, warned %q", entries, warnings)
	}
}

func TestCleanFileIsReadWithoutTheLock(t *testing.T) {
	home := homeWith(t, `api_key = "sk-plain-key"`)
	load(t, in(home))
	keeper, err := secret.Lock(home)
	must(t, err)
	defer keeper.Unlock()
	if c, warnings := load(t, in(home)); c.Model.APIKey.Reveal() != "sk-plain-key" || warnings != "" {
		t.Errorf("warnings: %s", warnings)
	}
}

func TestRustProgramsFileOpensAsItIs(t *testing.T) {
	home := homeWith(t, contentOf(t, "testdata/rust.toml"))
	c, warnings := load(t, in(home))
	if strings.Contains(warnings, "\n") {
		t.Errorf("more than one warning: %s", warnings)
	}
	wantText(t, warnings, "observability", "channels_config.matrix", "composio", "reliability")
	wantValues(t, c, map[string]string{
		"default_temperature": "0.7", "autonomy.max_actions_per_hour": "20", "autonomy.allowed_commands": `["git", "ls"]`,
		"tunnel.provider": "ngrok", "tunnel.tailscale.funnel": "true", "gateway.paired_tokens": `["[redacted]"]`,
		"channels_config.slack.channel_id": "C012345", "channels_config.slack.app_token": "[redacted]",
	})
	if len(c.Fallbacks) != 1 || c.Fallbacks[0].Provider != "anthropic" || c.Fallbacks[0].APIKey.IsSet() {
		t.Errorf("fallbacks = %+v", c.Fallbacks)
	}
	if c.Tunnel.Ngrok.AuthToken.Reveal() != "rust-ngrok" || c.Gateway.PairedTokens[0].Reveal() != "bh_rust-paired" {
		t.Error("a credential is wrong")
	}
	if got := c.Autonomy.ForbiddenPaths[2]; got != filepath.Join(home, "user", ".ssh") {
		t.Errorf("~/.ssh became %s", got)
	}
	if text := contentOf(t, Path(home)); strings.Contains(text, "rust-") || len(c.Secrets()) != 13 {
		t.Errorf("%d credentials known in:\n%s", len(c.Secrets()), text)
	}
}

func TestRustProgramsOllamaAddress(t *testing.T) {
	c, _ := load(t, in(homeWith(t, "default_provider = 'ollama'\napi_key = 'http://box.lan:11434'")))
	wantValues(t, c, map[string]string{"api_url": "http://box.lan:11434", "api_key": ""})
}

func TestBrokenFileNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n\ndefault_model = gpt":                               "line 3: ",
		"api_key = 'a'\n\napi_key = 'b'":                        "line 3: key api_key is already defined",
		"[agent]\n[network]\n[agent]":                           "line 3: table agent already exists",
		"[autonomy]\nlevel = 'yolo'":                            `line 2: autonomy.level must be readonly, supervised or full, not "yolo"`,
		"[autonomy]\nworkspace_only = 'true'":                   "line 2: autonomy.workspace_only must be true or false",
		"[autonomy]\nallowed_commands = 'git'":                  "line 2: autonomy.allowed_commands must be a list",
		"[autonomy]\nmax_actions_per_hour = -1":                 "line 2: autonomy.max_actions_per_hour must be a whole number",
		"[autonomy]\nlvel = 'full'":                             "line 2: unknown key autonomy.lvel; the nearest known key is autonomy.level",
		"autonomy = 'readonly'":                                 "line 1: autonomy must be a section",
		"\n[autonmy]":                                           "line 2: unknown key autonmy; the nearest known key is autonomy",
		"[Autonomy]":                                            "nearest known key is autonomy",
		"autonomy_level = 'readonly'":                           "nearest known key is autonomy",
		"[channels.telegram]":                                   "nearest known key is channels_config",
		"[security]\nlevel = 'readonly'":                        "line 2: unknown key security.level; the nearest known key is autonomy.level",
		"allowed_commands = []":                                 "nearest known key is autonomy.allowed_commands",
		"[identity]\nmax_cost_per_day_cents = 1":                "nearest known key is autonomy.max_cost_per_day_cents",
		"[network]\ndefault_model = 'x'":                        "nearest known key is default_model",
		"[sandbox]\ntimeout = 5":                                "nearest known key is sandbox.timeout_seconds",
		"[sandbox]\nread_paths = ['src']":                       "must be an absolute path",
		"[gateway]\nport = 65536":                               "from 0 to 65535",
		"[gateway]\nhost = 'localhost:80'":                      "with no port",
		"[channels_config.slack]\nallowed_user = []":            "nearest known key is channels_config.slack.allowed_users",
		"[network]\nallow_private = [\n'a:1',\n'127.0.0.1',\n]": "line 4: each entry of network.allow_private must be one host and its port",
		"\ndefault_model = “x”":                                 "line 2: unexpected character U+201C",
		"agent.max_steps = '5'":                                 "must be a number without quotes",
		"default_temperature = nan":                             "must be a number from 0 to 2",
		"api_url = 'localhost:1234'":                            "must be a URL",
		"[fallback]\nprovider = 'x'":                            "[[fallback]]",
		"[[fallback]]\nprovider = 'x'\n[[fallback]]\nmodel='y'": "line 3: fallback.1 needs a provider",
		"[mcp.mail.tools]\nsend = { effect = 'send' }":          "line 2: mcp.mail.tools.send.effect must be read, write",
		"[autonomy]\n\"\\u001b[2J\" = 1":                        `autonomy."\U0000001B[2J"`,
		"#" + strings.Repeat("x", maxFileSize):                  "larger than 256 KiB",
	} {
		home := homeWith(t, text)
		_, _, err := Load(in(home))
		wantText(t, err, Path(home), want)
	}
}

func TestHostEntries(t *testing.T) {
	for _, host := range []string{"example.com", "*.example.com", "nas.lan:8123", "*.example.com:443", "10.0.0.1", "::1", "[::1]:80", "my_box"} {
		if _, err := hostPattern(host); err != nil {
			t.Errorf("%s %v", host, err)
		}
	}
	for _, host := range []string{"", "*", "https://example.com", "example.com/x", "a.*.com", "a b", "a:0", "a:65536", "a:+1", "a:", "10.0.0.256", "10.0.0.0/8", "u@a", "a..b"} {
		if _, err := hostPattern(host); err == nil {
			t.Errorf("%q is allowed", host)
		}
	}
	for _, host := range []string{"localhost", "*.lan:80", ":80", "::1"} {
		if _, err := hostAndPort(host); err == nil {
			t.Errorf("%q is an exact pair", host)
		}
	}
}

func TestS6ErrorsNeverQuoteACredential(t *testing.T) {
	for _, text := range []string{
		`api_key = "hush`, `api_key = hush`, `api_key = ["hush"]`, `api_key = 1e4242`, `api_key = 1.4242`, `api_key = "enc2:hush"`,
		`network.proxy = "ftp://u:hush@p"`, `network.proxy = "http://u:hush#@p"`, `autonomy.bot_token = "hush"`,
		`api_url = "sk-hush-0123456789abcdef0123456789"`, `gateway.paired_tokens = "hush"`,
	} {
		_, warnings, err := Load(in(homeWith(t, text)))
		if said := fmt.Sprint(warnings, err); err == nil || strings.Contains(said, "hush") || strings.Contains(said, ".4242") || strings.Contains(said, "e4242") {
			t.Errorf("%s: %s", text, said)
		}
	}
}

func TestHarmlessMistakesWarn(t *testing.T) {
	for text, want := range map[string]string{
		"\ndefault_mdel = 'x'":            "line 2: ignoring unknown key default_mdel; the nearest known key is default_model",
		"model = 'x'":                     "nearest known key is default_model",
		"[logging]\nlevel = 'debug'":      "ignoring unknown key logging",
		"gateway.require_pairing = false": "pairing is always required",
		"secrets.encrypt = false":         "always encrypted",
		"input_price = 3":                 "until output_price is set",
		"[mcp.mail]\ncomand = ['x']":      "nearest known key is mcp.mail.command",
	} {
		c, warnings := load(t, in(homeWith(t, text)))
		wantText(t, warnings, want)
		wantValues(t, c, map[string]string{"gateway.require_pairing": "true", "secrets.encrypt": "true", "input_price": ""})
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const clean = "[autonomy]\nlevel = \"readonly\"\n[channels_config]\ntelegram.allowed_users = [\"123456789\"]\nwhatsapp.allowed_numbers = [\"+15550100\"]\n"
	notepad := byteOrderMark + strings.ReplaceAll(clean, "\n", "\r\n")
	var powershell []byte
	for _, unit := range utf16.Encode([]rune(notepad)) {
		powershell = append(powershell, byte(unit), byte(unit>>8))
	}
	numbers := strings.NewReplacer(`["`, "[", `"]`, "]").Replace(clean)
	for _, text := range []string{clean, notepad, string(powershell), numbers, strings.Replace(clean, "readonly", " ReadOnly", 1)} {
		c, _ := load(t, in(homeWith(t, text)))
		wantValues(t, c, map[string]string{
			"autonomy.level":                           "readonly",
			"channels_config.telegram.allowed_users":   `["123456789"]`,
			"channels_config.whatsapp.allowed_numbers": `["+15550100"]`,
		})
	}
}

func TestS6AKeyStaysWithItsProvider(t *testing.T) {
	const rest = `default_model = "big"
api_key = "primary-key"
api_url = "https://primary.example"
context_window = 9000
input_price = 1
output_price = 2
[[fallback]]
provider = "groq"
model = "small"
api_key = "groq-key"
[[fallback]]
provider = "groq"
model = "tiny"
`
	named := "default_provider = 'anthropic'\n" + rest
	for _, test := range []struct{ text, flag, model, env, want string }{
		{named, "", "", "", "anthropic big primary-key https://primary.example 9000 true 2"},
		{named, "Anthropic", "", "BAIHU_PROVIDER=openai", "anthropic big primary-key https://primary.example 9000 true 2"},
		{named, "openai", "", "", "openai    0 false 2"},
		{named, "", "", "BAIHU_PROVIDER=openai", "openai    0 false 2"},
		{named, "openai", "", "BAIHU_API_KEY=env-key", "openai  env-key  0 false 2"},
		{named, "groq", "", "", "groq small groq-key  0 false 1"},
		{named, "groq", "tiny", "", "groq tiny   0 false 1"},
		{named, "", "", "BAIHU_MODEL=other", "anthropic other primary-key https://primary.example 9000 false 2"},
		{rest, "openai", "", "", "openai big primary-key https://primary.example 9000 true 2"},
	} {
		options := in(homeWith(t, test.text), test.env)
		options.Provider, options.Model = test.flag, test.model
		c, _ := load(t, options)
		m := c.Model
		got := fmt.Sprintf("%s %s %s %s %d %t %d", m.Provider, m.Name, m.APIKey.Reveal(), m.APIURL, m.ContextWindow, m.InputPrice != nil, len(c.Fallbacks))
		if got != test.want {
			t.Errorf("flag %q, %s: got %q, want %q", test.flag, test.env, got, test.want)
		}
		if !slices.ContainsFunc(c.Secrets(), func(v secret.Value) bool { return v.Reveal() == "primary-key" }) {
			t.Error("a key that is not in use must still be redacted")
		}
		if printed := fmt.Sprintf("%+v %#v", c, c); strings.Contains(printed, "-key") {
			t.Errorf("printed: %s", printed)
		}
	}
}

func TestWorkspaceComesFromFlagThenEnvironmentThenFile(t *testing.T) {
	home := homeWith(t, "workspace_dir = 'mine'")
	here, err := filepath.Abs("here")
	must(t, err)
	flagged := in(home, "BAIHU_WORKSPACE=~/env")
	flagged.Workspace = "here"
	var got []string
	for _, options := range []Options{in(home), in(home, "BAIHU_WORKSPACE=~/env"), flagged} {
		c, _ := load(t, options)
		got = append(got, c.WorkspaceDir)
	}
	if want := []string{filepath.Join(home, "mine"), filepath.Join(home, "user", "env"), here}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPublicBindFromTheEnvironment(t *testing.T) {
	home := homeWith(t, "gateway.allow_public_bind = true")
	if c, _ := load(t, in(home, "BAIHU_ALLOW_PUBLIC_BIND=0")); c.Gateway.AllowPublicBind {
		t.Error("the environment did not override the file")
	}
	_, _, err := Load(in(home, "BAIHU_ALLOW_PUBLIC_BIND=maybe"))
	wantText(t, err, "BAIHU_ALLOW_PUBLIC_BIND must be true or false")
}

func TestDanglingLinkIsNotAMissingFile(t *testing.T) {
	needUnix(t)
	home := t.TempDir()
	must(t, os.Symlink("gone.toml", Path(home)))
	_, _, err := Load(in(home))
	wantText(t, err, "gone.toml, which is missing")
}

func BenchmarkLoad(b *testing.B) {
	home := b.TempDir()
	_, err := Edit(in(home), Set("default_provider", "anthropic"), Set("api_key", "sk-benchmark"))
	must(b, err)
	options := in(home)
	for b.Loop() {
		load(b, options)
	}
}

func TestOnlyTheFileAddsNamedSections(t *testing.T) {
	c, _ := load(t, in(homeWith(t, "colour = 'red'\n[extra]\nsize = 1\n[mcp.real]\nurl = 'https://example.com'")))
	wantValues(t, c, map[string]string{"mcp.asked.timeout_seconds": "60", "web.secrets.asked.header": "Authorization", "mcp.real.tools.asked.effect": "write"})
	if len(c.MCP) != 1 || len(c.MCP["real"].Tools) > 0 || len(c.Web.Secrets) > 0 || len(c.people) > 0 {
		t.Errorf("servers %v, secrets %v, people %v", c.MCP, c.Web.Secrets, c.people)
	}
}
