//go:build unix

package core

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func TestAgentFixesAFailingTestAndCommits(t *testing.T) {
	testenv.Program(t, "npm")
	testenv.Program(t, "git")
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		o, server := setUp(t, protocol, "",
			mt.Calls(shell("npm test")),
			mt.Calls(call("file_search", "pattern", `sum = `), call("file_read", "path", "src/sum.js")),
			mt.Calls(call("file_edit", "path", "src/sum.js", "old_text", "a - b", "new_text", "a + b")),
			mt.Calls(shell("npm test 2>&1 | tail -20")),
			mt.Calls(shell("git add -A"), shell(`git commit -m "Fix sum: a > b; c && d"`)),
			mt.Text("It is **fixed** and committed."))
		o.Workspace = filepath.Join(o.Home, "my project")
		o.Write("package.json", `{"scripts": {"test": "node test.js"}}`)
		o.Write("src/sum.js", "exports.sum = (a, b) => a - b\n")
		o.Write("test.js", "require('assert').equal(require('./src/sum').sum(2, 3), 5)\nconsole.log('all passed')\n")
		harness.WriteFile(t, filepath.Join(o.Home, ".gitconfig"), "[user]\nname = Owner\nemail = owner@example.com\n", 0o600)
		git := func(line string) string {
			cmd := exec.Command("sh", "-c", line)
			cmd.Dir, cmd.Env = o.Workspace, o.Env
			output, _ := cmd.CombinedOutput()
			return string(output)
		}
		git("git init && git add . && git commit -m Start")

		chat := o.Terminal("--workspace", "my project")
		say(chat, "fix the failing test and commit")
		chat.Expect("shell npm test", "exit status 1", "file_search", "-exports.sum = (a, b) => a - b", "+exports.sum = (a, b) => a + b", "It is fixed and committed.")
		leave(t, chat)
		chat.Expect("resume with: baihu --conversation", "--workspace '"+o.Workspace+"'")
		wantResults(t, server, "AssertionError", "src/sum.js:1:", "a - b", "replaced 1", "all passed", "no output", "1 file changed")
		if got := git("git log -1 --format='%an: %s' && git status --short"); got != "Owner: Fix sum: a > b; c && d\n" {
			t.Errorf("the repository has %q", got)
		}
	})
}

func emptyHome(t *testing.T, env ...string) *harness.Owner {
	o := harness.NewOwner(t)
	if err := os.RemoveAll(o.State); err != nil {
		t.Fatal(err)
	}
	o.Env = append(o.Env, env...)
	return o
}

func TestFirstRunWithAKeyInTheEnvironmentAsksNothing(t *testing.T) {
	server := mt.StartScript(t, mt.Replies(mt.Text("Hello.")), mt.Options{Key: mt.DefaultKey})
	o := emptyHome(t, "ANTHROPIC_API_KEY="+mt.DefaultKey)
	// Nothing is said to the model until its address is the test's own.
	chat := o.Terminal()
	chat.Expect("anthropic claude")
	leave(t, chat)
	harness.WantText(t, stored(o), "# ")
	for key, value := range map[string]string{"default_provider": "anthropic", "network.allow_private": server.Address()} {
		o.Run("config", "set", key, value).Want(0)
	}
	o.Run("config", "set", "api_url", server.URL).Want(0)
	o.Run("agent", "-m", "hi").Want(0, "Hello.")
	wantNone(t, stored(o), mt.DefaultKey)
	o.Run("secret", "list").Want(0, "There are none")
}

func TestFirstRunFindsOllama(t *testing.T) {
	server := mt.StartScript(t, mt.Replies(mt.Text("Hello.")), mt.Options{Models: []string{"embed-small", "qwen3"}})
	chat := emptyHome(t, "OLLAMA_HOST="+server.Address()).Terminal()
	chat.Expect("ollama qwen3")
	say(chat, "hi")
	chat.Expect("Hello.")
	leave(t, chat)
	harness.WantText(t, string(lastRequest(server).Body), `"num_ctx":32768`)
}

func TestFirstRunAsksAndStoresTheKeyEncrypted(t *testing.T) {
	server := mt.StartScript(t, mt.Replies(mt.Text("OK"), mt.Text("Hello.")), mt.Options{Key: mt.DefaultKey})
	o := emptyHome(t)
	chat := o.Terminal()
	reply := func(question, text string) {
		chat.Expect(question)
		chat.Type(text + "\r")
		chat.Expect("\n")
	}
	reply("Provider: ", "antropic")
	chat.Expect("anthropic")
	for _, key := range []string{"sk-wrong-0123456789", mt.DefaultKey} {
		reply("Provider: ", server.URL)
		reply("API key for", key)
		reply("Model (", "")
		if key != mt.DefaultKey {
			reply("allow_private? [y/N]", "y")
			chat.Expect("rejected the API key")
		}
	}
	chat.Expect("Saved to")
	say(chat, "hi")
	chat.Expect("Hello.")
	leave(t, chat)
	harness.WantText(t, stored(o), `api_key = "enc2:`, `allow_private = ["`+server.Address())
	wantNone(t, stored(o)+chat.Raw(), mt.DefaultKey, "sk-wrong")
}

func TestFirstRunCanBeLeft(t *testing.T) {
	for keys, status := range map[string]int{"\x04": 1, "\x03": 130} {
		chat := emptyHome(t).Terminal()
		chat.Expect("Provider: ")
		if chat.Type(keys); chat.Wait() != status {
			t.Errorf("%q does not end with %d:\n%s", keys, status, chat.Text())
		}
		wantNone(t, chat.Text(), "EOF")
	}
}

func TestFirstRunWithoutATerminal(t *testing.T) {
	server := mt.StartScript(t, mt.Replies(mt.Text("OK"), mt.Text("Hello.")), mt.Options{Key: mt.DefaultKey})
	o := emptyHome(t)
	o.Run("agent", "-m", "hi").Want(1, "no model is configured", "ANTHROPIC_API_KEY", "baihu onboard --provider", "OLLAMA_HOST")
	o.Run("onboard").Want(2, "--provider NAME")
	onboard := []string{"onboard", "--provider", "anthropic", "--api-url", server.URL, "--allow-private"}
	o.Pipe(mt.DefaultKey, onboard[:5]...).Want(1, "--allow-private")
	o.Pipe("sk-wrong-0123456789", onboard...).Want(1, "rejected the API key")
	wantNone(t, stored(o), "enc2:")
	o.Pipe(mt.DefaultKey+"\r\n", onboard...).Want(0, "Saved")
	o.Run("agent", "-m", "hi").Want(0, "Hello.")
}

func TestOnboardTriesTheEnvironmentsKeyAndDoesNotStoreIt(t *testing.T) {
	server := mt.StartScript(t, mt.Replies(mt.Text("OK"), mt.Text("Hello.")), mt.Options{Key: mt.DefaultKey})
	o := emptyHome(t, "BAIHU_API_KEY="+mt.DefaultKey)
	o.Run("onboard", "--provider", "anthropic", "--api-url", server.URL, "--allow-private").Want(0, "Saved")
	wantNone(t, stored(o), "enc2:", mt.DefaultKey)
	o.Run("agent", "-m", "hi").Want(0, "Hello.")
}
