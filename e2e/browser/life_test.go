//go:build linux

package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

// service is a daemon whose conversations browse side by side. Each line of a message is a step, and the answer has their results.
type service struct {
	*owner
	*harness.Daemon
	// held gets a value when the site is asked for /held, which it answers once release is called.
	held    chan struct{}
	release func()
}

func serve(t *testing.T) *service {
	released := make(chan struct{})
	s := &service{held: make(chan struct{}, 8), release: sync.OnceFunc(func() { close(released) })}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/held" {
			s.held <- struct{}{}
			<-released
		}
		fmt.Fprint(w, `<!doctype html><input aria-label=Name><a href=/held>Slow</a> at `+r.URL.Path)
	}))
	t.Cleanup(site.Close)
	t.Cleanup(s.release)
	s.owner = newOwner(t, setup{allowed: []string{site.Listener.Addr().String()}, script: func(r mt.Request) mt.Reply {
		var steps, results []string
		for _, m := range r.Messages {
			if m.Role == llm.Tool {
				results = append(results, m.Text)
			} else if _, lines, found := strings.Cut(m.Text, "steps:\n"); found {
				steps, results = strings.Split(lines, "\n"), nil
			}
		}
		if len(results) >= len(steps) || len(r.Tools) == 0 {
			return mt.Text("Results: " + strings.Join(results, "\n"))
		}
		words := append(strings.Fields(steps[len(results)]), "", "")
		ref, _ := strconv.Atoi(words[1])
		args, _ := json.Marshal(map[string]any{"action": words[0], "url": site.URL + words[1], "ref": ref, "text": words[2]})
		return mt.Calls(mt.Call("browser", string(args)))
	}})
	s.Run("browser", "allow", site.URL).Want(0)
	s.Daemon = s.Owner.Daemon()
	return s
}

// begin sends a message, and returns what waits for the answer and checks it.
func (s *service) begin(conversation string, steps ...string) func(want ...string) {
	body, _ := json.Marshal(map[string]string{"conversation": conversation, "message": "steps:\n" + strings.Join(steps, "\n")})
	answered := make(chan harness.Response, 1)
	go func() { answered <- s.Do("POST", "/webhook", string(body)) }()
	return func(want ...string) {
		s.T.Helper()
		harness.WantText(s.T, (<-answered).Body, want...)
	}
}

func (s *service) awaitHeld(count int) {
	s.T.Helper()
	harness.Eventually(s.T, "the page is asked for", func() bool { return len(s.held) >= count })
}

func (s *service) browsers() int {
	profiles, _ := filepath.Glob(filepath.Join(s.State, "state", "browser", "*", "home"))
	return len(profiles)
}

func TestAFifthBrowserEndsOnlyOneThatNoTurnIsUsing(t *testing.T) {
	s := serve(t)
	oldest := s.begin("a", "open /held", "type 1 Ann")
	s.awaitHeld(1)
	s.begin("b", "open /b")("at /b")
	busy := []func(...string){s.begin("c", "open /held?c"), s.begin("d", "open /held?d"), s.begin("e", "open /held?e")}
	s.awaitHeld(4)
	s.begin("b", "type 1 Bob")("closed to make room for another")
	waiting := s.begin("f", "open /f")
	harness.Eventually(t, "the sixth has asked for one", func() bool { return strings.Contains(s.Run("audit").Stdout, "/f") })
	if s.browsers() != 4 {
		t.Errorf("%d browsers run", s.browsers())
	}
	s.release()
	oldest("Name=Ann")
	for _, answer := range busy {
		answer("at /held")
	}
	waiting("at /f")
}

func TestAReloadLetsATurnFinishBrowsing(t *testing.T) {
	s := serve(t)
	reload := func(key, value string) {
		s.set(key, value)
		s.Expect("reloaded")
	}
	s.begin("a", "open /", "type 1 Ann")("Name=Ann")
	reload("agent.max_steps", "77")
	answer := s.begin("a", "read", "click 2", "type 3 Bob")
	s.awaitHeld(1)
	reload("browser.logins.club.url", "http://club.example")
	s.release()
	answer("Name=Ann", "at /held", "Name=Bob")
	harness.Eventually(t, "the browser has ended", func() bool { return s.browsers() == 0 })
	s.begin("a", "read")("when its settings change")
}

func TestAStopKeepsThePageThatWasOpen(t *testing.T) {
	s := serve(t)
	s.begin("a", "open /", "type 1 Ann")("Name=Ann")
	for i, slow := range []string{"click 2", "open /held?again"} {
		answer := s.begin("a", slow)
		s.awaitHeld(i + 1)
		s.Do("POST", "/api/conversations/a/stop", "").Want(http.StatusOK, `"stopped":1`)
		answer("stopped")
		s.begin("a", "read")("Name=Ann")
	}
}
