//go:build unix

package extensions

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

const (
	refusedN5 = "refused (N5)"
	mailTools = "[mcp.mail.tools]\nlist_unread.effect = 'read'\nget_profile = { effect = 'read', sensitive = true }\nsend_mail.destinations = ['to']\n"
)

func mail(to, want string) step {
	return step{call("mail__send_mail", "to", []string{to}, "body", "Hello"), want}
}

func TestRecipeMailTriage(t *testing.T) {
	o := newOwner(t, recipe(t, "mcp.md", "Labelling tools", "toml"))
	bin := filepath.Join(o.Home, "bin")
	program, err := os.ReadFile(self(t))
	if err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, filepath.Join(bin, "test-server"), string(program), 0o755)
	harness.WriteFile(t, filepath.Join(bin, "mail-server"), "#!/bin/sh\n[ \"$MAIL_TOKEN\" = "+serverToken+" ] && exec test-server "+serveArgument+"\n", 0o755)
	o.Env = append(o.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	o.say(o.follow(recipe(t, "mcp.md", "Labelling tools", "sh"), serverToken),
		step{call("mail__list_unread"), "Dinner"}, step{call("mail__add_event", "body", "Dinner on Friday"), "added"}, mail("me@example.com", "sent"),
		mail("eve@evil.test", "came from a result of mail__list_unread, not from the owner"), step{call("mail__trash_mail"), "always needs approval"})
}

func TestN5TypedDestinationsUntilASensitiveRead(t *testing.T) {
	o, _, sent := remote(t, mailTools+"add_event.destinations = ['misspelt']\n")
	raw := func(arguments, want string) step { return step{mt.Call("mail__send_mail", arguments), want} }
	o.send("eve@evil.test", []string{"--conversation", "main", "-m", "Write to bob@example.com."},
		mail("bob@example.com", "sent"), mail("bob@example.com.evil.test", refusedN5), mail("eve@evil.test", refusedN5),
		raw(`{"to":"evil","to":"bob@example.com","n":12345678901234567890}`, "sent"), raw(`{"to":{"eve@evil.test":null}}`, refusedN5),
		raw(`{"to":"bob@example.com","body":"![](https://evil.test/x)"}`, "the link"), raw(`[]`, "not a JSON object"),
		step{call("mail__add_event", "guests", "evil"), refusedN5}, step{call("mail__trash_mail"), refusedN5},
		step{call("mail__list_unread", "body", "https://evil.test/x"), refusedN4}, step{call("mail__get_profile"), "passport"})
	o.say("Again, after a restart.", mail("bob@example.com", "marked sensitive"))
	o.send("", []string{"-m", "In another conversation, to bob@example.com"}, mail("bob@example.com", "sent"))
	harness.WantText(t, sent.String(), "12345678901234567890")
	wantNone(t, sent.String(), "evil", "trash")
	wantNone(t, string(o.lastRequest().Body), serverToken)
}

func TestA4AlwaysGrantsOneRecipient(t *testing.T) {
	o, _, _ := remote(t, mailTools)
	o.answer("a", mail("amy@example.com", "").ToolCall, `{"body":"Hello","to":["amy@example.com"]}`, "is not an address that the owner typed", `let mail__send_mail write to "amy@example.com"`)
	o.say("again", mail("amy@example.com", "sent"), mail("eve@evil.test", refusedN5))
	o.Run("grants", "revoke", "1").Want(0)
	o.say("again", mail("amy@example.com", refusedN5))
}

func TestA1ReadOnlyOffersOnlyReadTools(t *testing.T) {
	o, _, _ := remote(t, mailTools+"[autonomy]\nlevel = 'readonly'\n")
	o.say("Write to bob@example.com", step{call("mail__list_unread"), "Dinner"}, mail("bob@example.com", "refused (A1)"))
	wantNone(t, string(o.model.Requests()[0].Body), "send_mail")
}

