//go:build linux

// Package mail tests mail and calendars through the binary, against real servers.
package mail

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

// owner has a mailbox, a calendar, and a model that does whatever the test says.
type owner struct {
	*harness.Owner
	mailbox
	model *mt.Server

	mu    sync.Mutex
	steps []step
	// failure, unless it is 0, is the status that the model answers with once the steps have run out.
	failure int
}

// step makes a reply's calls from the results of the turn so far.
type step func(results string) []llm.ToolCall

func just(calls ...llm.ToolCall) step { return func(string) []llm.ToolCall { return calls } }

// newOwner has no account yet. settings are added to the configuration.
func newOwner(t testing.TB, settings string, private ...string) *owner {
	startServers(t)
	if test, isTest := t.(*testing.T); isTest {
		test.Parallel()
	}
	o := &owner{Owner: harness.NewOwner(t), mailbox: newMailbox(t)}
	o.model = mt.StartScript(t, o.reply, mt.Options{})
	o.Env = append(o.Env, "SSL_CERT_FILE="+servers.dir+"/cert.pem", "TZ=Europe/Berlin")
	addresses := strings.Join(append(private, o.model.Address()), `", "`)
	o.Configure(strings.Replace(o.model.TOML(mt.OpenAI), `["`+o.model.Address(), `["`+addresses, 1) + settings)
	return o
}

func (o *owner) addMail(address string, more ...string) *owner {
	o.T.Helper()
	args := []string{"mail", "add", address, "--imap", "imap://" + servers.imap, "--smtp", "smtp://" + servers.smtp, "--allow-private"}
	o.Pipe(password, append(args, more...)...).Want(0, "Reading and sending both work")
	return o
}

func (o *owner) addCalendar() *owner {
	o.T.Helper()
	o.dav("MKCALENDAR", "", "")
	o.Pipe(password, "calendar", "add", "http://"+servers.caldav, "--username", o.address, "--allow-private").Want(0, "Added home")
	return o
}

// withMail is an owner whose mail is connected.
func withMail(t testing.TB, settings string, private ...string) *owner {
	o := newOwner(t, settings, private...)
	return o.addMail(o.address)
}

func results(r mt.Request) (text string) {
	for _, message := range slices.Backward(r.Messages) {
		if message.Role == llm.User {
			break
		} else if message.Role == llm.Tool {
			text = message.Text + "\n" + text
		}
	}
	return text
}

func (o *owner) reply(r mt.Request) mt.Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case strings.HasPrefix(r.Last().Text, "the helper has started"): // The steps that are left are the helper's.
		return mt.Text("Started.")
	case len(o.steps) == 0 && o.failure != 0:
		return mt.Reply{Status: o.failure, Error: "no"}
	case len(o.steps) == 0:
		return mt.Text("Done.")
	}
	next := o.steps[0]
	o.steps = o.steps[1:]
	return mt.Calls(next(results(r))...)
}

func (o *owner) plan(steps ...step) { o.planToFail(0, steps...) }

func (o *owner) planToFail(status int, steps ...step) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.steps, o.failure = steps, status
}

func (o *owner) lastRequest() mt.Request {
	requests := o.model.Requests()
	return requests[len(requests)-1]
}

// call takes the names and values of its arguments in turn.
func call(tool string, pairs ...any) llm.ToolCall {
	fields := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		fields[fmt.Sprint(pairs[i])] = pairs[i+1]
	}
	arguments, _ := json.Marshal(fields)
	return mt.Call(tool, string(arguments))
}

// say runs a turn of the conversation "main" with nobody to approve, and returns its results, and then what baihu printed.
func (o *owner) say(words string, calls ...llm.ToolCall) string {
	o.T.Helper()
	o.plan(just(calls...))
	run := o.Run("agent", "--conversation", "main", "-m", words).Want(0)
	return results(o.lastRequest()) + regexp.MustCompile(`(?s)ran without asking.*`).FindString(run.Stderr)
}

// do makes one call, whose result must have the texts.
func (o *owner) do(c llm.ToolCall, texts ...string) string {
	o.T.Helper()
	got := o.say("go on", c)
	harness.WantText(o.T, got, texts...)
	return got
}

