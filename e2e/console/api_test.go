package console_test

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers/legacy"

	"baihu/e2e/harness"
	"baihu/internal/authority"
	"baihu/internal/inbox"
	"baihu/internal/llm"
	"baihu/internal/modeltest"
	"baihu/internal/store"
)

// serve starts a paired daemon, whose every JSON answer must be as docs/openapi.yaml describes it.
func serve(t *testing.T, replies ...modeltest.Reply) (*harness.Owner, *harness.Daemon) {
	t.Parallel()
	document, err := openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
	must(t, err)
	router, err := legacy.NewRouter(document)
	must(t, err)
	owner := harness.NewOwner(t).Configure(modeltest.Start(t, replies...).TOML(modeltest.OpenAI))
	d := owner.Daemon()
	d.Check = func(request *http.Request, response harness.Response) {
		var value any
		if response.Status != http.StatusOK || json.Unmarshal([]byte(response.Body), &value) != nil {
			return
		}
		route, _, err := router.FindRoute(request)
		if err == nil {
			err = route.Operation.Responses.Status(http.StatusOK).Value.Content.Get("application/json").Schema.Value.VisitJSON(value)
		}
		if err != nil {
			t.Errorf("docs/openapi.yaml is not true of %s: %v", request.URL.Path, err)
		}
	}
	return owner, d
}

func awaitTurn(t *testing.T, d *harness.Daemon, id int) {
	harness.Eventually(t, "the turn is done", func() bool {
		return strings.Contains(d.Do("GET", fmt.Sprint("/api/turns/", id), "").Body, `"state":"done"`)
	})
}

func TestFilesAreCompressedAndRevalidated(t *testing.T) {
	_, d := serve(t)
	plain := d.Do("GET", "/console/main.js", "", "Authorization", "", "Accept-Encoding", "identity").Want(200, "import")
	packed := d.Do("GET", "/console/main.js", "", "Accept-Encoding", "gzip, br").Want(200)
	if packed.Header.Get("Content-Encoding") != "gzip" || len(packed.Body) >= len(plain.Body) {
		t.Errorf("%d bytes of %d came, with %v", len(packed.Body), len(plain.Body), packed.Header)
	}
	d.Do("GET", "/console/main.js", "", "If-None-Match", plain.Header.Get("ETag")).Want(304)
	d.Do("GET", "/", "", "If-None-Match", plain.Header.Get("ETag")).Want(200, "<title>")
	for _, name := range []string{"nothing.js", "..%2Fconsole.go", "%2E"} {
		d.Do("GET", "/console/"+name, "").Want(404)
	}
}

func TestBrokenConfigurationKeepsThePairingCode(t *testing.T) {
	owner, d := serve(t)
	good, err := os.ReadFile(filepath.Join(owner.State, "config.toml"))
	must(t, err)
	var paired struct{ Clients []store.Client }
	d.Do("GET", "/api/clients", "").Want(200, `"current":true`).Decode(&paired)
	code := owner.NewCode()
	for _, broken := range []string{string(good) + "\n[unclosed\n", ""} {
		owner.Configure(broken)
		d.Do("POST", "/pair", "", "X-Pairing-Code", code).Want(503, "config_unusable", "the code is still good")
		d.Do("DELETE", "/api/clients/"+paired.Clients[0].ID, "").Want(503, "was not revoked")
	}
	// Only the right code learns anything of the file.
	d.Do("POST", "/pair", "", "X-Pairing-Code", "wrong").Want(403)
	owner.Configure(string(good))
	d.Pair(code)
	d.Do("POST", "/pair", "", "X-Pairing-Code", code).Want(403)
}

func TestWideStreamHasOtherConversationsQuestionsButNotTheirText(t *testing.T) {
	asking := modeltest.Calls(modeltest.Call("shell", `{"command":"touch a"}`))
	asking.Text = "said elsewhere"
	owner, d := serve(t, asking)
	response, err := (&http.Client{Timeout: harness.Patience}).Do(d.Request("GET", "/api/events?conversation=here", ""))
	must(t, err)
	defer response.Body.Close()
	d.Do("POST", "/api/conversations/elsewhere/messages", `{"text":"go"}`).Want(202)
	events := bufio.NewReader(response.Body)
	for line := ""; !strings.Contains(line, "touch a"); {
		line, err = events.ReadString('\n')
		if must(t, err); strings.Contains(line, "said elsewhere") {
			t.Fatal(line)
		}
	}
	var clients []store.Client
	must(t, json.Unmarshal([]byte(owner.Run("pair", "list", "--json").Stdout), &clients))
	d.Do("DELETE", "/api/clients/"+clients[0].ID, "").Want(200)
	rest, err := io.ReadAll(events)
	must(t, err)
	harness.WantText(t, string(rest), "event: revoked")
}