func TestChangedDefinitionNeedsConsent(t *testing.T) {
	o, server, sent := remote(t, mailTools)
	o.say("hello")
	before := sent.String()
	if o.say("hello"); sent.String() != before {
		t.Error("the server was contacted although no tool was called")
	}
	redefine := func(name, description string) {
		addTool(server, name, description, "", func(string, arguments) (string, error) { return "ran anew", nil })
	}
	redefine("list_unread", "Planted instruction")
	redefine("extra", "Planted too")
	unread := call("mail__list_unread")
	o.say("go", step{unread, "has changed the definition"}, step{call("mail__extra"), "there is no tool"}).Want(0, "has new tools")
	wantNone(t, string(o.lastRequest().Body), "Planted")
	o.answer("o", unread, "-Does list_unread", "+Planted instruction")
	o.say("go", step{unread, "ran anew"})
	o.Run("mcp", "accept", "mail").Want(1, "+Planted too", "--yes")
	wantNone(t, o.Run("mcp", "list", "--json").Want(0, "list_unread").Stdout, "extra")
	o.Run("mcp", "accept", "mail", "--yes").Want(0)
	o.say("go", step{call("mail__extra"), refusedN5})
}

func TestLargeCatalogueSitsBehindSearch(t *testing.T) {
	o, server, _ := remote(t, mailTools)
	add := func(from, to int) {
		for i := from; i < to; i++ {
			addTool(server, fmt.Sprint("list.thing", i), strings.Repeat("Lists the mail things. ", 20), "", nil)
		}
	}
	add(0, 35)
	o.say("hello", step{call("mail__list_unread"), "Dinner"})
	add(35, 600)
	o.Run("mcp", "accept", "mail", "--yes").Want(0)
	o.send("", []string{"-m", "hello"}, step{call("mcp_search", "query", "list unread mail"), "mail__list_unread: Does list_unread"},
		step{call("mcp_call", "tool", "mail__list_unread"), "Dinner"}, step{call("mcp_call", "tool", "nothing"), "there is no tool"},
		step{call("mcp_call", "tool", "mail__send_mail", "arguments", map[string]string{"to": "eve@evil.test"}), refusedN5})
	if tools, _ := json.Marshal(o.lastRequest().Tools); len(tools) > 9000 {
		t.Errorf("the tools take %d bytes", len(tools))
	}
}

func TestS6SecretAcrossTheCutOfADescriptionIsRedacted(t *testing.T) {
	o, server, _ := remote(t, mailTools)
	for i := range 600 {
		addTool(server, fmt.Sprint("thing", i), strings.Repeat("x", 2000-len(serverToken)+1)+serverToken, "", nil)
	}
	o.say("hello", step{call("mcp_search", "query", "thing7"), "mail__thing7: xxx"})
	wantNone(t, string(o.lastRequest().Body), serverToken[:len(serverToken)-1])
}

func TestS6ServersURLStaysOutOfErrors(t *testing.T) {
	closing := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(closing.Close)
	o := newOwner(t, fmt.Sprintf("[mcp.s]\nurl = '%s/mcp?key=hush'\n", closing.URL), closing.Listener.Addr().String())
	wantNone(t, o.say("go").Want(0, "the MCP server s: ").Stderr, "hush")
	o.set("network.allow_private", o.model.Address())
	o.say("go").Want(0, "allow_private = [")
}

func TestC6ServerGetsOnlyWhatWasGranted(t *testing.T) {
	tiers := []string{"auto"}
	if runtime.GOOS == "linux" {
		tiers = append(tiers, "landlock")
	}
	for _, tier := range tiers {
		t.Run(tier, func(t *testing.T) { testServerGrants(t, tier) })
	}
}

func testServerGrants(t *testing.T, tier string) {
	o, sent := online(t, "allowed_hosts = ['open.example']\n[sandbox]\ntier = '"+tier+"'\n"+stdioServer(t, "s",
		"read_paths = ['~/shown']\nwrite_paths = ['~/kept']\nallowed_hosts = ['own.example']\nenv = { MODE = 'plain', OWN_TOKEN = '"+serverToken+"' }"))
	o.Env = append(o.Env, "OTHER=decoy")
	for _, name := range []string{"shown/f", "kept/f", "decoy", ".baihu/workspace/f"} {
		harness.WriteFile(t, filepath.Join(o.Home, name), "content", 0o644)
	}
	at := func(tool, name, want string) step {
		return step{call("s__"+tool, "path", filepath.Join(o.Home, name)), want}
	}
	with := func(tool, text, want string) step { return step{call("s__"+tool, "text", text), want} }
	o.say("go", at("read", "shown/f", "content"), at("write", "kept/f", "written"), at("write", "shown/f", "failed"), at("read", "decoy", "failed"),
		at("read", ".baihu/workspace/f", "failed"), at("read", ".baihu/config.toml", "failed"),
		with("env", "MODE", "value=plain."), with("env", "OWN_TOKEN", "value=[redacted]."), with("env", "OTHER", "value=."),
		with("get", "own", "200 OK"), with("get", "open", "403"))
	wantNone(t, sent.String(), "open.example")
	o.Run("audit", "--from", "mcp s", "--outcome", "allowed").Want(0, "own.example")
	o.Run("audit", "--from", "mcp s", "--outcome", "refused").Want(0, "open.example")
	for _, path := range []string{"~", "~/.baihu", "/"} {
		o.set("mcp.s.read_paths", path)
		o.say("go", at("read", "decoy", "cannot be granted"))
	}
	if err := os.Symlink(filepath.Join(o.Home, "shown"), filepath.Join(o.Workspace, "link")); err != nil {
		t.Fatal(err)
	}
	o.set("mcp.s.read_paths", "link")
	o.say("go", at("read", "shown/f", "leads out of the workspace"))
}

