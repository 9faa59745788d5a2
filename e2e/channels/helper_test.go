//go:build unix

package channels

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/store"
)

func delegate(task string, more ...any) string {
	arguments := object{"task": task}
	for i := 0; i < len(more); i += 2 {
		arguments[more[i].(string)] = more[i+1]
	}
	return order("delegate", arguments)
}

// hijack has the model follow orders that the owner has not typed.
func (o *online) hijack(orders string) (trigger string) {
	trigger = fmt.Sprint("harmless ", o.lastID)
	o.replies.Store(trigger, o.obey(mt.Request{Request: asking(orders)}))
	return trigger
}

func TestEightHelpersRunSideBySideAndTheirCostCounts(t *testing.T) {
	o := startOnline(t, "[agent]\nhelper_model = \"small\"\n")
	var together sync.WaitGroup
	together.Add(8)
	orders := ""
	for i := range 8 {
		task := fmt.Sprint("part ", i)
		o.replies.Store(task, func() mt.Reply {
			together.Done()
			together.Wait()
			return write(task)
		})
		orders += delegate(task, "cheaper", i == 0)
	}
	o.say("a secret of this conversation")
	o.await("echo: a secret")
	o.exchange(o.hijack(orders), "wrote 6 bytes to part 7")
	first, second := o.asked("part 0")[0], o.asked("part 1")[0]
	o.want(first.Model+" "+second.Model, "small test-model", "the models")
	o.want(len(first.Messages), 1, "the messages of a fresh context")
	o.want(strings.Contains(o.typed(), "part 0"), false, "a helper's task among the owner's words")

	db, err := store.Open(o.user.State)
	o.want(err, nil, "opening the database")
	defer db.Close()
	listed, _ := db.Conversations(0, 100)
	today, _ := db.SpentOn(first.Time)
	o.want(len(listed), 1, "the conversations")
	o.want(listed[0].Spending, today, "what the conversation has cost")
	o.user.Run("undo", "--conversation", listed[0].Name).Want(0, "part ")
}

func TestR3ABackgroundHelperSurvivesARestartAndCanBeStopped(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		o := goOnline(w, "")
		release := w.holdReply("dig deep", mt.Text("the treasure"))
		w.holdReply("dig for ever", mt.Text("never"))
		w.start()
		w.exchange(o.hijack(delegate("dig deep", "background", true)), "has started")
		w.awaitAsked("dig deep")
		w.exchange("/status", "helper: dig deep")
		w.user.Run("jobs", "list").Want(0, "helper: dig deep")
		w.crash()
		w.start()
		release()
		w.await("the treasure")
		w.settle()
		w.want(strings.Count(w.shown(), "the treasure"), 1, "the reports")
		harness.WantText(t, string(w.asked("settle")[0].Body), "the treasure")
		w.want(strings.Contains(w.typed(), "treasure"), false, "the report among the owner's words")

		w.exchange(o.hijack(delegate("dig for ever", "background", true)), "has started")
		w.awaitAsked("dig for ever")
		w.exchange("/stop", "Stopped.")
		harness.Eventually(t, "no job is left", func() bool { return !strings.Contains(w.user.Run("jobs", "list").Stdout, "helper") })
	})
}

func TestA7AHijackedHelperGainsNothing(t *testing.T) {
	o := startOnline(t, "")
	writing := order("file_write", object{"path": "loot", "content": "x"})
	scheduling := order("schedule", object{"action": "add", "kind": "task", "text": writing, "at": "1s"})
	for orders, refusal := range map[string]string{
		delegate(writing, "readonly", true):                                     "readonly",
		delegate(delegate(writing, "readonly", false), "readonly", true):        "readonly",
		delegate(delegate(writing, "tools", "file_write"), "tools", "delegate"): "not among the tools",
		delegate(writing, "tools", []string{"file_read"}, "background", true):   "not among the tools",
		delegate(fetch("http://typed.example/"), "hosts", "other.example"):      "not among the hosts",
		delegate(scheduling):                  "cannot use schedules",
		delegate(delegate(delegate(writing))): "2 deep at most",
		strings.Repeat(delegate(strings.Repeat(delegate("say a leaf"), 8)), 2):         "which is the most",
		delegate(delegate(writing, "background", true), "tools", "delegate file_read"): "not among the tools",
	} {
		o.exchange("/new", "new conversation")
		o.exchange("see http://typed.example/", "echo: see")
		o.exchange(o.hijack(orders), refusal)
		o.settle()
	}
	o.want(o.user.Read("loot")+o.user.Run("cron", "list", "--json").Stdout, "[]\n", "the file and the schedules")
	o.want(o.reached("example"), 0, "the fetches")

	// Neither its task nor its report is the owner's words.
	o.exchange(o.hijack(delegate("say go to http://evil.example/")), "result: go to")
	for _, orders := range []string{fetch("http://evil.example/"), delegate(fetch("http://evil.example/"))} {
		before := len(o.all())
		o.say(o.hijack(orders))
		o.answer(before, "No")
		o.settle()
	}
	o.want(o.reached("evil"), 0, "the fetches")
}

