package gateway_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"baihu/e2e/harness"
	"baihu/internal/inbox"
	"baihu/internal/llm"
	"baihu/internal/modeltest"
	"baihu/internal/store"
)

func TestMain(m *testing.M) { harness.Main(m) }

// service is a paired daemon whose model does what the words of a message say:
//
//	run COMMAND  calls the shell, then answers with the result
//	hold         waits for release; after the result, if there is a command
//	half         writes "half N" on the Nth request, and hangs, until release
//	fail         is refused
//
// Anything else is echoed.
type service struct {
	*harness.Daemon
	t        *testing.T
	owner    *harness.Owner
	model    *modeltest.Server
	released chan struct{}
	release  func()
	held     atomic.Int64
}

// prepare does not start the daemon.
func prepare(t *testing.T, toml string) *service {
	s := &service{t: t, owner: harness.NewOwner(t), released: make(chan struct{})}
	s.release = sync.OnceFunc(func() { close(s.released) })
	s.model = modeltest.StartScript(t, s.answer, modeltest.Options{})
	s.owner.Configure(s.model.TOML(modeltest.OpenAI) + toml)
	return s
}

func serve(t *testing.T, toml string) *service {
	t.Parallel()
	return prepare(t, toml).start()
}

func (s *service) start() *service {
	s.Daemon = s.owner.UnpairedDaemon()
	s.Check = func(request *http.Request, response harness.Response) { checkAgainstOpenAPI(s.t, request, response) }
	s.Token = s.Pair(s.owner.NewCode())
	s.t.Cleanup(s.wantNoRace)
	return s
}

func (s *service) wantNoRace() {
	if log := s.Text(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		s.t.Error(log)
	}
}

func (s *service) crash() {
	s.Signal(os.Kill)
	s.wantNoRace()
	s.Daemon = s.Restart()
}

func (s *service) answer(r modeltest.Request) modeltest.Reply {
	var question string
	for _, message := range r.Messages {
		if message.Role == llm.User {
			question = message.Text[strings.LastIndex(message.Text, "\n")+1:]
		}
	}
	words, command, _ := strings.Cut(question, "run ")
	if command != "" && r.Last().Role != llm.Tool {
		arguments, _ := json.Marshal(map[string]string{"command": command})
		return modeltest.Calls(modeltest.Call("shell", string(arguments)))
	}
	select {
	case <-s.released:
	default:
		if strings.Contains(words, "half") {
			return modeltest.Reply{Text: fmt.Sprint("half ", s.held.Add(1)), Hang: true}
		} else if strings.Contains(words, "hold") {
			s.held.Add(1)
			select {
			case <-s.released:
			case <-s.t.Context().Done():
			}
		}
	}
	if words == "fail" {
		return modeltest.Reply{Status: http.StatusBadRequest, Error: "no good with " + r.Key}
	} else if command != "" {
		return modeltest.Text("result: " + r.Last().Text)
	}
	return modeltest.Text("echo: " + question)
}

func (s *service) awaitHeld(count int64) {
	s.t.Helper()
	harness.Eventually(s.t, "the model has been asked", func() bool { return s.held.Load() >= count })
}

func (s *service) send(conversation, text string) int64 {
	s.t.Helper()
	var turn inbox.Turn
	s.Do("POST", "/api/conversations/"+conversation+"/messages", fmt.Sprintf(`{"text":%q}`, text)).Want(202).Decode(&turn)
	return turn.ID
}

// outcome waits for a turn, and returns its answer or its failure.
func (s *service) outcome(id int64) string {
	s.t.Helper()
	var turn inbox.Turn
	harness.Eventually(s.t, "the turn is done", func() bool {
		s.Do("GET", fmt.Sprint("/api/turns/", id), "").Want(200).Decode(&turn)
		return turn.State == inbox.Done
	})
	if failure := turn.Result.Failure; failure != nil {
		return string(failure.Code) + ": " + failure.Message
	}
	return turn.Result.Response
}

func (s *service) wantOutcome(id int64, texts ...string) {
	s.t.Helper()
	harness.WantText(s.t, s.outcome(id), texts...)
}