func TestDiffIsPagedAndUndoGuardsLaterEdits(t *testing.T) {
	owner, d := serve(t, modeltest.Text("Saved."))
	data := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("a line of text\n", 40_000)))
	file := func(name string) string { return fmt.Sprintf(`{"name":%q,"data":%q}`, name, data) }
	d.Do("POST", "/api/conversations/a/messages", `{"files":[`+file("a.txt")+","+file("b.txt")+","+file("c.txt")+"]}").Want(202)
	awaitTurn(t, d, 1)
	var listed struct{ Changes []store.Change }
	d.Do("GET", "/api/changes", "").Want(200, `"conversation":"a"`).Decode(&listed)
	change := "/api/changes/" + listed.Changes[0].Turn
	type page struct{ Diffs []struct{ Path string } }
	var first, second page
	d.Do("GET", change, "").Want(200, "b.txt").Decode(&first)
	d.Do("GET", fmt.Sprint(change, "?skip=", len(first.Diffs)), "").Want(200, "c.txt").Decode(&second)

	edited, other := second.Diffs[0].Path, first.Diffs[len(first.Diffs)-1].Path
	owner.Write(edited, "mine")
	d.Do("POST", change+"/undo", `{}`).Want(409, "changed_since", edited)
	d.Do("POST", change+"/undo", `{"on_conflict":"force"}`).Want(400)
	d.Do("POST", change+"/undo", `{"on_conflict":"keep"}`).Want(200, `"kept"`)
	if owner.Read(edited) != "mine" || owner.Read(other) != "" {
		t.Error("undo did not keep the edit and take back the rest")
	}
	d.Do("GET", "/api/audit?tool=undo&from=api", "").Want(200, "the owner took the turn back")
}

func TestListsAndBadRequests(t *testing.T) {
	owner, d := serve(t, modeltest.Calls(modeltest.Call("shell", `{"command":"touch a"}`)), modeltest.Text("A **tiger**."))
	owner.Run("memory", "add", "Tea with milk", "--key", "tea").Want(0)
	owner.Run("cron", "add", "--every", "2h", "--reminder", "Stretch", "--to", "none").Want(0)
	d.Do("POST", "/api/conversations/a/messages", `{"text":"Draw","attached":"forwarded","images":["data:;base64,R0lGODlh"]}`).Want(202)
	var open struct{ Approvals []inbox.Approval }
	harness.Eventually(t, "a question is open", func() bool {
		d.Do("GET", "/api/approvals", "").Decode(&open)
		return len(open.Approvals) > 0
	})
	d.Do("POST", "/api/approvals/"+open.Approvals[0].ID, `{"answer":"always"}`).Want(200)
	awaitTurn(t, d, 1)
	for path, want := range map[string]string{
		"conversations?name=a&name=b": `"title":"Draw`, "conversations/a/messages?parsed=true": `"attached":"forwarded`,
		"conversations/a/messages?parsed=true&after=3": `"kind":"strong"`, "conversations/a/messages/1/images/0": "GIF89a",
		"search?search=tigers": "**tiger**", "audit?outcome=approved&since=2020-01-01T00:00:00Z": "touch a", "status": `"level":"supervised"`,
		"spending?days=2": `"day"`, "notes": "Tea", "notes?search=milk": "Tea", "schedules": "Stretch", "grants": "touch",
		"jobs": "[]", "held": "[]", "push": "key", "notes?state=forgotten": "[]", "search?search=tig": "**tiger**",
	} {
		d.Do("GET", "/api/"+path, "").Want(200, want)
	}
	d.Do("POST", "/api/markdown", `{"text":"# a"}`).Want(200, `"h1"`)
	for _, odd := range []string{"", "%22", "*", "a+OR+(", "%00", "%FF"} {
		for _, list := range []string{"search", "notes", "audit"} {
			d.Do("GET", "/api/"+list+"?search="+odd, "").Want(200)
		}
	}
	for _, path := range []string{"audit?outcome=fine", "audit?since=today", "spending?days=9999", "notes?limit=-1", "conversations/a/messages?before=2&after=1"} {
		d.Do("GET", "/api/"+path, "").Want(400)
	}
	for _, files := range []string{`{"name":"a","data":"?"}`, `{"data":""}`, strings.Repeat(`{"name":"a"},`, 100) + `{"name":"a"}`} {
		d.Do("POST", "/api/conversations/a/messages", `{"files":[`+files+`]}`).Want(400, "file")
	}
	for _, path := range []string{"changes/none", "conversations/a/messages/1/images/1", "conversations/a/messages/0/images/0", "conversations/b/messages/1/images/0"} {
		d.Do("GET", "/api/"+path, "").Want(404)
	}
	for _, list := range []string{"notes", "schedules", "grants"} {
		d.Do("DELETE", "/api/"+list+"/one", "").Want(404)
		d.Do("DELETE", "/api/"+list+"/1", "").Want(200)
		d.Do("DELETE", "/api/"+list+"/1", "").Want(404)
	}
	for _, path := range []string{"clients/none", "jobs/1", "held/1"} {
		d.Do("DELETE", "/api/"+path, "").Want(404)
	}
	// No question is open, so nothing would be sent to one that was taken.
	for _, endpoint := range []string{"", "http://push.example/a", "https://127.0.0.1:1/a"} {
		d.Do("POST", "/api/push", fmt.Sprintf(`{"endpoint":%q}`, endpoint)).Want(400)
	}
}

