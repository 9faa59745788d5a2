//go:build unix

package channels

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
	"baihu/internal/store"
)

func TestMain(m *testing.M) { harness.Main(m) }

// world is an owner with a channel, a model, and in time a daemon.
type world struct {
	service
	*stand
	user   *harness.Owner
	model  *mt.Server
	daemon *harness.Daemon
	// replies holds what the model does for a message. Any other it echoes.
	replies sync.Map
	// private are further addresses for allow_private.
	private []string
	lastID  int
}

func newWorld(t testing.TB, start func(testing.TB) service) *world {
	w := &world{service: start(t)}
	w.stand = w.service.base()
	_, measuring := t.(*testing.B)
	w.model = mt.StartScript(t, func(r mt.Request) mt.Reply {
		if reply, found := w.replies.Load(r.Last().Text); found {
			if script, ok := reply.(func() mt.Reply); ok {
				return script()
			}
			return reply.(mt.Reply)
		}
		if r.Last().Role == llm.Tool {
			return mt.Text("result: " + r.Last().Text)
		}
		return mt.Text("echo: " + r.Last().Text)
	}, mt.Options{Unrecorded: measuring})
	w.user = harness.NewOwner(t)
	return w
}

func eachService(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	for _, s := range stands {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, s.start))
		})
	}
}

// bare is a configuration with the channel's address and no more.
func (w *world) bare() string {
	private := list(append(w.private, w.model.Address(), w.server.Listener.Addr().String())...)
	return strings.Replace(w.model.TOML(mt.OpenAI), list(w.model.Address()), private, 1) + w.section()
}

// configure ends the channel's section with more.
func (w *world) configure(more string, allowed ...string) {
	w.user.Configure(w.bare() + w.settings(allowed...) + more)
}

func (w *world) run(allowed ...string) {
	w.configure("", allowed...)
	w.start()
}

func (w *world) start() {
	w.t.Helper()
	w.launch()
	w.awaitLog(`"msg":"a part is healthy","part":"` + w.name)
}

func (w *world) launch() {
	daemon := w.user.UnpairedDaemon()
	w.daemon = daemon
	w.gateway.Store(&daemon.URL)
	w.t.Cleanup(func() {
		if strings.Contains(daemon.Text(), w.token()) || w.t.Failed() {
			w.t.Errorf("the log, which must hold no token:\n%.6000s", daemon.Text())
		}
	})
}

func (w *world) crash() { w.daemon.Signal(syscall.SIGKILL) }

func (w *world) awaitLog(text string) {
	w.t.Helper()
	harness.Eventually(w.t, "the log has "+text, func() bool { return strings.Contains(w.daemon.Text(), text) })
}

func (w *world) awaitShown(text string, times int) {
	w.t.Helper()
	harness.Eventually(w.t, text+" is shown", func() bool { return strings.Count(w.shown(), text) >= times })
}

// awaitState waits until `baihu channel list` shows each text.
func (w *world) awaitState(texts ...string) {
	w.t.Helper()
	harness.Eventually(w.t, fmt.Sprint("the channel's state has ", texts), func() bool {
		state := w.user.Run("channel", "list", "--json").Want(0).Stdout
		for _, text := range texts {
			if !strings.Contains(state, text) {
				return false
			}
		}
		return true
	})
}

// send delivers a new message, from the owner unless it says otherwise.
func (w *world) send(in inbound) inbound {
	if w.lastID++; in.from == "" {
		in.from = w.owner
	}
	in.id = w.lastID
	w.deliver(in)
	return in
}

func (w *world) say(text string) inbound { return w.send(inbound{text: text}) }

// settle returns once all that the owner sent before has been answered.
func (w *world) settle() {
	w.t.Helper()
	text := fmt.Sprintf("settle%d.", w.lastID)
	w.say(text)
	w.await("echo: " + text)
}

// asked returns the model's requests whose last message holds text.
func (w *world) asked(text string) (requests []mt.Request) {
	for _, r := range w.model.Requests() {
		if strings.Contains(r.Last().Text, text) {
			requests = append(requests, r)
		}
	}
	return requests
}

// typed returns what counts as the owner's own words, in all conversations.
func (w *world) typed() (words string) {
	db, err := store.Open(w.user.State)
	if err != nil {
		w.t.Fatal(err)
	}
	defer db.Close()
	conversations, _ := db.Conversations(0, 100)
	for _, c := range conversations {
		messages, _ := db.MessagesAfter(c.Name, 0, 100)
		for _, m := range messages {
			if m.Typed > 0 {
				words += m.Text[:m.Typed] + "|"
			}
		}
	}
	return words
}

func (w *world) want(got, want any, what string) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %.2000v, want %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func call(tool string, arguments object) llm.ToolCall {
	encoded, _ := json.Marshal(arguments)
	return mt.Call(tool, string(encoded))
}

// guarded is a write that needs approval.
func guarded(path, content string) llm.ToolCall {
	return call("file_write", object{"path": path + "/.envrc", "content": content})
}

// question waits for a message with buttons.
func (w *world) question(after int) (found posted) {
	w.t.Helper()
	harness.Eventually(w.t, "a question is asked", func() bool {
		for _, m := range w.all()[after:] {
			if len(m.buttons) > 0 {
				found = m
			}
		}
		return found.id != ""
	})
	return found
}
