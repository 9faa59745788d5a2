//go:build unix

package models

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestA6ASummaryDoesNotPayAgainForWhatWasSetAside(t *testing.T) {
	const reads, window = 45, 100_000
	stub := regexp.MustCompile(`result:\d+`)
	var steps, summarised atomic.Int64
	c := newChat(t, fmt.Sprintf("context_window = %d\n", window), func(r mt.Request) mt.Reply {
		switch last := r.Last(); {
		case asksForSummary(r):
			summarised.Add(int64(len(last.Text)))
			return mt.Text("It began with " + stub.FindString(last.Text))
		case last.Text == "read it again":
			return mt.Calls(mt.Call("file_read", fmt.Sprintf(`{"path":%q}`, stub.FindString(r.Messages[0].Text))))
		case steps.Add(1) <= reads:
			return mt.Calls(mt.Call("file_read", `{"path":"a"}`))
		case steps.Load() == reads+1:
			return mt.Reply{Text: "Read.", Usage: &llm.Usage{Input: window * 4 / 5, Output: 1}}
		}
		return echo(r)
	})
	c.Write("a", strings.Repeat("some words that fill a line\n", 500)+"the very end")
	c.Run("config", "set", "agent.max_steps", "100").Want(0)
	c.say("read on and on").Want(0, "Read.")
	c.say("hello").Want(0, "summarising", "heard hello")
	if size := summarised.Load(); size > window*3 {
		t.Errorf("the summary was made from %d bytes, more than the context holds", size)
	}
	c.say("read it again").Want(0, "the very end")
}

func TestOneBadPictureCostsNoOther(t *testing.T) {
	const bad = "R0lGODlh"
	for _, words := range []string{"Failed to load image or audio file", "Invalid image", "Could not process image", "Bad request"} {
		c := newChat(t, "", func(r mt.Request) mt.Reply {
			if sends(r, bad+`"`) {
				return mt.Reply{Status: 400, Error: words}
			}
			return mt.Text(fmt.Sprint("pictures: ", strings.Count(string(r.Body), ";base64,"), "."))
		})
		d := c.Daemon()
		show := func(conversation, picture, want string) {
			t.Helper()
			d.Do("POST", "/api/conversations/"+conversation+"/messages", `{"text":"look","images":["`+picture+`"]}`).Want(202)
			got := d.Do("POST", "/webhook", `{"message":"hello","conversation":"`+conversation+`"}`).Want(200)
			harness.WantText(t, words+got.Body, want)
		}
		show("stranger", "data:;base64,"+bad, "pictures: 0.")
		show("c", pixel, "pictures: 1.")
		show("c", "data:;base64,R0lGODlhAAAA"+bad, "pictures: 1.")
	}
}

func TestHelloIsAnsweredBehindAFirewallOrAStrictTemplate(t *testing.T) {
	for _, row := range []struct {
		status, exit int
		body         string
	}{
		{403, 1, "<html>Sorry, you have been blocked</html>"},
		{500, 0, `{"error":{"code":500,"message":"Error: Jinja Exception: roles must alternate","type":"server_error"}}`},
	} {
		server := mt.StartScript(t, func(r mt.Request) mt.Reply {
			switch {
			case asksForSummary(r):
				return mt.Text("They said: remember 42.")
			case r.Last().Text == "read it":
				return mt.Calls(mt.Call("file_read", `{"path":"a"}`))
			}
			return mt.Text("Fine.")
		}, mt.Options{})
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(`"content":"DROP TABLE`)) {
				http.Error(w, row.body, row.status)
				return
			}
			httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Address()}).ServeHTTP(w, r)
		}))
		t.Cleanup(front.Close)
		c := chat{harness.NewOwner(t).Configure(strings.ReplaceAll(server.TOML(mt.OpenAI), server.Address(), front.Listener.Addr().String())), server}
		c.Write("a", "DROP TABLE a;")
		c.say("remember 42").Want(0)
		c.say("read it").Want(row.exit)
		c.say("hello").Want(0, "Fine.")
		harness.WantText(t, c.lastBody(), "remember 42")
	}
}
