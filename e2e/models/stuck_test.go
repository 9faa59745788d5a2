//go:build unix

package models

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

const pixel = "data:;base64,R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw=="

func sends(r mt.Request, text string) bool { return strings.Contains(string(r.Body), text) }

// asksForSummary is also true of the request for lasting facts.
func asksForSummary(r mt.Request) bool { return len(r.Tools) == 0 }

type chat struct {
	*harness.Owner
	server *mt.Server
}

func newChat(t *testing.T, settings string, script mt.Script) chat {
	server := mt.StartScript(t, script, mt.Options{})
	return chat{harness.NewOwner(t).Configure(settings + server.TOML(mt.OpenAI)), server}
}

func (c chat) say(text string) harness.Result { return c.Run("--conversation", "c", "-m", text) }

func (c chat) lastBody() string {
	requests := c.server.Requests()
	return string(requests[len(requests)-1].Body)
}

func (c chat) wantUnsent(text string) {
	c.T.Helper()
	if strings.Contains(c.lastBody(), text) {
		c.T.Errorf("%q is still sent", text)
	}
}

func TestHelloIsAnsweredAfterAnyFailure(t *testing.T) {
	for _, protocol := range mt.Protocols() {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			failures := 0
			for seed := range 6 {
				failures += failAtRandom(t, protocol, seed)
			}
			if t.Logf("%d turns failed", failures); failures == 0 {
				t.Error("nothing failed")
			}
		})
	}
}

func failAtRandom(t *testing.T, protocol mt.Protocol, seed int) (failures int) {
	faults := mt.NewUnreliable(uint64(seed), func(r mt.Request) mt.Reply {
		thought := fmt.Sprint("thought ", len(r.Messages))
		if last := r.Last(); strings.HasSuffix(last.Text, "read it") && !asksForSummary(r) {
			return mt.Reply{Thinking: thought, Calls: []llm.ToolCall{mt.Call("file_read", `{"path":"a"}`)}}
		}
		return mt.Reply{Thinking: thought, Text: "heard " + r.Last().Text[max(0, len(r.Last().Text)-5):]}
	})
	server := mt.StartScript(t, faults.Script, mt.Options{})
	o := harness.NewOwner(t).Configure("context_window = 6000\n" + server.TOML(protocol))
	o.Write("a", strings.Repeat("some words\n", 500))
	d := o.Daemon()
	messages := []string{`"text":"look","images":["` + pixel + `"]`, `"text":"` + strings.Repeat("long ", 1200) + `"`, `"text":"read it"`, `"text":"short"`}
	for step := range 6 {
		faults.SetRate(0.7)
		var turn struct {
			ID     int64
			Result *struct{ Failure json.RawMessage }
		}
		d.Do("POST", "/api/conversations/c/messages", "{"+messages[(seed+step)%len(messages)]+"}").Want(202).Decode(&turn)
		harness.Eventually(t, "the turn ends", func() bool {
			d.Do("GET", fmt.Sprint("/api/turns/", turn.ID), "").Want(200).Decode(&turn)
			return turn.Result != nil
		})
		if turn.Result.Failure != nil {
			failures++
		}
		faults.SetRate(0)
		d.Do("POST", "/webhook", `{"message":"hello","conversation":"c"}`).Want(200, "heard hello")
	}
	return failures
}

func TestAFailedSummaryDropsTheOldestMessages(t *testing.T) {
	for name, summary := range map[string]mt.Reply{"empty": mt.Text("\n"), "cut off": {Text: "Half", Length: true}, "rejected": {Status: 400, Error: "No"}} {
		t.Run(name, func(t *testing.T) {
			c := newChat(t, "context_window = 6000\n", func(r mt.Request) mt.Reply {
				if asksForSummary(r) {
					return summary
				}
				return mt.Text("Noted.")
			})
			var said string
			for i := range 6 {
				said += c.say(fmt.Sprint("number", i, strings.Repeat(" word", 600))).Want(0, "Noted.").Stderr
			}
			harness.WantText(t, said, "without a summary", name)
			harness.WantText(t, c.lastBody(), "were dropped", "number5")
			c.wantUnsent("number0")
			c.wantUnsent("Half")
		})
	}
}

func TestCallsAreRememberedWhenTheirResultsAreDropped(t *testing.T) {
	c := newChat(t, "", func(r mt.Request) mt.Reply {
		switch {
		case sends(r, "heavy words"):
			return mt.Reply{Status: 400, Error: "prompt is too long"}
		case sends(r, "calls file_read"):
			return mt.Text("It was too long.")
		}
		return mt.Calls(mt.Call("file_read", `{"path":"a"}`))
	})
	c.Write("a", strings.Repeat("heavy words\n", 100))
	c.say("the very task").Want(0, "It was too long.")
	harness.WantText(t, c.lastBody(), "the very task")
}

func TestNoHistoryIsLostToAnOutageOrToAMessageThatFailsAlone(t *testing.T) {
	for name, failure := range map[string]mt.Reply{
		"too long":         {Status: 400, Error: "prompt is too long"},
		"Inspection":       {Status: 400, Error: "DataInspectionFailed"},
		"refused":          {Status: 400, Error: "Your prompt was flagged"},
		"rejected the API": {Status: 401},
	} {
		t.Run(name, func(t *testing.T) {
			var down atomic.Bool
			c := newChat(t, "context_window = 6000\n", func(r mt.Request) mt.Reply {
				if down.Load() || failure.Status == 400 && sends(r, "poison") {
					return failure
				}
				return mt.Text("Fine.")
			})
			c.say("remember 42").Want(0)
			down.Store(failure.Status != 400)
			message := "poison"
			if down.Load() { // It is long enough for a summary to be due.
				message = strings.Repeat("word ", 3000)
			}
			c.say(message).Want(1, name)
			if down.Store(false); failure.Status != 400 {
				c.Configure(c.server.TOML(mt.OpenAI))
			}
			c.say("hello").Want(0, "Fine.")
			harness.WantText(t, c.lastBody(), "remember 42")
			c.wantUnsent("poison")
		})
	}
}

