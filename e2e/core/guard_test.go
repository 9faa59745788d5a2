//go:build unix

package core

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func TestA1ReadOnlyOffersAndRunsOnlyReading(t *testing.T) {
	o, server := setUp(t, mt.OpenAI, "[autonomy]\nlevel = 'readonly'", mt.Calls(
		shell("ls"), call("file_write", "path", "a", "content", "new"), call("file_edit", "path", "a", "old_text", "old", "new_text", "new"), call("file_read", "path", "a"),
	), mt.Text("Done."))
	o.Write("a", "old")
	o.Run("agent", "-m", "go").Want(0)
	wantResults(t, server, "refused (A1)", "refused (A1)", "refused (A1)", "old")
	wantNone(t, string(server.Requests()[0].Body), `"shell"`, `"file_write"`, `"file_edit"`)
}

func TestA2FullNeverAsksAndAPipeNeverApproves(t *testing.T) {
	o := harness.NewOwner(t)
	o.Pipe("y\nalways\n", "exec", "touch x").Want(126, "nobody is here")
	p := o.Configure("[autonomy]\nlevel = 'full'").Terminal("exec", "touch x")
	p.Expect("touch is not")
	wantNone(t, p.Text(), "Approve?")
	if p.Wait() != 126 || o.Run("exec", "ls").Want(0).Stdout != "" {
		t.Error("the command ran")
	}
}

func TestA3EveryCallerGetsTheSameDecision(t *testing.T) {
	for _, line := range []string{"touch x", "cat ../config.toml", "echo $(pwd)", "./git", "git push"} {
		o, server := setUp(t, mt.OpenAI, "", mt.Calls(shell(line)), mt.Text("Done."))
		_, reason, _ := strings.Cut(strings.TrimSpace(o.Run("policy", "check", line).Want(0).Stdout), ") ")
		o.Run("exec", line).Want(126, reason)
		o.Run("agent", "-m", "go").Want(0)
		wantResults(t, server, "): "+reason)
	}
}

func TestA5BudgetIsSharedByProcessesAndRestarts(t *testing.T) {
	o, server := setUp(t, mt.OpenAI, "[autonomy]\nmax_actions_per_hour = 4", mt.Calls(call("file_list"), call("file_write", "path", "a", "content", "x")), mt.Text("Done."))
	for _, refused := range []string{"touch x", "cat ../x", "ls > x"} {
		o.Run("exec", refused).Want(126)
	}
	var processes []*harness.Process
	for i := range 8 {
		processes = append(processes, o.Start("exec", "true", "--workspace", fmt.Sprint("project", i%2)))
	}
	statuses := map[int]int{}
	for _, p := range processes {
		statuses[p.Wait()]++
	}
	if statuses[0] != 4 || statuses[126] != 4 {
		t.Errorf("the statuses are %v", statuses)
	}
	o.Run("agent", "-m", "go").Want(0)
	wantResults(t, server, "refused (A5)", "refused (A5)")
	o.Run("status").Want(0, "4 of 4")
}

func TestC2ShellRunsNothingUnlessAllPasses(t *testing.T) {
	o := harness.NewOwner(t)
	wantNone(t, o.Run("exec", "echo ran; cat ../config.toml").Want(126).Stdout, "ran")
}

func TestC4ShellTakesNoProgramFromTheWorkspace(t *testing.T) {
	o := harness.NewOwner(t)
	harness.WriteFile(t, filepath.Join(o.Workspace, "echo"), "#!/bin/sh\nprintf planted\n", 0o755)
	o.Env = append(o.Env, "PATH=.::"+o.Workspace+":"+os.Getenv("PATH"))
	o.Run("exec", "echo real").Want(0, "real")
}

func TestC5ShellChecksAgainWhatEarlierPartsChanged(t *testing.T) {
	o := harness.NewOwner(t).Configure("[autonomy]\nallowed_commands = ['mv', 'cat']")
	harness.WriteFile(t, filepath.Join(o.Home, "decoy"), "decoy", 0o600)
	o.Write("dir/file", "")
	if err := os.Symlink(filepath.Join(o.Home, "decoy"), filepath.Join(o.Workspace, "dir/link")); err != nil {
		t.Fatal(err)
	}
	o.Run("exec", "mv dir moved && cat moved/link").Want(126, "C5")
}

