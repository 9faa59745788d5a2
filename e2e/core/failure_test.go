//go:build unix

package core

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// failOnce wants one message and a failure, between two turns that work.
func failOnce(t *testing.T, o *harness.Owner, server *mt.Server, message string, fail func(args ...string) harness.Result) {
	t.Helper()
	o.Run("agent", "--conversation", message, "-m", "remember 42").Want(0)
	r := fail("agent", "--conversation", message, "-m", message).Want(1, message)
	if _, report, _ := strings.Cut(r.Stderr, "error: "); strings.Count(report, "\n") != 2 || !strings.Contains(report, "\nhint: ") {
		t.Errorf("want one error and one hint, got:\n%s", r.Stderr)
	}
	o.Run("agent", "--conversation", message, "-m", "and now?").Want(0, "Fine.")
	harness.WantText(t, lastRequest(server).Messages[0].Text, "remember 42")
}

func TestModelFailuresLeaveTheConversationIntact(t *testing.T) {
	failures := map[string]mt.Reply{
		"rejected the API key":    {Status: 401, Error: "bad key " + mt.DefaultKey},
		"does not know the model": {Status: 404, Error: "model not found"},
		"rate limit":              {Status: 429, RetryAfter: "3600"},
		"cut off":                 {Text: "Half", CutOff: true, Calls: mt.Calls(call("file_write", "path", "cut", "content", "x")).Calls},
		"output limit":            {Text: "Half", Length: true},
	}
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		o, server := setUpScript(t, protocol, "", func(r mt.Request) mt.Reply {
			if reply, fails := failures[r.Last().Text]; fails {
				return reply
			}
			return mt.Text("Fine.")
		})
		for message := range failures {
			if protocol != mt.Ollama || !strings.Contains(message, "key") {
				failOnce(t, o, server, message, o.Run)
			}
		}
		o.Run("agent", "--json", "-m", "cut off").Want(1, `"response":"Half","error":"`)
		wantNone(t, o.Read("cut"), "x")
	})
}

// limitFiles makes every write past 256 KiB (or 512, in some shells) fail, as on a full disk.
func limitFiles(cmd *exec.Cmd) { throughShell(cmd, `ulimit -f 1024 && exec "$0" "$@"`) }

func throughShell(cmd *exec.Cmd, script string) {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", script}, cmd.Args...)
}

func TestFullDiskLeavesTheConversationIntact(t *testing.T) {
	o, server := setUpScript(t, mt.OpenAI, "", func(r mt.Request) mt.Reply {
		if r.Last().Text == "disk is not full" {
			return mt.Calls(call("file_write", "path", "file", "content", strings.Repeat("x", 600<<10)))
		}
		return mt.Text("Fine.")
	})
	failOnce(t, o, server, "disk is not full", func(args ...string) harness.Result {
		o.Prepare = limitFiles
		defer func() { o.Prepare = nil }()
		return o.Run(args...)
	})
}

func TestF4FileWriteOnAFullDiskKeepsTheOldFile(t *testing.T) {
	o, server := setUp(t, mt.OpenAI, "", mt.Calls(call("file_edit", "path", "file", "old_text", "old", "new_text", "new")), mt.Text("It failed."))
	o.Configure(server.TOML(mt.OpenAI) + "[undo]\nmax_file_mb = 1\n") // Or the checkpoint would fail first.
	content := "old\n" + strings.Repeat("x", 2<<20)
	o.Write("file", content)
	o.Prepare = limitFiles
	o.Run("agent", "-m", "go").Want(0)
	wantResults(t, server, "file too large")
	if listing := o.Run("exec", "ls -A").Stdout; o.Read("file") != content || listing != "file\n" {
		t.Errorf("the file has %d bytes, and the folder %q", len(o.Read("file")), listing)
	}
}

func TestConfigurationAsPeopleWriteIt(t *testing.T) {
	o, server := setUpScript(t, mt.OpenAI, "", echo)
	good := server.TOML(mt.OpenAI)
	line := fmt.Sprint(strings.Count(good, "\n") + 2)
	for broken, advice := range map[string]string{"level = full": "", "level = 3": "level", "levels = 'full'": "level", "level = 'ful'": "supervised"} {
		harness.WantText(t, o.Configure(good+"[autonomy]\n"+broken+"\n").Run("agent", "-m", "hi").Want(1, advice).Stderr, "config.toml, line "+line)
	}
	wantRequests(t, server, 0)
	o.Configure("\uFEFF" + strings.ReplaceAll(good+"[channels_config.telegram]\nallowed_users = [123]\n", "\n", "\r\n"))
	o.Run("agent", "-m", "hi").Want(0, "heard hi")
	o.Run("config", "get", "channels_config.telegram.allowed_users").Want(0, "123")
}