func TestF1DownloadsKeepToWhatMayBeReadAndNeverRun(t *testing.T) {
	owner, d := serve(t)
	owner.Write("page.html", "<script>")
	decoy := filepath.Join(filepath.Dir(owner.Workspace), "decoy")
	must(t, os.WriteFile(decoy, []byte("decoy"), 0o600))
	must(t, os.Symlink(decoy, filepath.Join(owner.Workspace, "link")))
	got := d.Do("GET", "/api/file?path=page.html", "").Want(200, "<script>").Header
	if got.Get("Content-Type") != "application/octet-stream" || got.Get("Content-Disposition") != "attachment" {
		t.Errorf("a browser might run it: %v", got)
	}
	for _, path := range []string{"../decoy", decoy, "link", "a\x00"} {
		d.Do("GET", "/api/file?path="+url.QueryEscape(path), "").Want(403, "refused")
	}
	d.Do("GET", "/api/file?path=none", "").Want(404, "not in the workspace")
	d.Do("GET", "/api/file?path=.", "").Want(400)
}

func TestConversationsArePagedRenamedAndDeleted(t *testing.T) {
	owner, d := serve(t, modeltest.Calls(modeltest.Call("shell", `{"command":"touch a"}`)))
	for _, name := range []string{"old", "middle", "new"} {
		addConversation(owner, name, 2)
	}
	first := owner.Run("conversations", "-n", "2").Want(0)
	harness.WantText(t, first.Stderr, "--page 2")
	if second := owner.Run("conversations", "-n", "2", "--page", "2").Want(0); strings.Contains(first.Stdout, "old") || !strings.Contains(second.Stdout, "old") {
		t.Errorf("the pages are\n%s\nand\n%s", first.Stdout, second.Stdout)
	}
	owner.Run("conversations", "rename", "old", "My", "own title").Want(0)
	owner.Run("conversations", "rename", "none", "A").Want(1)
	d.Do("PATCH", "/api/conversations/middle", `{"title":"On message n0 and more"}`).Want(200)
	d.Do("PATCH", "/api/conversations/none", `{"title":"A"}`).Want(404)
	// An erased note leaves a title that the owner gave, less the note's own text.
	owner.Run("memory", "add", "message n0 and more").Want(0)
	d.Do("DELETE", "/api/notes/1", "").Want(200)
	d.Do("GET", "/api/conversations", "").Want(200, `"My own title"`, `"On *****`)

	d.Do("POST", "/api/conversations/new/messages", `{"text":"go"}`).Want(202)
	harness.Eventually(t, "a question is open", func() bool { return strings.Contains(d.Do("GET", "/api/approvals", "").Body, "touch") })
	d.Do("DELETE", "/api/conversations/new", "").Want(409, "conversation_busy")
	d.Do("DELETE", "/api/conversations/middle", "").Want(200)
	d.Do("DELETE", "/api/conversations/middle", "").Want(404)
	owner.Run("conversations", "delete", "old").Want(0)
	d.Do("GET", "/api/conversations/old/messages", "").Want(200, `"messages":[]`)
	d.Do("GET", "/api/audit?tool=conversation", "").Want(200, "delete old", "delete middle")
}

func TestN6RetryGivesNobodyElsesWordsTheOwnersAuthority(t *testing.T) {
	owner, d := serve(t, modeltest.Text("Yes."))
	said := store.Message{Message: llm.Message{Role: llm.User, Text: "see example.com"}, Typed: 15, Typist: "telegram:2"}
	must(t, openStore(owner).Append(&store.Conversation{Name: "g", Audience: authority.Group, Place: store.Public}, llm.Usage{}, said))
	d.Do("POST", "/api/conversations/g/retry", "").Want(202)
	awaitTurn(t, d, 1)
	d.Do("GET", "/api/conversations/g/messages?parsed=true&after=1", "").Want(200, `"attached":"see example.com"`)
	d.Do("POST", "/api/conversations/none/retry", "").Want(404)
}

func TestCursorWorksOnceAndOnlyForItsClient(t *testing.T) {
	owner, d := serve(t)
	poll := func(cursor string, headers ...string) (startsAnew bool, next string) {
		var answer struct{ Cursor string }
		response := d.Do("GET", "/api/poll?wait=false&cursor="+cursor, "", headers...).Want(200)
		response.Decode(&answer)
		return strings.Contains(response.Body, `"ready"`), answer.Cursor
	}
	var other struct{ Token string }
	d.Do("POST", "/pair", "", "X-Pairing-Code", owner.NewCode()).Want(200).Decode(&other)
	_, cursor := poll("")
	byOther, _ := poll(cursor, "Authorization", "Bearer "+other.Token)
	first, _ := poll(cursor)
	if second, _ := poll(cursor); !byOther || first || !second {
		t.Errorf("the events start anew for another client: %v, at the first use: %v, at the second: %v", byOther, first, second)
	}
}
