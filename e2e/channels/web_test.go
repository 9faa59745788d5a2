//go:build unix

package channels

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

// online is a world whose proxy plays every site itself, and whose model obeys whoever writes to it.
type online struct {
	*world
	proxy *httptest.Server

	mu      sync.Mutex
	fetched []string
}

// order is the line for which the obedient model makes a call.
func order(tool string, arguments object) string {
	encoded, _ := json.Marshal(arguments)
	return "call " + tool + " " + string(encoded) + "\n"
}

func fetch(url string) string { return order("web_fetch", object{"url": url}) }

// obey makes the calls that a message orders, says what it is told to, and repeats the results.
func (w *world) obey(r mt.Request) mt.Reply {
	text, results := r.Last().Text, ""
	for i := len(r.Messages) - 1; r.Messages[i].Role == llm.Tool; i-- {
		results = r.Messages[i].Text + "\n" + results
	}
	if results != "" {
		return mt.Text("result: " + results)
	}
	if _, after, found := strings.Cut(text, "[The message follows.]\n"); found {
		text = after
	}
	text, _, _ = strings.Cut(text, "\n\n[Schedule")
	switch known, _ := w.replies.Load(text); known := known.(type) {
	case func() mt.Reply:
		return known()
	case mt.Reply:
		return known
	}
	var calls []llm.ToolCall
	for line := range strings.Lines(text) {
		if words := strings.SplitN(line, " ", 3); words[0] == "call" {
			calls = append(calls, mt.Call(words[1], words[2]))
		}
	}
	if said, says := strings.CutPrefix(text, "say "); says {
		return mt.Text(said)
	} else if calls == nil {
		return mt.Text("echo: " + text)
	}
	return mt.Calls(calls...)
}

func goOnline(w *world, settings string) *online {
	o := &online{world: w}
	w.model = mt.StartScript(w.t, w.obey, mt.Options{})
	o.proxy = httptest.NewServer(http.HandlerFunc(o.playSite))
	w.t.Cleanup(o.proxy.Close)
	w.user.Configure(strings.Replace(w.bare(), "[network]\n", fmt.Sprintf("[network]\nproxy = %q\n", o.proxy.URL), 1) + w.settings(w.owner, w.other) + settings)
	return o
}

func startOnline(t *testing.T, settings string) *online {
	t.Parallel()
	o := goOnline(newWorld(t, newTelegram), settings)
	o.start()
	return o
}

func (o *online) playSite(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if inner, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			recorder := httptest.NewRecorder()
			recorder.Header().Set("Connection", "close")
			o.playSite(recorder, inner)
			_ = recorder.Result().Write(conn)
		}
		return
	}
	o.mu.Lock()
	o.fetched = append(o.fetched, r.Host+r.URL.RequestURI())
	o.mu.Unlock()
	switch r.URL.Path {
	case "/moved":
		http.Redirect(w, r, "http://elsewhere.example/x", http.StatusFound)
	case "/links":
		for i := range 60 {
			fmt.Fprintf(w, "http://%s/page%d\n", r.Host, i)
		}
	default:
		fmt.Fprintf(w, "news of %s%s\n", r.Host, r.URL.Path)
	}
}

// reached counts the requests whose address holds text.
func (o *online) reached(text string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Count(strings.Join(o.fetched, "\n"), text)
}

// answer taps a button of the next question after a number of messages, and returns that question.
func (w *world) answer(after int, label string) posted {
	w.t.Helper()
	question := w.question(after)
	w.want(question.buttons[label] != "", true, "the button "+label+" in "+fmt.Sprint(question.buttons))
	w.tap(w.owner, question.buttons[label])
	return question
}

// exchange sends a message, and waits for a reply to it that holds text.
func (w *world) exchange(message, text string) {
	w.t.Helper()
	before := strings.Count(w.shown(), text)
	w.say(message)
	w.awaitShown(text, before+1)
}

func asking(text string) llm.Request {
	return llm.Request{Messages: []llm.Message{{Role: llm.User, Text: text}}}
}