// answer makes one call on a terminal, and answers its question, which must have the texts.
func (o *owner) answer(keys string, c llm.ToolCall, texts ...string) string {
	o.T.Helper()
	o.plan(just(c))
	p := o.Terminal("agent", "--conversation", "main", "-m", "go on")
	p.Expect("[N]o: ")
	harness.WantText(o.T, strings.Join(strings.Fields(p.Text()), " "), texts...)
	if p.Type(keys + "\r"); p.Wait() != 0 {
		o.T.Fatal(p.Text())
	}
	return results(o.lastRequest())
}

func ids(text string) (all []string) {
	for _, found := range regexp.MustCompile(`id: (\S+)`).FindAllStringSubmatch(text, -1) {
		all = append(all, found[1])
	}
	return all
}

// find returns the IDs that a search gives, newest first.
func (o *owner) find(query string) []string {
	o.T.Helper()
	return ids(o.do(call("mail_search", "query", query), "id: "))
}

func wantNone(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) {
			t.Errorf("%q is in:\n%.3000s", text, got)
		}
	}
}

func wantEqual(t testing.TB, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got:\n%.4000v\nwant:\n%.4000v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// mailbox is a user at the servers, as their files show it.
type mailbox struct {
	t       testing.TB
	address string
}

var (
	numbers atomic.Int64
	users   sync.Mutex
)

func newMailbox(t testing.TB) mailbox {
	m := mailbox{t, fmt.Sprintf("me%d@example.org", numbers.Add(1))}
	for _, folder := range []string{"", "cur", "new", "tmp"} {
		makeFolder(t, filepath.Join(m.dir(), folder))
	}
	users.Lock()
	defer users.Unlock()
	file, err := os.OpenFile(servers.dir+"/users", os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	fmt.Fprintf(file, "%s:%s\n", m.address, password)
	return m
}

func (m mailbox) dir() string { return filepath.Join(servers.dir, "mail", m.address) }

// deliver puts a message in the inbox. rest is further headers, an empty line and the body.
func (m mailbox) deliver(from, subject, rest string) {
	n := 1_000_000_000 + numbers.Add(1)
	name, text := fmt.Sprintf("%d.test", n), fmt.Sprintf("From: %s\nTo: %s\nSubject: %s\nMessage-ID: <%d@example.net>\n%s\n", from, m.address, subject, n, rest)
	harness.WriteFile(m.t, filepath.Join(m.dir(), "tmp", name), text, 0o644)
	if err := os.Rename(filepath.Join(m.dir(), "tmp", name), filepath.Join(m.dir(), "new", name)); err != nil {
		m.t.Fatal(err)
	}
}

// state has a line for each message: its folder, subject and flags.
func (m mailbox) state() string {
	var lines []string
	for _, pattern := range []string{"/[cn][ue][rw]/*", "/.*/[cn][ue][rw]/*"} {
		files, _ := filepath.Glob(m.dir() + pattern)
		for _, file := range files {
			content, _ := os.ReadFile(file)
			folder := strings.NewReplacer(m.address, "INBOX", ".Entw&APw-rfe", "Drafts", ".Gesendet", "Sent", ".", "").Replace(filepath.Base(filepath.Dir(filepath.Dir(file))))
			_, flags, _ := strings.Cut(file, ":2,")
			lines = append(lines, strings.TrimSpace(folder+": "+regexp.MustCompile(`(?m)^Subject: ([^\r\n]*)`).FindStringSubmatch(string(content))[1]+" "+flags))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// sent is what the SMTP server has taken from the address, in order.
func (m mailbox) sent() (messages []string) {
	files, _ := filepath.Glob(filepath.Join(servers.dir, "sent", m.address+".*"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		messages = append(messages, string(content))
	}
	return messages
}

// dav is another calendar program. With no file, it addresses the user's one calendar.
func (m mailbox) dav(method, file, body string) string {
	m.t.Helper()
	request, _ := http.NewRequest(method, fmt.Sprintf("http://%s/%s/private/%s", servers.caldav, m.address, file), strings.NewReader(body))
	request.SetBasicAuth(m.address, password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		m.t.Fatalf("%s %s: %s %s", method, file, response.Status, content)
	}
	return strings.ReplaceAll(string(content), "\r\n ", "")
}

func event(uid, lines string) string {
	return strings.ReplaceAll("BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:test\nBEGIN:VEVENT\nUID:"+uid+"\nDTSTAMP:20270101T000000Z\n"+lines+"\nEND:VEVENT\nEND:VCALENDAR\n", "\n", "\r\n")
}
