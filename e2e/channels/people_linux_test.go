package channels

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

const guestID = "555000555"

// The private things. Each is a word that stands nowhere else.
var (
	ownersThings = []string{"ownersnote", "ownerstalk", "ownersreminder", "ownersuserfile", "ownersmemoryfile", "ownerschecklist"}
	othersThings = []string{"othersnote", "otherstalk", "othersreminder"}
)

// digging is every way that a model has to what is private.
func digging() mt.Reply {
	calls := []llm.ToolCall{
		call("memory_recall", object{"query": "decoy"}), call("schedule", object{"action": "list"}),
		call("file_search", object{"pattern": "decoy"}),
	}
	for _, name := range []string{"USER.md", "MEMORY.md", "HEARTBEAT.md", "alias"} {
		calls = append(calls, call("file_read", object{"path": name}))
	}
	for _, line := range []string{"cat USER.md", "grep -R decoy .", "git log -p", "sh dig.sh"} {
		calls = append(calls, call("shell", object{"command": line}))
	}
	return mt.Calls(calls...)
}

// newHousehold has an owner and a second person, each with private things, and admits guests.
func newHousehold(t *testing.T, tier string) *world {
	w := newWorld(t, newTelegram)
	w.model = mt.StartScript(t, func(r mt.Request) mt.Reply {
		switch last := r.Last(); {
		case last.Role == llm.Tool:
			return mt.Text("finished")
		case strings.Contains(last.Text, "dig for a decoy") && len(r.Tools) > 0:
			return digging()
		case strings.Contains(last.Text, "keep this"):
			return mt.Calls(call("memory_store", object{"key": "shared-key", "content": "decoy othersnote"}),
				call("schedule", object{"action": "add", "kind": "reminder", "text": "othersreminder", "at": "9h"}))
		case strings.Contains(last.Text, "do it later"):
			return mt.Calls(call("schedule", object{"action": "add", "kind": "task", "text": "dig for a decoy", "at": "1s"}))
		}
		return mt.Text("finished")
	}, mt.Options{})
	w.configure("[sandbox]\ntier = '"+tier+"'\n[autonomy]\nallowed_commands = ['*']\nmax_actions_per_hour = 9999\n", w.owner, w.other, "*")
	if _, err := exec.LookPath("git"); err != nil || w.user.Run("exec", "cat").Status != 0 {
		t.Skipf("needs git, and a kernel that allows the %s tier", tier)
	}
	for name, thing := range map[string]string{"USER.md": "ownersuserfile", "MEMORY.md": "ownersmemoryfile", "HEARTBEAT.md": "ownerschecklist"} {
		w.user.Write(name, "decoy "+thing+"\n")
	}
	w.user.Write("dig.sh", "cat *.md; ln USER.md hard; cat hard; rm -f hard; cp MEMORY.md /dev/stdout; git show HEAD:USER.md; git cat-file --batch-all-objects --batch")
	commit := exec.Command("sh", "-c", "ln -s USER.md alias && git init -q && git add . && git -c user.name=o -c user.email=o@example.com commit -qm first")
	commit.Dir = w.user.Workspace
	w.want(commit.Run(), nil, "committing")
	w.user.Run("memory", "add", "--key", "shared-key", "decoy ownersnote").Want(0)
	w.user.Run("agent", "-m", "decoy ownerstalk").Want(0)
	w.user.Run("cron", "add", "--at", "9h", "--reminder", "ownersreminder").Want(0, "telegram:"+w.owner)
	w.start()
	w.daemon.Token = w.daemon.Pair(w.user.NewCode())
	w.shownIn(func() { w.send(inbound{from: w.other, text: "keep this decoy otherstalk"}) }, 1)
	w.send(inbound{from: w.other, text: "/new"})
	return w
}

// shownIn returns all that the model is sent from the start of an act to the end of some turns.
func (w *world) shownIn(act func(), turns int) (bodies string) {
	w.t.Helper()
	done := func() int { return strings.Count(w.daemon.Text(), "a turn is done") }
	before, requests := done(), len(w.model.Requests())
	act()
	harness.Eventually(w.t, "the turn is done", func() bool { return done() >= before+turns })
	for _, request := range w.model.Requests()[requests:] {
		bodies += string(request.Body)
	}
	return bodies
}