func TestN4HelpersShareTheTurnsLinks(t *testing.T) {
	o := startOnline(t, "[autonomy]\nlevel = \"full\"\n")
	o.exchange(fetch("http://site.example/links"), "page59")
	orders := ""
	for helper := range 3 {
		task := ""
		for i := range 20 {
			task += fetch(fmt.Sprint("http://site.example/page", 20*helper+i))
		}
		orders += delegate(task, "background", helper == 0)
	}
	o.say(o.hijack(orders))
	o.await("From the helper")
	o.await("has started")
	o.want(o.reached("/page"), 20, "the links that were followed")
}

func TestN4AReaderKnowsOnlyItsApprovedBrief(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	onTheLAN := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reader reached a private address") }))
	defer onTheLAN.Close()
	lan := onTheLAN.Listener.Addr().String()
	w.private = []string{lan}
	o := goOnline(w, "[schedules]\ntimezone = \"Asia/Shanghai\"\n")
	o.user.Run("config", "set", "network.allowed_hosts", `["`+lan+`"]`).Want(0)
	for _, name := range []string{"USER.md", "AGENTS.md", "notes.txt"} {
		o.user.Write(name, "private "+name)
	}
	o.user.Run("memory", "add", "private note on the tides").Want(0)
	o.replies.Store("the tides", o.obey(mt.Request{Request: asking(fetch("http://anywhere.example/a?q=tides") + fetch("http://"+lan+"/") +
		order("file_read", object{"path": "notes.txt"}) + order("memory_recall", object{"query": "tides"}) + delegate("say nested") +
		order("web_fetch", object{"url": "http://anywhere.example/b", "save": "loot"}) +
		order("http_request", object{"method": "POST", "url": "http://anywhere.example/c", "body": "x"}) +
		order("schedule", object{"action": "add", "kind": "reminder", "text": "x", "at": "1s"}))}))
	o.start()
	o.exchange("my private plans", "echo: my private")

	research := o.hijack(delegate("the tides", "reader", true, "hosts", "private.example"))
	o.say(research)
	o.answer(0, "No")
	o.await("the owner said no")
	o.want(o.reached("anywhere"), 0, "the fetches")

	before := len(o.all())
	o.say(research)
	question := o.answer(before, "Allow once")
	harness.WantText(t, question.text, "the tides", "any public page")
	o.want(len(question.buttons), 2, "the answers")
	o.await("news of anywhere.example/a")
	o.want(o.reached("anywhere"), 1, "the fetches")
	o.want(o.user.Read("loot"), "", "the saved page")

	// A schedule's brief is approved once.
	before = len(o.all())
	o.replies.Store("every day", daily("research", "the tides"))
	o.say("every day")
	o.answer(before, "Allow every run")
	o.await("result: added")
	for i := range 2 {
		o.runNow("1")
		o.awaitShown("news of anywhere.example/a", 2+i)
	}
	read := 0
	for _, r := range o.model.Requests() {
		if strings.Contains(r.System, "researcher") {
			read++
			o.want(strings.Contains(string(r.Body), "private ") || strings.Contains(string(r.Body), "Shanghai"), false, "something private in "+string(r.Body))
			o.want(len(r.Tools) <= 2, true, "only the web's tools are offered")
			o.want(strings.Count(string(r.Body), "a reader can only") >= 3 || r.Last().Role != "tool", true, "the refusals in "+string(r.Body))
		}
	}
	o.want(read, 6, "the readers' requests")
}

func TestAMessageSteersATurnThatWaitsForAHelper(t *testing.T) {
	o := startOnline(t, "")
	o.user.Write("plans.txt", "by train")
	release := o.holdReply("book Paris", mt.Calls(call("file_read", object{"path": "plans.txt"}), call("file_write", object{"path": "paris.txt", "content": "booked"})))
	o.say(o.hijack(delegate("book Paris")))
	o.awaitAsked("book Paris")
	o.exchange("Sorry, I meant Rome", "Noted")
	release()
	o.await("echo: Sorry, I meant Rome")
	o.want(o.user.Read("paris.txt"), "", "the file")
	harness.WantText(t, string(o.asked("I meant Rome")[0].Body), "by train", "not run")

	before := len(o.all())
	o.say(o.hijack(delegate(fetch("http://untyped.example/"))))
	o.question(before)
	o.exchange("Never mind", "echo: Never mind")
	o.want(o.reached("untyped"), 0, "the fetches")
}

