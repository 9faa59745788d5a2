//go:build unix

package channels

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/gorilla/websocket"

	"baihu/e2e/harness"
)

// service is a stand-in for a chat service. It fails the test when baihu breaks one of its rules.
type service interface {
	base() *stand
	// deliver gets a message to baihu. To deliver one again is a redelivery.
	deliver(inbound)
	tap(from, data string)
	// chatOf is where the answer to a message belongs.
	chatOf(inbound) string
}

// inbound is what a user sends.
type inbound struct {
	id                                         int
	from, text, quoted                         string
	group, mention, thread, forwarded, sticker bool
	file                                       *attachment
	// edits is the message that now has this text.
	edits *inbound
	// place is a location of this name, at 37.461198, -122.216439.
	place string
}

const latitude, longitude = 37.461198, -122.216439

type attachment struct {
	name  string
	data  []byte
	voice bool
	// size, if set, is claimed in place of the true one.
	size int
}

func (a *attachment) claimed() int { return max(a.size, len(a.data)) }

// posted is a message from baihu.
type posted struct {
	id, chat string
	// raw is in the service's markup, and text is what a user sees.
	raw, text string
	buttons   map[string]string
	fileName  string
	file      []byte
	edits     int
	deleted   bool
}

// stand is what the stand-ins share.
type stand struct {
	t                                        testing.TB
	server                                   *httptest.Server
	name, allowlist, owner, other, handle    string
	credentials                              [][2]string
	hasGroups, edits, hasSocket, quotesTexts bool
	// gateway is the daemon's address.
	gateway atomic.Pointer[string]
	// client, unless it is nil, is the way to the gateway.
	client *http.Client
	// accepted has a value after each message that is posted.
	accepted chan struct{}

	revoked                      atomic.Bool
	typing, downloads, attempted atomic.Int64
	// The attempt to post with this number is rate-limited, or is never answered.
	limitAt, hangAt atomic.Int64

	mu           sync.Mutex
	messages     []*posted
	notices      []string
	files        map[string]*attachment
	limitedUntil time.Time
	socket       *websocket.Conn
}

func (s *stand) base() *stand { return s }

func (s *stand) serve(t testing.TB, handler http.Handler) {
	s.t, s.files, s.accepted, s.server = t, map[string]*attachment{}, make(chan struct{}, 1), httptest.NewServer(handler)
	t.Cleanup(func() { s.drop(); s.server.Close() })
}

func (s *stand) token() string { return s.credentials[0][1] }

func (s *stand) socketURL() string {
	return "ws" + strings.TrimPrefix(s.server.URL, "http") + "/socket"
}

// drop cuts every connection without a word.
func (s *stand) drop() {
	s.mu.Lock()
	if s.socket != nil {
		s.socket.Close()
		s.socket = nil
	}
	s.mu.Unlock()
	s.server.CloseClientConnections()
}

// require reports a broken rule.
func (s *stand) require(kept bool, format string, args ...any) {
	if !kept {
		s.t.Errorf(s.name+" would refuse this: "+format, args...)
	}
}

const retryAfter = 2

// admit reports whether an attempt to post goes through. If not, the caller answers with a rate limit.
func (s *stand) admit(r *http.Request) bool {
	n := s.attempted.Add(1)
	if n == s.hangAt.Load() {
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.require(time.Now().After(s.limitedUntil), "a message came before the rate limit had passed")
	if n == s.limitAt.Load() {
		if s.name != "whatsapp" { // It names no time.
			s.limitedUntil = time.Now().Add(retryAfter * time.Second)
		}
		return false
	}
	return true
}

func (s *stand) post(m posted) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.id = strconv.Itoa(len(s.messages) + 1)
	s.messages = append(s.messages, &m)
	select {
	case s.accepted <- struct{}{}:
	default:
	}
	return m.id
}

func (s *stand) change(id string, change func(*posted)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := strconv.Atoi(id)
	if s.require(n > 0 && n <= len(s.messages), "there is no message %q", id); n > 0 && n <= len(s.messages) {
		change(s.messages[n-1])
	}
}

func (s *stand) edit(id string, to posted) {
	s.change(id, func(m *posted) { m.raw, m.text, m.buttons, m.edits = to.raw, to.text, to.buttons, m.edits+1 })
}

func (s *stand) remove(id string) { s.change(id, func(m *posted) { m.deleted = true }) }

func (s *stand) notice(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notices = append(s.notices, text)
}

func (s *stand) all() (messages []posted) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.messages {
		messages = append(messages, *m)
	}
	return messages
}

// shown is all the text that users have been shown.
func (s *stand) shown() string {
	var texts []string
	for _, m := range s.all() {
		texts = append(texts, m.text)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(slices.Concat(texts, s.notices), "\n")
}

// keep makes a message's file ready to be fetched, and returns its ID.
func (s *stand) keep(in inbound) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := fmt.Sprint("77", in.id)
	s.files[id] = in.file
	return id
}

func (s *stand) kept(id string) *attachment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[id]
}

func (s *stand) download(w http.ResponseWriter, r *http.Request) {
	s.downloads.Add(1)
	file := s.kept(r.PathValue("file"))
	if file.data == nil {
		<-r.Context().Done()
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(file.data)
}

// upload reads a file from a form.
func (s *stand) upload(r *http.Request, field string) posted {
	file, header, err := r.FormFile(field)
	if s.require(err == nil, "no file in %s: %v", field, err); err != nil {
		return posted{}
	}
	data, _ := io.ReadAll(file)
	return posted{fileName: header.Filename, file: data}
}

// fenced checks a message in a markup that fences code with backticks.
func (s *stand) fenced(raw string, limit int) string {
	s.require(strings.TrimSpace(raw) != "" && units(raw) <= limit, "a message of %d characters", units(raw))
	s.require(strings.Count(raw, "```")%2 == 0, "a block of code is left open in %q", raw)
	return strings.ReplaceAll(strings.ReplaceAll(raw, "```", ""), "\u200b", "")
}

// outsideFences applies change to what is not in a block of code.
func outsideFences(raw string, change func(string) string) string {
	pieces := strings.Split(raw, "```")
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = change(pieces[i])
	}
	return strings.Join(pieces, "```")
}

func units(text string) int { return len(utf16.Encode([]rune(text))) }

// object is a payload, as the services' documentation shows them.
type object = map[string]any

func answer(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

func (s *stand) decode(r *http.Request, into any) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	s.require(strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") && json.Unmarshal(body, into) == nil, "%s is not the JSON for %s", body, r.URL.Path)
}

func upgrade(w http.ResponseWriter, r *http.Request) *websocket.Conn {
	conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	return conn
}

func (s *stand) write(conn *websocket.Conn, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = conn.WriteJSON(value)
}

// await waits for a message that holds text.
func (s *stand) await(text string) (found posted) {
	s.t.Helper()
	for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		for _, m := range s.all() {
			if strings.Contains(m.text+m.fileName, text) {
				return m
			}
		}
	}
	s.t.Fatalf("%q was not sent; these were:\n%.4000s", text, s.shown())
	return found
}

var backslashed = regexp.MustCompile(`\\([[:punct:]])`)