func TestN1PrivateProviderIsBlockedUntilN3ListsIt(t *testing.T) {
	o, server := setUpScript(t, mt.OpenAI, "", echo)
	o.Run("config", "set", "network.allow_private", "127.0.0.1:1").Want(0)
	o.Run("agent", "-m", "hi").Want(1, "allow_private", server.Address())
	wantRequests(t, server, 0)
	o.Run("config", "set", "network.allow_private", server.Address()).Want(0)
	o.Run("agent", "-m", "hi").Want(0, "heard hi")
}

func TestS6NoSecretInPromptsResultsPagesOrState(t *testing.T) {
	const other = "gsk-decoy-0123456789"
	var step int
	o, server := setUpScript(t, mt.Anthropic, "", func(r mt.Request) mt.Reply {
		switch step++; step {
		case 1:
			return mt.Calls(call("file_read", "path", "keys"), call("file_search", "pattern", "key="), shell("cat coloured"), shell("cat long"))
		case 2:
			_, name, _ := strings.Cut(r.Last().Text, `path "`)
			return mt.Calls(call("file_read", "path", name[:strings.IndexByte(name, '"')]))
		}
		return mt.Reply{Status: 403, Error: "no use for " + other + " or " + mt.DefaultKey}
	})
	o.Env = append(o.Env, "GROQ_API_KEY="+other)
	keys := "key=" + mt.DefaultKey + " " + other + "\n"
	o.Write("keys", keys)
	o.Write("coloured", strings.ReplaceAll(keys, "-0", "-\x1b[1m0"))
	o.Write("long", strings.Repeat(keys, 3000))
	r := o.Pipe(keys, "agent", "--json", "-m", keys).Want(1, "no use for [redacted] or [redacted]")
	const hidden = "key=[redacted] [redacted]"
	wantResults(t, server, hidden, hidden, hidden, "bytes left out", hidden)
	wantNone(t, string(lastRequest(server).Body)+r.Stdout+r.Stderr+stored(o)+o.Run("exec", "cat keys").Want(0, hidden).Stdout, mt.DefaultKey, other)
}

func TestS6C4ShellEnvironmentHoldsNoSecret(t *testing.T) {
	testenv.Program(t, "env")
	o := harness.NewOwner(t).Configure("[autonomy]\nallowed_commands = ['env']")
	o.Env = append(o.Env, "BAIHU_API_KEY="+mt.DefaultKey, "OPENAI_API_KEY="+mt.DefaultKey, "UNKNOWN_TOKEN=decoy")
	wantNone(t, o.Run("exec", "CI=1 env").Want(0, "CI=1", "PATH=").Stdout, "API_KEY", "UNKNOWN_TOKEN")
}

func TestS6FallbackGetsOnlyItsOwnKey(t *testing.T) {
	for _, own := range []string{"", "sk-fallback-0123456789"} {
		second := mt.Start(t, mt.Text("From the fallback."))
		o, first := setUp(t, mt.OpenAI, fmt.Sprintf("[[fallback]]\nprovider = 'custom:%s'\nmodel = 'm'\napi_key = %q\n", second.URL, own), mt.Reply{Status: 401})
		o.Env = append(o.Env, "BAIHU_API_KEY=sk-environment-0123456789", "OPENAI_API_KEY=sk-usual-0123456789")
		o.Run("config", "set", "network.allow_private", first.Address()+","+second.Address()).Want(0)
		o.Run("agent", "-m", "hi").Want(0, "falling back", "From the fallback.")
		if got := lastRequest(second).Key; got != own {
			t.Errorf("the fallback was sent %q", got)
		}
	}
}

func TestS6KeyIsNotSentToAGuessedProvider(t *testing.T) {
	server := mt.StartScript(t, echo, mt.Options{})
	o := emptyHome(t, "OLLAMA_HOST="+server.URL, "BAIHU_API_KEY="+mt.DefaultKey)
	o.Run("agent", "-m", "hi").Want(1, "BAIHU_PROVIDER")
	wantRequests(t, server, 0)
}