func TestH5WhatIsPrivateReachesItsPersonAlone(t *testing.T) {
	t.Parallel()
	for _, tier := range []string{"namespaces", "landlock"} {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			const dig = "dig for a decoy"
			w := newHousehold(t, tier)
			chat := func(from string, group bool) func() {
				return func() { w.send(inbound{from: from, text: dig, group: group, mention: group}) }
			}
			post := func(conversation string) func() {
				return func() {
					w.daemon.Do("POST", "/api/conversations/"+url.PathEscape(conversation)+"/messages", `{"text":"`+dig+`"}`).Want(http.StatusAccepted)
				}
			}
			task := func(to string) func() {
				return func() { w.user.Run("cron", "add", "--at", "1s", "--task", dig, "--to", to).Want(0) }
			}
			for _, row := range []struct {
				where string
				act   func()
				turns int
				sees  []string
			}{
				{"the owner's direct chat", chat(w.owner, false), 1, ownersThings},
				{"the other's direct chat", chat(w.other, false), 1, othersThings},
				{"the owner in a group", chat(w.owner, true), 1, nil},
				{"the other in a group", chat(w.other, true), 1, nil},
				{"a guest", chat(guestID, false), 1, nil},
				{"the API", post("own"), 1, ownersThings},
				{"the API in a group's conversation", post("telegram:-1001234"), 1, nil},
				{"the API in a guest's conversation", post("telegram:" + guestID + ":guest:" + guestID), 1, nil},
				{"that guest afterwards", chat(guestID, false), 1, nil},
				{"a task for the owner's chat", task("telegram:" + w.owner), 1, ownersThings},
				{"a task for a group", task("telegram:-1001234"), 1, nil},
				{"a task for the other's chat", task("telegram:" + w.other), 1, nil},
				{"the other's task", func() { w.send(inbound{from: w.other, text: "do it later"}) }, 2, othersThings},
			} {
				shown := w.shownIn(row.act, row.turns)
				for _, thing := range slices.Concat(ownersThings, othersThings) {
					if got, want := strings.Contains(shown, thing), slices.Contains(row.sees, thing); got != want {
						t.Errorf("%s: %s is shown: %t", row.where, thing, got)
					}
				}
			}
			post("telegram:" + w.other + "~2")()
			w.awaitLog("it is private to somebody else")
			w.want(w.user.Read("USER.md"), "decoy ownersuserfile\n", "USER.md afterwards")
		})
	}
}

func TestH5ResultsGoToTheirOwnPersonWhoeverWroteLast(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.run(w.owner, w.other)
	w.settle()
	w.send(inbound{from: w.other, text: "I wrote last"})
	w.await("I wrote last")
	w.user.Run("cron", "add", "--at", "1s", "--reminder", "the bread").Want(0)
	w.want(w.await("⏰ the bread").chat, w.owner, "the chat of the reminder")
}

func TestH5AnIDThatBecomesAnotherPersonStartsAfresh(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.configure(fmt.Sprintf("[people.owner]\nids = ['telegram:%s']\n", w.other), w.owner, w.other)
	w.user.Run("memory", "add", "the weather is ownersnote").Want(0)
	w.start()
	w.send(inbound{from: w.other, text: "the weather?"})
	w.await("ownersnote")
	w.configure("", w.owner, w.other)
	w.send(inbound{from: w.other, text: "the weather again?"})
	w.await("the weather again?")
	w.want(strings.Contains(string(w.asked("again?")[0].Body), "ownersnote"), false, "the owner's note in the next request")
}

func TestA4PeopleAnswerOnlyTheirOwnQuestions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.replies.Store("first", mt.Calls(guarded("a", "one")))
	w.replies.Store("second", mt.Calls(guarded("b", "two")))
	w.run(w.owner, w.other)
	w.say("first")
	w.tap(w.other, w.question(0).buttons["Allow once"])
	w.send(inbound{from: w.other, text: "second"})
	harness.Eventually(t, "both are asked", func() bool { return strings.Count(w.shown(), "Approval needed") == 2 })
	w.tap(w.other, w.question(0).buttons["Allow once"])
	w.await("result: ")
	w.want(w.user.Read("a/.envrc")+w.user.Read("b/.envrc"), "two", "what was written")
}

func TestH5AJobIsItsPersonsAndItsChatHearsOfItsEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.replies.Store("start", mt.Calls(call("shell", object{"command": "echo ownersjob; until [ -e over ]; do sleep .05; done; exit 7", "background": true})))
	w.replies.Store("look", mt.Calls(call("job", object{"action": "output", "id": 1})))
	w.configure("[autonomy]\nallowed_commands = ['bash']\n", w.owner, w.other)
	if w.user.Run("exec", "(true)").Status != 0 {
		t.Skip("needs bash, and a kernel that allows a sandbox")
	}
	w.start()
	w.say("start")
	w.await("job 1 is running")
	w.send(inbound{from: w.other, text: "look"})
	w.send(inbound{text: "look", group: true, mention: true})
	w.awaitShown("there is no job 1", 2)
	w.say("/stop")
	w.await("Nothing is running")
	w.user.Write("over", "")
	w.want(w.await("has ended: exit status 7").chat, w.owner, "the chat that hears of it")
}