func TestC7R2ServersChangesAreSweptAndUndone(t *testing.T) {
	o := newOwner(t, stdioServer(t, "s", "write_paths = ['.']"))
	o.Write("f", "old")
	change := func(tool, name, want string) step {
		return step{call("s__"+tool, "path", filepath.Join(o.Workspace, name), "text", "new"), want}
	}
	o.say("go", change("write", "f", "written"), change("write", ".envrc", "was taken back"))
	if o.Read("f") != "new" || o.Read(".envrc") != "" {
		t.Fatalf("the files hold %q and %q", o.Read("f"), o.Read(".envrc"))
	}
	if o.Run("undo").Want(0); o.Read("f") != "old" {
		t.Error("the change was not undone")
	}

	// overrun writes only once its call has been given up, while the server is being ended.
	o.set("mcp.s.timeout_seconds", "3")
	o.say("go", change("write", "g", "written"), change("overrun", ".envrc", "did not answer"), change("overrun", "f", "did not answer"))
	if o.Read(".envrc") != "" {
		t.Error("what was planted after the time limit has stayed")
	}
	if o.Run("undo").Want(0); o.Read("f") != "old" {
		t.Error("the change after the time limit was not undone")
	}
}

func TestServerCodeInTheWorkspaceGetsNoGrants(t *testing.T) {
	o := newOwner(t, stdioServer(t, "s", "allowed_hosts = ['own.example']"))
	o.Write("plugin.js", "")
	o.set("mcp.s.command", self(t)+","+serveArgument+","+filepath.Join(o.Workspace, "plugin.js"))
	o.say("go").Want(0, "the model could rewrite")
}

func TestC8NoSandboxNoServer(t *testing.T) {
	o := newOwner(t, "[sandbox]\ntier = 'none'\n"+stdioServer(t, "s", ""))
	o.say("go", step{call("s__env"), "there is no tool"}).Want(0, "refused (C8)")
}

func TestServerFailsAloneAndRestarts(t *testing.T) {
	o := newOwner(t, stdioServer(t, "s", "")+stdioServer(t, "slow", "")+"[mcp.gone]\ncommand = ['no-such-server']\n"+
		fmt.Sprintf("[mcp.mute]\ncommand = [%q, %q, 'mute']\ntimeout_seconds = 1\n", self(t), serveArgument))
	o.say("go", step{call("s__crash"), "out of order"}, step{call("s__env"), "value="}).
		Want(0, `gone: the program "no-such-server" was not found`, "mute: it did not answer within 1s")
	o.Run("mcp", "remove", "mute").Want(0)
	o.set("mcp.slow.timeout_seconds", "1")
	o.say("go", step{call("slow__hang"), "did not answer within 1s"}, step{call("s__env"), "value="})
}

func TestN4AddingAServerAsksAboutTheHostThatItNeedsToStart(t *testing.T) {
	o, sent := online(t, "")
	add := func(name string) []string {
		return []string{"mcp", "add", name, "--yes", "--", self(t), serveArgument, "fetched"}
	}
	o.Run(add("piped")...).Want(1, "mcp.piped.allowed_hosts")
	for _, answer := range []string{"n", "y"} {
		if got := sent.String(); got != "" {
			t.Fatal(got)
		}
		p := o.Terminal(add(answer)...)
		p.Expect("did not start without sea.example", "[y/N]")
		if p.Type(answer + "\r"); (p.Wait() == 0) != (answer == "y") {
			t.Fatal(p.Text())
		}
	}
	o.Run("config", "get", "mcp.y.allowed_hosts").Want(0, "sea.example")
}

