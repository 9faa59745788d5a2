//go:build unix

package core

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func echo(r mt.Request) mt.Reply {
	return mt.Reply{Text: r.Model + " heard " + strings.ReplaceAll(r.Last().Text, "\n", "+"), Usage: &llm.Usage{Input: 10, Output: 5, MicroUSD: 10_000, Priced: true}}
}

func TestChatCommandsHistoryAndPaste(t *testing.T) {
	o, server := setUpScript(t, mt.OpenAI, "", echo)
	chat := o.Terminal("--conversation", "first")
	for _, step := range [][2]string{
		{"/help", "/model"}, {"/nope", "no command /nope"}, {"/api/users is slow", "heard /api/users"}, {"/cost", "this conversation: $0.0100"},
		{"/model nosuch big", "error:"}, {"/model big", "openai big"}, {"/new", "new conversation"}, {"\x1b[200~one\rtwo\x1b[201~", "big heard one+two"},
	} {
		say(chat, step[0])
		chat.Expect(step[1])
	}
	leave(t, chat)
	if count := len(lastRequest(server).Messages); count != 1 {
		t.Errorf("the new conversation has %d messages", count)
	}

	chat = o.Terminal("--conversation", "first")
	chat.Expect("resuming")
	say(chat, "\x1b[A")
	chat.Expect("test-model heard one+two")
	leave(t, chat)
	harness.WantText(t, lastRequest(server).Messages[0].Text, "/api/users")
}

// waiting is a command that ends only when it is stopped.
const waiting = "git init -q && tail -f .git/HEAD"

func TestCtrlCStopsTheTurnAndNotTheChat(t *testing.T) {
	testenv.Program(t, "git")
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		o, server := setUp(t, protocol, "",
			mt.Reply{Text: "The first words\n", Hang: true},
			mt.Calls(shell(waiting), call("file_write", "path", "late", "content", "x")),
			mt.Calls(shell("touch late")),
			mt.Text("Still here."))
		chat := o.Terminal()
		say(chat, "one")
		chat.Expect("The first words")
		chat.Type("\x03")
		chat.Expect("Stopped.")
		say(chat, "two")
		harness.Eventually(t, "the command runs", func() bool { return o.Read(".git/HEAD") != "" })
		chat.Type("\x03")
		chat.Expect("Stopped.")
		say(chat, "three")
		answer(chat, "\x03")
		chat.Expect("Stopped.")
		say(chat, "four")
		chat.Expect("Still here.")
		leave(t, chat)
		wantResults(t, server, "stopped by the owner", "not run", "stopped by the owner")
		harness.WantText(t, lastRequest(server).Messages[1].Text, "broke off")
		wantNone(t, o.Run("exec", "ls").Stdout, "late")
	})
}

func TestA4ApprovalsAreOnceAlwaysOrNo(t *testing.T) {
	o, server := setUp(t, mt.OpenAI, "",
		mt.Calls(shell("touch no '\x1b[2K\b\u202e'")), mt.Calls(shell("touch once")), mt.Calls(shell("touch always")),
		mt.Calls(shell("touch unasked"), shell("mkdir other")), mt.Text("Done."))
	chat := o.Terminal()
	say(chat, "go")
	chat.Expect(`"always" means: run touch`, `shell: touch no '‹\x1b›[2K‹\b›‹\u202e›'`)
	for _, keys := range []string{"\r", "o\r", "a\r", "n\r"} {
		answer(chat, keys)
	}
	chat.Expect("Done.")
	leave(t, chat)
	wantNone(t, chat.Raw(), "\u202e", `‹\n›`)
	wantResults(t, server, "the owner said no", "no output", "no output", "no output", "the owner said no")

	if got := o.Run("exec", "touch restarted && ls").Want(0).Stdout; got != "always\nonce\nrestarted\nunasked\n" {
		t.Errorf("the workspace has %q", got)
	}
	o.Run("exec", "touch x", "--workspace", "elsewhere").Want(126)
	o.Run("grants", "list").Want(0, "1 ", "run touch", o.Workspace)
	o.Run("grants", "revoke", "1").Want(0)
	o.Run("exec", "touch x").Want(126, "nobody is here")
}