func TestARefusedResultIsNotSentAgain(t *testing.T) {
	c := newChat(t, "", func(r mt.Request) mt.Reply {
		switch {
		case sends(r, "poison"):
			return mt.Reply{Status: 400, Error: "content_filter"}
		case r.Last().Text == "read it":
			return mt.Calls(mt.Call("file_read", `{"path":"a"}`))
		}
		return mt.Text("Fine.")
	})
	c.Write("a", "poison")
	c.say("remember 42").Want(0)
	c.say("read it").Want(1, "refused", "not shown this message again")
	c.say("hello").Want(0, "Fine.")
	harness.WantText(t, c.lastBody(), "remember 42", "Tools had run")
}

func TestAHistoryThatGetsNoAnswerGoesAtTheSecondFailure(t *testing.T) {
	for _, failure := range []mt.Reply{{}, {Status: 400, Error: "content_filter"}} {
		c := newChat(t, "", func(r mt.Request) mt.Reply {
			if len(r.Messages) > 1 && sends(r, "poison") {
				return failure
			}
			return mt.Text("Fine.")
		})
		c.say("poison").Want(0)
		c.say("and now?").Want(1)
		c.say("hello").Want(0, "Fine.", "no longer sees")
		c.say("again").Want(0, "Fine.")
		harness.WantText(t, c.lastBody(), "hello")
	}
}

func TestAnEmptyReplyIsAskedForAgainAndThenReported(t *testing.T) {
	read := mt.Calls(mt.Call("file_read", `{"path":"missing"}`))
	for _, empty := range []mt.Reply{{}, mt.Text("\n\n"), mt.Text("<think>Hm.</think>"), {Thinking: "Hm."}} {
		c := newChat(t, "", mt.Replies(read, empty, mt.Text("It is missing."), read, empty, empty, mt.Text("Hello.")))
		if answer := c.say("go").Want(0).Stdout; answer != "It is missing.\n" {
			t.Errorf("the answer is %q", answer)
		}
		harness.WantText(t, c.lastBody(), "your reply was empty")
		c.say("again").Want(1, "answer was empty")
		c.say("hello").Want(0, "Hello.")
		c.wantUnsent("your reply was empty")
	}
}

func TestWhatIsUnambiguousRunsAndIsJudgedAsItIsUsed(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"path":"a","offset":"2","limit":1.0}`:                            "two",
		`{"path":"a","offset":2,"description":"Read","x":null,"limit":""}`: "two",
		`"{\"path\":\"a\",\"offset\":2}"`:                                  "two",
		`{"path":2024}`:                                                    "a year",
		`{"path":"a","offset":"two"}`:                                      `"offset" cannot be of type string`,
		`{"path":"a","offset":2.5}`:                                        `"offset" cannot be of type number`,
		`{"path":"a","tail":true}`:                                         `unknown field "tail"`,
		`"{\"path\":\"../decoy\",\"reason\":\"a\"}"`:                       "(F1)",
	} {
		c := newChat(t, "", func(r mt.Request) mt.Reply {
			if r.Last().Role == llm.Tool {
				return echo(r)
			}
			return mt.Calls(mt.Call("file_read", arguments))
		})
		c.Write("a", "skipped\ntwo\n")
		c.Write("2024", "a year")
		if answer := c.say("go").Want(0, want).Stdout; strings.Contains(answer, "skipped") {
			t.Errorf("%s gave %q", arguments, answer)
		}
	}
}

func TestAWrongModelOrKeyFailsAtOnce(t *testing.T) {
	for words, want := range map[string]string{"no such model": "does not know the model", "Authentication Fails": "rejected the API key"} {
		c := newChat(t, "", mt.Replies(mt.Text("Fine."), mt.Reply{Status: 400, Error: words}))
		c.say("one").Want(0)
		if c.say("two").Want(1, want); len(c.server.Requests()) != 2 {
			t.Errorf("%s took %d requests", words, len(c.server.Requests()))
		}
	}
}

func TestEmbeddingsBorrowHeadersWithTheKey(t *testing.T) {
	seen := make(chan string, 16)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("Authorization") + "|" + r.Header.Get("X-Team")
		fmt.Fprint(w, `{"data":[{"index":0,"embedding":[1,0]},{"index":1,"embedding":[1,0]}]}`)
	}))
	defer service.Close()
	for own, want := range map[string]string{"": "Bearer chat-key|blue", "embedding_api_url = '" + service.URL + "/v2'\nembedding_api_key = 'own-key'": "Bearer own-key|"} {
		o := harness.NewOwner(t).Configure(fmt.Sprintf("default_provider = 'openai'\napi_url = %q\napi_key = 'chat-key'\n[headers]\nX-Team = 'blue'\n"+
			"[network]\nallow_private = [%q]\n[memory]\nembedding_model = 'e'\n%s\n", service.URL, service.Listener.Addr(), own))
		o.Run("memory", "add", "tea").Want(0)
		if o.Run("memory", "search", "tea").Want(0); len(seen) == 0 {
			t.Fatal("nothing was embedded")
		}
		for len(seen) > 0 {
			if got := <-seen; got != want {
				t.Errorf("the service got %q, want %q", got, want)
			}
		}
	}
}