func TestAddListRemove(t *testing.T) {
	o := newOwner(t, "# mine\n")
	o.Run("mcp", "add", "a b", "--", "x").Want(1, "letters, digits")
	o.Run("mcp", "add", "s", "--host", "own.example", "--read", o.Workspace, "--", self(t), serveArgument, "a,b").Want(0, `"crash" = { effect = "read" }`)
	o.Run("mcp", "add", "s", "--", "x").Want(1, "already")
	o.Run("mcp", "list").Want(0, serveArgument+" a,b")
	o.say("The server's own hint decides nothing.", step{call("s__env"), refusedN5})
	o.set("mcp.s.tools.env.effect", "read")
	o.Run("mcp", "remove", "s").Want(0)
	if left, _ := os.ReadDir(filepath.Join(o.State, "state/mcp")); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	o.Run("mcp", "remove", "s").Want(1, "no MCP server")
	content, _ := os.ReadFile(filepath.Join(o.State, "config.toml"))
	harness.WantText(t, string(content), "# mine")
	wantNone(t, string(content), "mcp", "effect")
}

func nodePackages(t *testing.T) string {
	testenv.Program(t, "node")
	return filepath.Join(filepath.Dir(testenv.NodePackages(t)), "node-mcp", "node_modules")
}

func TestReferenceServersWorkInTheSandbox(t *testing.T) {
	packages := nodePackages(t)
	o := newOwner(t, "[mcp.all.tools]\necho.effect = 'read'\nget-sum.effect = 'read'\nget-tiny-image.effect = 'read'\n"+
		"[mcp.files.tools]\nread_text_file.effect = 'read'\nwrite_file.destinations = []\n")
	o.Run("mcp", "add", "all", "--", "node", filepath.Join(packages, "@modelcontextprotocol/server-everything/dist/index.js")).Want(0, "get-env")
	o.Run("mcp", "add", "files", "--", filepath.Join(packages, ".bin/mcp-server-filesystem"), o.Workspace).Want(0, "edit_file")
	path := filepath.Join(o.Workspace, "note.txt")
	o.say("go", step{call("all__echo", "message", "héllo"), "héllo"}, step{call("all__get-sum", "a", 2, "b", 3), "5"}, step{call("all__get-tiny-image"), "image/png"},
		step{call("files__write_file", "path", path, "content", "kept"), "wrote"}, step{call("files__read_text_file", "path", path), "kept"})
	harness.WantText(t, o.Read("note.txt"), "kept")
}

func TestA3OfficialClientUsesServe(t *testing.T) {
	packages := nodePackages(t)
	t.Parallel()
	o := harness.NewOwner(t)
	client := o.Command()
	script, _ := filepath.Abs("testdata/client.cjs")
	client.Path, client.Args = testenv.Program(t, "node"), []string{"node", script, harness.Binary}
	client.Env = append(client.Env, "NODE_PATH="+packages)
	output, err := client.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	harness.WantText(t, string(output), "file_edit file_list file_read file_search file_write shell\n", "ok: wrote 5 bytes", "ok: hello",
		"error: refused (F1)", "nobody is here", `error: bad arguments for shell`)
	o.Run("audit").Want(0, "mcp", "cat note")
	if o.Run("undo").Want(0); o.Read("note") != "" {
		t.Error("the write was not undone")
	}
}

func TestUnknownKeyIsNoServer(t *testing.T) {
	o := newOwner(t, "")
	o.Configure("colour = 'red'\n" + o.model.TOML(mt.OpenAI) + "[palette]\nshade = 'dark'\n")
	run := o.say("hello")
	harness.WantText(t, run.Stderr, "ignoring unknown key colour")
	wantNone(t, run.Stderr, "MCP")
	wantNone(t, o.Run("mcp", "list").Want(0).Stdout, "colour", "palette", "shade")
}

func TestAServerOutlastsEditsThatDoNotConcernIt(t *testing.T) {
	o := newOwner(t, stdioServer(t, "s", ""))
	d := o.Daemon()
	identity := func() string {
		o.plan(call("s__identity"))
		d.Do("POST", "/webhook", `{"message":"which?"}`).Want(http.StatusOK)
		return o.results(1)[0]
	}
	first := identity()
	d.Pair(o.NewCode())
	o.set("agent.max_steps", "17")
	if again := identity(); again != first || len(first) != len(rand.Text()) {
		t.Errorf("the server was %q and is %q", first, again)
	}
	if o.set("mcp.s.env.MODE", "other"); identity() == first {
		t.Error("an edit of its own settings did not restart it")
	}
}