func TestA4OneStepIsOneQuestion(t *testing.T) {
	step := mt.Calls(shell("touch a"), call("file_write", "path", "free", "content", "x"), shell("mkdir b"), shell("cat /etc/passwd"))
	o, server := setUp(t, mt.OpenAI, "", step, mt.Calls(shell("touch a"), shell("touch c")), mt.Text("Done."))
	p := o.Terminal("agent", "-m", "go")
	p.Expect("shell: touch a", "shell: mkdir b")
	if o.Read("free") != "" {
		t.Error("a call ran while the step was being asked about")
	}
	answer(p, "o\r")
	p.Expect("shell: touch a", "shell: touch c")
	answer(p, "n\r")
	p.Wait()
	wantResults(t, server, "no output", "wrote 1 bytes", "no output", "refused (C5", "said no", "said no")
}

func TestA4PipedMessageIsApprovedOnlyAtTheTerminal(t *testing.T) {
	o, server := setUp(t, mt.OpenAI, "", mt.Calls(shell("touch no")), mt.Calls(shell("touch yes")), mt.Text("Done."))
	o.Prepare = func(cmd *exec.Cmd) { throughShell(cmd, `printf 'always\nalways\n' | "$0" "$@"`) }
	p := o.Terminal("agent", "-m", "go")
	answer(p, "n\r")
	answer(p, "y\r")
	p.Wait()
	wantResults(t, server, "said no", "no output")
}

func TestEscapeSequencesAreStripped(t *testing.T) {
	const hostile = "a\x1b]0;title\a\x1b[31;5m\u009b2Jb"
	for _, env := range []string{"NO_COLOR=", "NO_COLOR=1"} {
		o, _ := setUp(t, mt.OpenAI, "",
			mt.Reply{Text: hostile, Calls: []llm.ToolCall{call("file_write", "path", hostile, "content", hostile), call("file_read", "path", "x"+hostile), call(hostile)}},
			mt.Text("**bold** "+hostile))
		o.Env = append(o.Env, env)
		agent, command := o.Terminal("agent", "-m", "go"), o.Terminal("exec", "echo '"+hostile+"'")
		for _, p := range []*harness.Process{agent, command} {
			p.Wait()
			p.Expect("ab")
			wantNone(t, p.Raw(), "\x1b]", "\a", "\x1b[31;5m", "\u009b")
		}
		if coloured := strings.Contains(agent.Raw(), "\x1b["); coloured != (env == "NO_COLOR=") {
			t.Errorf("with %s the output is %q", env, agent.Raw())
		}
	}
}

func TestPipesGetTheAnswerAlone(t *testing.T) {
	o, server := setUp(t, mt.Anthropic, "", mt.Reply{Text: "Looking.", Calls: []llm.ToolCall{shell("pwd")}}, mt.Text("**Fine**\x1b[2J."), mt.Text("Again."))
	r := o.Pipe("\uFEFFthe diff", "agent", "-m", "review").Want(0)
	if r.Stdout != "**Fine**.\n" || r.Stderr != "Looking.\n• shell pwd\n" || lastRequest(server).Messages[0].Text != "review\n\nthe diff" {
		t.Errorf("stdout is %q, stderr %q and the message %q", r.Stdout, r.Stderr, lastRequest(server).Messages[0].Text)
	}
	var got struct{ Response, Model string }
	if err := json.Unmarshal([]byte(o.Pipe("hi", "agent", "--json").Want(0).Stdout), &got); err != nil || got.Response != "Again." || got.Model != mt.DefaultModel {
		t.Errorf("--json gives %+v, %v", got, err)
	}
	o.Run("agent").Want(2, "there is no message")
}