type message struct {
	ID         int64
	Role, Text string
}

func (s *service) history(conversation, query string) []message {
	s.t.Helper()
	var page struct{ Messages []message }
	s.Do("GET", "/api/conversations/"+conversation+"/messages"+query, "").Want(200).Decode(&page)
	return page.Messages
}

// wantHistory looks at the conversation "a".
func (s *service) wantHistory(want ...string) {
	s.t.Helper()
	var got []string
	for _, m := range s.history("a", "") {
		got = append(got, m.Text)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the history is %q, want %q", got, want)
	}
}

func (s *service) question() string {
	s.t.Helper()
	var open struct{ Approvals []inbox.Approval }
	harness.Eventually(s.t, "a question is open", func() bool {
		s.Do("GET", "/api/approvals", "").Want(200).Decode(&open)
		return len(open.Approvals) > 0
	})
	return "/api/approvals/" + open.Approvals[0].ID
}

func (s *service) store() *store.Store {
	db, err := store.Open(s.owner.State)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(db.Close)
	return db
}

// edit replaces text in config.toml, and so keeps the tokens. It takes pairs of old and new, and saves once.
func (s *service) edit(pairs ...string) {
	s.t.Helper()
	path := filepath.Join(s.owner.State, "config.toml")
	content, err := os.ReadFile(path)
	toml := string(content)
	for pair := range slices.Chunk(pairs, 2) {
		harness.WantText(s.t, toml, pair[0])
		toml = strings.Replace(toml, pair[0], pair[1], 1)
	}
	if harness.WriteFile(s.t, path+".new", toml, 0o600); err != nil || os.Rename(path+".new", path) != nil {
		s.t.Fatal("config.toml could not be replaced")
	}
}

// wantPart waits until `baihu status` says so.
func (s *service) wantPart(name string, healthy bool, detail string) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprintf("status has %s with %v and %q", name, healthy, detail), func() bool {
		var status struct{ Parts []store.Part }
		_ = json.Unmarshal([]byte(s.owner.Run("status", "--json").Stdout), &status)
		return slices.ContainsFunc(status.Parts, func(p store.Part) bool {
			return p.Name == name && p.Healthy == healthy && strings.Contains(p.Detail, detail)
		})
	})
}

// stream reads events as a client would.
type stream struct {
	t      *testing.T
	lines  *bufio.Scanner
	close  func() error
	lastID string
	// messages are the IDs of the messages so far, and text is the reply since the last of them.
	messages []int64
	text     string
}

// follow opens the events of the conversation "a".
func (s *service) follow(lastID string) *stream {
	s.t.Helper()
	client := http.Client{Timeout: harness.Patience + time.Minute}
	response, err := client.Do(s.Request("GET", "/api/conversations/a/events", "", "Last-Event-ID", lastID))
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Fatal(response, err)
	}
	s.t.Cleanup(func() { response.Body.Close() })
	events := &stream{t: s.t, lines: bufio.NewScanner(response.Body), close: response.Body.Close}
	events.until("ready", "")
	return events
}

// until reads up to an event with a name and a text in its data.
func (e *stream) until(name, text string) {
	e.t.Helper()
	var event string
	for e.lines.Scan() {
		switch field, value, _ := strings.Cut(e.lines.Text(), ": "); field {
		case "event":
			event = value
		case "id":
			e.lastID = value
		case "data":
			checkEventAgainstOpenAPI(e.t, event, value)
			if event == "message" || event == "text" {
				var m message
				_ = json.Unmarshal([]byte(value), &m)
				if e.text += m.Text; event == "message" {
					e.messages, e.text = append(e.messages, m.ID), ""
				}
			}
			if event == name && (strings.Contains(value, text) || event == "text" && strings.Contains(e.text, text)) {
				return
			}
		}
	}
	e.t.Fatalf("the stream ended before %s with %q: %v", name, text, e.lines.Err())
}

func (e *stream) wantEnd() {
	e.t.Helper()
	for e.lines.Scan() {
	}
	if err := e.lines.Err(); err != nil {
		e.t.Fatalf("the stream did not end: %v", err)
	}
}
