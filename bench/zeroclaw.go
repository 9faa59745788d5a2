//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"baihu/internal/llm"
	"baihu/internal/modeltest"
)

// newZeroClaw has the default settings, but for its caps on actions, steps, repeated calls and requests.
func newZeroClaw(m *model) *contestant {
	home := must(os.MkdirTemp("", "zeroclaw"))
	c := &contestant{
		name: "ZeroClaw", binary: *zeroClaw, home: home, workspace: filepath.Join(home, "workspace"),
		message: func(string) []string { return []string{"agent", "-a", "default", "-m", "Hello"} },
		version: "--version",
		shell:   func(command string) llm.ToolCall { return call("shell", `{"command":%q}`, command) },
		read:    func(path string) llm.ToolCall { return call("file_read", `{"path":%q}`, path) },
		serve:   []string{"gateway", "start"},
		say: func(_, text string) {
			expect(request(http.MethodPost, "/webhook", fmt.Sprintf(`{"message":%q}`, text)), answer)
		},
	}
	check(os.MkdirAll(c.workspace, 0o700))
	write(filepath.Join(home, ".zeroclaw", "config.toml"), fmt.Sprintf(`schema_version = 3
[providers.models.custom.default]
model = %q
uri = "%s/v1"
api_key = %q
native_tools = true
[agents.default]
enabled = true
model_provider = "custom.default"
risk_profile = "default"
runtime_profile = "default"
[agents.default.workspace]
path = %q
[risk_profiles.default]
auto_approve = ["shell", "file_read"]
[runtime_profiles.default]
max_tool_iterations = 100
max_actions_per_hour = 100000000
[pacing]
loop_detection_enabled = false
[gateway]
port = %s
paired_tokens = [%q]
webhook_rate_limit_per_minute = 1000000
`, modeltest.DefaultModel, m.URL, modeltest.DefaultKey, c.workspace, port, token))
	c.run(c.message("set-up")...)
	return c
}
