//go:build linux

package reliability

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"baihu/e2e/harness"
	"baihu/internal/inbox"
)

// Moving every stored time is, to baihu, the clock moving the other way.
func TestClockJump(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, shift := range map[string]time.Duration{"back": year, "forward": -year} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			chat := s.connect("telegram")[0]
			d := s.Daemon()
			d.Do("POST", "/webhook", order("a", "write", "kept0"), "Idempotency-Key", "k").Want(200)
			d.Signal(os.Interrupt)
			s.Run("cron", "add", "--every", "1s", "--reminder", "often", "--to", chat.To).Want(0)
			s.Run("cron", "add", "--every", "24h", "--reminder", "daily", "--to", chat.To).Want(0)
			for table, column := range map[string]string{"actions": "time", "inbox": "time", "messages": "time", "conversations": "updated", "pairing": "expires"} {
				query(t, s.database(), fmt.Sprintf("UPDATE %s SET %s = %[2]s + %d", table, column, shift.Milliseconds()))
			}
			query(t, s.database(), fmt.Sprintf("UPDATE jobs SET due = due + %d, planned = planned + %[1]d", shift.Milliseconds()))
			query(t, s.workspaceFile("checkpoints.db"), fmt.Sprint("UPDATE changes SET time = time + ", shift.Milliseconds()))

			d = d.Restart()
			harness.Eventually(t, "the interval goes on", func() bool { return strings.Count(chat.Shown(), "often") >= 2 })
			if got, want := strings.Count(chat.Shown(), "daily"), map[string]int{"forward": 1}[name]; got != want {
				t.Errorf("the daily reminder came %d times, want %d", got, want)
			}
			d.Do("POST", "/webhook", order("a", "write", "kept0"), "Idempotency-Key", "k").Want(200, "done kept0.")
			d.Do("POST", "/webhook", order("a", "write", "later0")).Want(200, "done later0.")
			s.Run("undo").Want(0)
			if s.Read("files/0") != contentOf("kept0") || len(query(t, s.database(), "SELECT id FROM inbox")) != 2 {
				t.Error("undo took back the wrong turn, or a repeat was run")
			}
			s.wantSound()
		})
	}
}

func TestModelThatMisbehaves(t *testing.T) {
	const half = `data: {"choices":[{"delta":{"content":"half","tool_calls":[{"index":0,"id":"1","function":{"name":"shell","arguments":"{\"command\":\"sh act.sh half\"}"}}]}}]}` + "\n\n"
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{byte(*seed)}).Read(noise)
	for name, fault := range map[string]struct {
		body string
		// then is sent again and again, until the turn is stopped.
		then  string
		stall bool
		want  string
	}{
		"noise":            {body: string(noise), want: "model_error"},
		"nothing":          {want: "model_error"},
		"wrong types":      {body: `data: {"choices":[{"delta":{"content":7,"tool_calls":"x"}}]}` + "\n\n", want: "model_error"},
		"broken off":       {body: half + `data: {"choi`, want: "model_error"},
		"stalls":           {body: half, stall: true, want: "stopped"},
		"trickles forever": {body: half, then: ": still here\n", stall: true, want: "stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, asked := newSite(t), atomic.Bool{}
			broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(w, fault.body)
				for asked.Store(true); fault.stall && r.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
					_, _ = io.WriteString(w, fault.then)
					w.(http.Flusher).Flush()
				}
			}))
			t.Cleanup(broken.Close)
			s.Run("config", "set", "network.allow_private", s.model.Address()+","+broken.Listener.Addr().String()).Want(0)
			s.Run("config", "set", "api_url", broken.URL).Want(0)
			d := s.Daemon()
			var turn inbox.Turn
			d.Do("POST", "/api/conversations/a/messages", `{"text":"do say first"}`).Want(202).Decode(&turn)
			harness.Eventually(t, "the model is asked", asked.Load)
			if fault.stall {
				d.Do("POST", "/api/conversations/a/stop", "").Want(200)
			}
			harness.Eventually(t, "the turn is done", func() bool {
				d.Do("GET", fmt.Sprint("/api/turns/", turn.ID), "").Want(200).Decode(&turn)
				return turn.State == inbox.Done
			})
			if failure := turn.Result.Failure; failure == nil || string(failure.Code) != fault.want || s.Read(ledger) != "" {
				t.Fatalf("the result is %+v, and the ledger has %q", turn.Result, s.Read(ledger))
			}
			s.Run("config", "set", "api_url", s.model.URL).Want(0)
			d.Do("POST", "/webhook", order("a", "act", "second")).Want(200, "done second.")
			d.Do("GET", "/api/conversations/a/messages", "").Want(200, "do say first")
		})
	}
}

func TestModelThatTricklesAnAnswer(t *testing.T) {
	t.Parallel()
	const stream = `data: {"choices":[{"delta":{"content":"白虎 is slow"},"finish_reason":"stop"}]}` + "\r\n\r\ndata: [DONE]\r\n\r\n"
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range len(stream) {
			_, _ = io.WriteString(w, stream[i:i+1])
			w.(http.Flusher).Flush()
			time.Sleep(2 * time.Millisecond)
		}
	}))
	defer slow.Close()
	harness.NewOwner(t).Configure(fmt.Sprintf("default_provider = \"custom:%s\"\ndefault_model = \"m\"\nnetwork.allow_private = [%q]\n", slow.URL, slow.Listener.Addr())).
		Run("agent", "-m", "hello").Want(0, "白虎 is slow")
}

func TestFlappingChannel(t *testing.T) {
	for _, name := range []string{"telegram", "slack", "discord"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, random := newSite(t), rand.New(rand.NewPCG(*seed, 0))
			chat, count := s.connect(name)[0], size(8, 12) // The wait to reconnect grows to a minute.
			s.UnpairedDaemon().Expect(`is healthy","part":"` + name)
			for n := 1; n <= count; n++ {
				chat.Say(n, fmt.Sprint("do act m", n))
				time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
				chat.Drop()
				awaitShown(t, chat, fmt.Sprintf("done m%d.", n)) // Or the next would steer this one.
			}
			if s.wantSound(); len(s.actions()) != count {
				t.Errorf("the actions were %v", s.actions())
			}
		})
	}
}

func TestSeveralProcessesAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// They race to make the key, encrypt the configuration and create both databases.
	var processes []*harness.Process
	keys := []string{"agent.max_steps", "undo.max_file_mb", "sandbox.timeout_seconds", "heartbeat.interval_minutes"}
	for n, key := range keys {
		processes = append(processes, s.Start("agent", "-m", fmt.Sprint("do act agent", n)), s.Start("config", "set", key, "77"), s.Start("secret", "rotate"))
	}
	d, loser := s.UnpairedDaemon(), s.Start("daemon", "--port", "0")
	for _, p := range processes {
		if p.Wait() != 0 {
			t.Errorf("%q failed: %s", p.Cmd.Args, p.Text())
		}
	}
	for _, key := range keys {
		s.Run("config", "get", key).Want(0, "77")
	}
	if loser.Expect("already"); loser.Wait() != 1 {
		t.Error("a second daemon did not fail")
	}
	d.Token = d.Pair(s.NewCode())
	d.Do("POST", "/webhook", order("a", "act", "daemon")).Want(200, "done daemon.")
	if s.wantSound(); len(s.actions()) != len(keys)+1 {
		t.Errorf("the actions were %v", s.actions())
	}
}
