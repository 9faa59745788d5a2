//go:build linux

// Package browser drives the built binary and a real Chromium, on sites that the tests play themselves.
package browser

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/browser"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestMain(m *testing.M) { harness.Main(m) }

func inBothTiers(t *testing.T, test func(t *testing.T, tier string)) {
	for _, tier := range []string{"namespaces", "landlock"} {
		t.Run(tier, func(t *testing.T) { test(t, tier) })
	}
}

// step is a call of the browser. on finds the ref in what the model has been shown, and want must be in the result.
type step struct {
	action, on string
	args       map[string]any
	want       string
}

func open(url, want string) step { return step{"open", "", map[string]any{"url": url}, want} }
func click(on, want string) step { return step{"click", on, nil, want} }
func read(want string) step      { return step{"read", "", nil, want} }
func do(action, on, text, want string) step {
	return step{action, on, map[string]any{"text": text}, want}
}
func with(action, on, key string, value any, want string) step {
	return step{action, on, map[string]any{key: value}, want}
}

// owner has a model that takes the steps that the test gives it, and a proxy that plays every public site and forwards nothing.
type owner struct {
	*harness.Owner
	model *mt.Server

	mu      sync.Mutex
	steps   []step
	results []llm.Message
	waiting bool
	heard   []string
}

type setup struct {
	tier, settings string
	// pages has the HTML of each host and path, unless handler is to serve it.
	pages   map[string]string
	handler http.HandlerFunc
	// allowed are loopback addresses that tools may reach, and private those that they may not.
	allowed, private []string
	// script, if set, plays the model.
	script func(mt.Request) mt.Reply
}

func newOwner(t testing.TB, s setup) *owner {
	if browser.Find("") == "" {
		t.Skip("needs Chromium; .ci/run installs it")
	}
	o := &owner{Owner: harness.NewOwner(t)}
	if s.script == nil {
		s.script = o.reply
	}
	o.model = mt.StartScript(t, s.script, mt.Options{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		o.mu.Lock()
		o.heard = append(o.heard, fmt.Sprintf("%s %s%s %s", r.Method, r.Host, r.URL.RequestURI(), body))
		o.mu.Unlock()
		if page, found := s.pages[r.Host+r.URL.Path]; found {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			fmt.Fprint(w, "<!doctype html>"+page)
		} else if s.handler != nil && r.Method != http.MethodConnect {
			s.handler(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	list := func(entries []string) []byte { text, _ := json.Marshal(append([]string{}, entries...)); return text }
	model, _, _ := strings.Cut(o.model.TOML(mt.OpenAI), "[network]")
	o.Configure(fmt.Sprintf("%s[network]\nproxy = %q\nallow_private = %s\nallowed_hosts = %s\n[sandbox]\ntier = %q\n%s", model, proxy.URL,
		list(slices.Concat(s.allowed, s.private, []string{o.model.Address()})), list(s.allowed), cmp.Or(s.tier, "auto"), s.settings))
	return o
}

func (o *owner) reply(r mt.Request) mt.Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(r.Tools) == 0 {
		return mt.Text("A summary.")
	}
	if o.waiting {
		result := r.Last()
		for _, m := range slices.Backward(r.Messages) {
			if m.Role == llm.Tool {
				result.Text = m.Text
				break
			}
		}
		o.results = append(o.results, result)
	}
	if o.waiting = len(o.steps) > 0; !o.waiting {
		return mt.Text("Done.")
	}
	s, args := o.steps[0], map[string]any{}
	o.steps = o.steps[1:]
	maps.Copy(args, s.args)
	tool := s.action
	if !slices.Contains([]string{"shell", "job", "file_read"}, tool) {
		tool, args["action"] = "browser", s.action
	}
	for i := len(o.results) - 1; i >= 0 && s.on != "" && args["ref"] == nil; i-- {
		if found := regexp.MustCompile(`\[(\d+) (?:[\w-]+: )?` + regexp.QuoteMeta(s.on)).FindStringSubmatch(o.results[i].Text); found != nil {
			args["ref"], _ = strconv.Atoi(found[1])
		}
	}
	encoded, _ := json.Marshal(args)
	return mt.Calls(mt.Call(tool, string(encoded)))
}

// run has the model take steps while turn lasts, and checks their results.
func (o *owner) run(turn func(), steps ...step) []llm.Message {
	o.T.Helper()
	o.mu.Lock()
	o.steps = steps
	first := len(o.results)
	o.mu.Unlock()
	turn()
	o.mu.Lock()
	defer o.mu.Unlock()
	results := o.results[first:]
	for i, s := range steps {
		if i == len(results) {
			o.T.Fatalf("the turn ended before step %d, %v", i, s)
		} else if !strings.Contains(results[i].Text, s.want) {
			o.T.Errorf("step %d, %v, gave:\n%.3000s", i, s, results[i].Text)
		}
	}
	return results
}

// say sends a message with nobody to approve.
func (o *owner) say(message string, steps ...step) []llm.Message {
	o.T.Helper()
	return o.run(func() { o.Run("agent", "-m", message).Want(0) }, steps...)
}

// chat returns what sends a message on a terminal. answers are the text of each question, and then the key that answers it.
func (o *owner) chat() func(message string, answers []string, steps ...step) []llm.Message {
	p := o.Terminal()
	return func(message string, answers []string, steps ...step) []llm.Message {
		o.T.Helper()
		return o.run(func() {
			p.Expect("> ")
			p.Type(message + "\r")
			for i := 0; i < len(answers); i += 2 {
				p.Expect("Approve?", answers[i], "[N]o: ")
				p.Type(answers[i+1] + "\r")
			}
			p.Expect("Done.")
		}, steps...)
	}
}

func (o *owner) sent() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(o.heard, "\n")
}

func wantNone(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) {
			t.Errorf("%q is in:\n%.3000s", text, got)
		}
	}
}
