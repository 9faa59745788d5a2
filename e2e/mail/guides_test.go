//go:build linux

package mail

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/shell"

	"baihu/e2e/channels"
	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

// reader follows the manual's guides, and takes each command and message from their blocks in turn.
type reader struct {
	*owner
	chat  channels.Chat
	app   string
	lines []string
	sent  int
}

func (r *reader) follow(guide string, steps func()) {
	page, err := os.ReadFile("../../docs/guides/" + guide)
	if err != nil {
		r.T.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)\n```").FindAllStringSubmatch(string(page), -1) {
		r.lines = append(r.lines, strings.Split(strings.ReplaceAll(block[1], "me@example.com", r.address), "\n")...)
	}
	if steps(); len(r.lines) > 0 {
		r.T.Fatalf("these lines of %s were not followed: %q", guide, r.lines)
	}
}

func (r *reader) next() (line string) {
	line, r.lines = r.lines[0], r.lines[1:]
	return line
}

// arguments are those of the next line, which must start this program.
func (r *reader) arguments(program string) []string {
	words, err := shell.Fields(r.next(), func(name string) string { return map[string]string{"HOME": r.Home}[name] })
	if err != nil || words[0] != program {
		r.T.Fatalf("%q is no call of %s: %v", words, program, err)
	}
	return words[1:]
}

// start runs the next command on a terminal. dialogue is each prompt and its answer in turn.
func (r *reader) start(dialogue ...string) *harness.Process {
	p := r.Terminal(r.arguments("baihu")...)
	for i := 0; i < len(dialogue); i += 2 {
		p.Expect(dialogue[i])
		p.Type(dialogue[i+1] + "\r")
	}
	return p
}

func (r *reader) finish(p *harness.Process, texts ...string) {
	r.T.Helper()
	if p.Wait() != 0 {
		r.T.Fatal(p.Text())
	}
	harness.WantText(r.T, p.Text(), texts...)
}

// write sends the bot a message, and waits for a text.
func (r *reader) write(message, awaited string, steps ...step) {
	r.T.Helper()
	r.plan(steps...)
	r.sent++
	r.await(awaited, func() { r.chat.Say(r.sent, message) })
}

func (r *reader) await(text string, cause func()) {
	r.T.Helper()
	before := strings.Count(r.chat.Shown(), text)
	cause()
	harness.Eventually(r.T, "the chat shows "+text, func() bool { return strings.Count(r.chat.Shown(), text) > before })
}

const brokenSum = "test $((2 - 2)) = 4\n"

func mend(test string) step {
	return just(call("file_edit", "path", "sum.sh", "old_text", "2 - 2", "new_text", "2 + 2"),
		call("shell", "command", test+" && git add . && git commit -qm Mended && git show"))
}

func (r *reader) wantUndone() {
	r.T.Helper()
	content, _ := os.ReadFile(r.app + "/sum.sh")
	log, _ := exec.Command("git", "-C", r.app, "log", "--oneline").Output() // It fails with no commit.
	wantEqual(r.T, string(content)+string(log), brokenSum)
}

func TestGuides(t *testing.T) {
	r := &reader{chat: channels.NewChat(t, "telegram"), owner: newOwner(t, "")}
	t.Cleanup(func() { t.Log("the chat:\n" + r.chat.Shown()) })
	if !strings.HasPrefix(r.Run("policy", "check", "ls").Stdout, "allow") {
		t.Skip("needs a kernel sandbox")
	}
	if err := os.RemoveAll(r.State); err != nil {
		t.Fatal(err)
	}
	r.app = filepath.Join(r.Home, "code", "app")
	harness.WriteFile(t, r.app+"/sum.sh", brokenSum, 0o644)
	if output, err := exec.Command(testenv.Program(t, "git"), "init", r.app).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	r.follow("code.md", r.workOnCode)
	r.follow("phone.md", r.setUpBot)
	r.follow("mail.md", r.setUpBriefing)
}

func (r *reader) workOnCode() {
	wantEqual(r.T, r.arguments("go"), "[install ./cmd/baihu]") // The harness has built it.
	r.finish(r.start("Provider: ", r.model.URL, "API key", mt.DefaultKey, "Model (", mt.DefaultModel, "[y/N] ", "y"), "Saved")
	r.finish(r.start())

	folder := r.arguments("cd")[0]
	r.Prepare = func(cmd *exec.Cmd) { cmd.Dir = folder }
	r.plan(mend("sh sum.sh"))
	chat := r.start("> ", r.lines[1], "[N]o: ", "b")
	r.next()
	for _, exchange := range [][3]string{{"Done.", "> ", r.next()}, {"+test $((2 + 2))", "> ", r.next()}, {"Undo it?", "]", "y"}, {"Took back", "> ", "/exit"}} {
		chat.Expect(exchange[0], exchange[1])
		chat.Type(exchange[2] + "\r")
	}
	r.finish(chat)
	harness.WantText(r.T, results(r.lastRequest()), "Mended")
	r.wantUndone()

	chat = r.start("> ", "And now?")
	chat.Expect("Done.", "> ")
	chat.Type("/exit\r")
	r.finish(chat)
	harness.WantText(r.T, string(r.lastRequest().Body), "The tests fail")
	r.Run("undo", "--list").Want(0, "The tests fail")
	r.Prepare = nil
	wantNone(r.T, r.Run("undo", "--list").Want(0).Stdout, "The tests fail")
}

func (r *reader) setUpBot() {
	r.Run("config", "set", "channels_config.telegram.api_url", "http://"+r.chat.Address).Want(0)
	r.Run("config", "set", "network.allow_private", r.model.Address()+","+r.chat.Address).Want(0)
	adding := r.start("): ", r.chat.Token)
	r.write("/start "+adding.Line("code: "), "That is the code")
	r.finish(adding, "is now the owner")

	// These stand in for systemd, and the test starts the daemon in its place.
	harness.WriteFile(r.T, r.Home+"/bin/systemctl", "#!/bin/sh\n[ $2 = restart ] && echo running >~/state\ncat ~/state 2>/dev/null || true\n", 0o755)
	harness.WriteFile(r.T, r.Home+"/bin/loginctl", "#!/bin/sh\necho yes\n", 0o755)
	r.Env = append(r.Env, "PATH="+r.Home+"/bin:"+os.Getenv("PATH"))
	installing := r.start()
	installing.Expect("Installed")
	r.UnpairedDaemon()
	r.finish(installing, "The service is running")

	r.write(r.next(), "Done.", just(call("memory_store", "content", "Anna is allergic to peanuts")))
	r.Run("memory", "list").Want(0, "peanuts")
	r.write(r.next(), "Done.", just(call("schedule", "action", "add", "kind", "reminder", "text", "Take the bread out", "at", "40m")))
	r.Run("cron", "list").Want(0, r.chat.To, "Take the bread out")

	r.finish(r.start())
	r.write(r.next(), "Done.", mend("sh sum.sh"))
	r.write(r.next(), "+test $((2 + 2))")
	r.write(r.next(), "Took back")
	r.wantUndone()
}

func (r *reader) setUpBriefing() {
	// The mail's domain is reached through a proxy that knows only the servers of the test.
	radicale := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: servers.caldav})
	autoconfig := tlsSite(r.T, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<clientConfig><emailProvider>
<incomingServer type="imap"><hostname>mail.example.org</hostname><port>993</port><socketType>SSL</socketType></incomingServer>
<outgoingServer type="smtp"><hostname>mail.example.org</hostname><port>465</port><socketType>SSL</socketType></outgoingServer></emailProvider></clientConfig>`)
	}))
	r.Run("config", "set", "network.proxy", proxyTo(r.T, map[string]string{
		"autoconfig.example.org:443": autoconfig, "example.org:443": tlsSite(r.T, radicale), "mail.example.org:993": servers.imaps, "mail.example.org:465": servers.smtps,
	})).Want(0)
	r.deliver("Bob <bob@example.net>", "Dinner", "\nDinner on Friday?")
	r.deliver("news@example.net", "Weekly", "\nNews")
	r.dav("MKCALENDAR", "", "")
	r.dav("PUT", "a.ics", event("a", "SUMMARY:Dentist\nDTSTART:"+time.Now().Add(time.Hour).UTC().Format("20060102T150405Z")))
	r.finish(r.start("assword: ", password), "Reading and sending both work")
	r.finish(r.start("assword: ", password), "Added")

	unread := call("mail_search", "query", "is:unread")
	r.write(r.next(), "moved to Newsletters", just(unread), func(found string) []llm.ToolCall {
		return []llm.ToolCall{call("mail_draft", "reply_to", ids(found)[1], "body", "Yes, gladly."), call("mail_file", "ids", ids(found)[:1], "folder", "Newsletters")}
	})
	r.write(r.next(), "Why I ask", just(call("mail_send", "draft", ids(results(r.lastRequest()))[2])))
	wantEqual(r.T, len(r.mailbox.sent()), 0)
	r.await("Done.", r.chat.Approve)
	harness.WantText(r.T, r.mailbox.sent()[0], "Envelope-To: bob@example.net", "Yes, gladly.")

	r.finish(r.start())
	r.finish(r.start(), "Europe/Berlin")
	r.plan(just(unread, call("calendar_list")))
	r.await("Done.", func() { r.finish(r.start()) })
	harness.WantText(r.T, results(r.lastRequest()), "Dinner on Friday?", "Dentist")
	wantEqual(r.T, strings.Count(r.chat.Shown(), "Why I ask"), 1)
}