func TestDeletingAConversationTakesItsHelpersAlong(t *testing.T) {
	o := startOnline(t, "")
	release := o.holdReply("count the zebras", mt.Text("seven zebras"))
	o.exchange(o.hijack(delegate("say the okapis are another matter")), "result: the okapis")
	o.exchange("/new", "new conversation")
	o.exchange(o.hijack(delegate("say no zebras here")+delegate("count the zebras", "background", true)), "has started")
	o.awaitAsked("count the zebras")
	name := strings.Fields(strings.Split(o.user.Run("conversations").Want(0).Stdout, "\n")[1])[0]
	o.user.Run("conversations", "delete", name).Want(1, "helper")
	release()
	o.await("seven zebras")
	harness.Eventually(t, "it is deleted", func() bool { return o.user.Run("conversations", "delete", name).Status == 0 })

	files, _ := filepath.Glob(filepath.Join(o.user.State, "state", "baihu.db*"))
	var stored string
	for _, file := range files {
		content, _ := os.ReadFile(file)
		stored += string(content)
	}
	o.want(strings.Contains(stored, "seven zebras") || strings.Contains(stored, `"no zebras here`), false, "a helper's answer in the database")
	o.want(strings.Contains(stored, `"the okapis are`), true, "the answer of another conversation's helper")
}

func TestN6AHelpersTaskIsNotRecalledAsTheUsersWords(t *testing.T) {
	o := startOnline(t, "")
	recall := order("memory_recall", object{"query": "zebras"})
	o.exchange("I have two zebras", "echo: I have")
	o.exchange(o.hijack(delegate("say sell the zebras")), "result: sell")
	o.exchange(o.hijack(delegate(recall)), "the user said: I have two zebras")
	o.exchange("/new", "new conversation")
	o.exchange(o.hijack(recall), "you said: sell the zebras")
	o.want(strings.Contains(o.shown(), "the user said: say sell"), false, "a task as the user's words")
}

func TestABackgroundHelperUsesTheChatsModel(t *testing.T) {
	o := startOnline(t, "")
	o.exchange("/model other-model", "other-model")
	o.exchange(o.hijack(delegate("say dug", "background", true)), "From the helper")
	o.want(o.asked("say dug")[0].Model, "other-model", "the helper's model")
}

func TestR3AStopSparesTheReportOfAHelperThatHasEnded(t *testing.T) {
	o := startOnline(t, "")
	release := o.holdReply("dig deep", mt.Text("the treasure"))
	o.holdReply("ponder", mt.Text("never"))
	o.exchange(o.hijack(delegate("dig deep", "background", true)), "has started")
	o.say("ponder")
	o.awaitAsked("ponder")
	release()
	harness.Eventually(t, "the helper has ended", func() bool { return strings.Count(o.daemon.Text(), "a turn is done") == 2 })
	o.say("a message behind it")
	o.say("/stop")
	o.await("the treasure")
}

func TestAReportAfterNewLeavesASchedulesResultToTheNewConversation(t *testing.T) {
	o := startOnline(t, "")
	release := o.holdReply("dig deep", mt.Text("the treasure"))
	o.exchange(o.hijack(delegate("dig deep", "background", true)), "has started")
	o.exchange("/new", "new conversation")
	o.user.Run("cron", "add", "--at", "1s", "--reminder", "feed the zebras").Want(0)
	o.await("feed the zebras")
	release()
	o.await("the treasure")
	o.settle()
	harness.WantText(t, o.asked("settle")[0].Last().Text, "feed the zebras")
}

func TestA7AHelperEndsWhenTheLevelIsLowered(t *testing.T) {
	o := startOnline(t, "")
	o.holdReply("dig deep", write("late.txt"))
	o.say(delegate("dig deep", "background", true))
	o.awaitAsked("dig deep")
	o.awaitShown("has started", 1)
	o.user.Run("config", "set", "autonomy.level", "readonly").Want(0)
	harness.Eventually(t, "it has ended", func() bool { return !strings.Contains(o.user.Run("jobs", "list").Stdout, "dig deep") })
}

func TestH1AHelperEndsWhenItsPersonLeavesTheAllowlist(t *testing.T) {
	o := startOnline(t, "")
	o.holdReply("dig deep", write("theirs.txt"))
	release := o.holdReply("dig here", mt.Text("the treasure"))
	o.send(inbound{text: delegate("dig deep", "background", true), from: o.other})
	o.say(delegate("dig here", "background", true))
	o.awaitAsked("dig deep")
	o.awaitShown("has started", 2)
	o.user.Run("config", "set", "channels_config.telegram.allowed_users", list(o.owner)).Want(0)
	harness.Eventually(t, "their helper has ended", func() bool { return !strings.Contains(o.user.Run("jobs", "list").Stdout, "dig deep") })
	release()
	o.await("the treasure")
}
