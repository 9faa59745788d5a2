//go:build unix

package channels

import (
	"strings"
	"testing"
	"time"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/store"
)

func (w *world) awaitRuns(text string, times int) {
	w.t.Helper()
	harness.Eventually(w.t, "the runs show "+text, func() bool { return strings.Count(w.user.Run("cron", "runs").Want(0).Stdout, text) >= times })
}

func TestSchedulesReportToTheChatThatAsked(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.replies.Store("remind me", mt.Calls(call("schedule", object{"action": "add", "kind": "reminder", "text": "the bread", "at": "1s"})))
		w.user.Write("USER.md", "private details")
		w.run(w.owner)
		chat := w.chatOf(w.say("remind me"))
		w.want(w.await("Schedule 1 was added").chat, chat, "the chat of the notice")
		w.want(w.await("⏰ the bread").chat, chat, "the chat of the reminder")
		w.await("result: added")

		w.user.Run("cron", "add", "--at", "1s", "--task", "brief me").Want(0, w.name+":")
		w.want(w.await("echo: brief me").chat, chat, "the chat of the task")
		harness.WantText(w.t, w.asked("brief me")[0].System, "private details")
		w.awaitRuns(" delivered", 2)
		w.say("tell me more")
		w.await("tell me more")
		harness.WantText(w.t, w.asked("tell me more")[0].Last().Text, "sent this to the chat", "echo: brief me")
	})
}

func TestH3MemoryAndSchedulesStayOutOfOtherChats(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.user.Write("USER.md", "private details")
	w.user.Write("SOUL.md", "be kind")
	w.replies.Store("dig", mt.Calls(call("memory_recall", object{"query": "surprise"})))
	w.replies.Store("list", mt.Calls(call("schedule", object{"action": "list"})))
	w.configure("", "*", w.owner)
	w.user.Run("memory", "add", "private note on the weather").Want(0)
	w.user.Run("cron", "add", "--at", "1h", "--reminder", "private reminder").Want(0, "to telegram:"+w.owner)
	w.start()
	for _, text := range []string{"the weather?", "dig", "list"} {
		w.send(inbound{text: text, group: true, mention: true})
	}
	w.send(inbound{text: "guest weather?", from: w.other})
	w.awaitShown("there are no schedules", 1)
	w.awaitShown("guest weather?", 1)
	for _, request := range w.model.Requests() {
		w.want(strings.Contains(string(request.Body), "private "), false, "something private in a group's or a guest's request")
	}
	harness.WantText(t, w.asked("the weather?")[0].System, "be kind")

	w.allow(w.owner, w.other)
	w.say("the surprise is a party")
	w.await("a party")
	w.send(inbound{text: "dig", from: w.other})
	w.await("result: nothing was found")
}

func TestH1AFormerOwnersSchedulesStop(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.replies.Store("remind me", mt.Calls(call("schedule", object{"action": "add", "kind": "reminder", "text": "the bread", "at": "1h"})))
	w.run(w.owner, w.other)
	w.send(inbound{text: "remind me", from: w.other})
	w.await("result: added")
	w.crash()
	w.configure("", w.owner)
	db, err := store.Open(w.user.State)
	w.want(err, nil, "opening the database")
	defer db.Close()
	w.want(db.PlanJob(1, time.Now(), time.Now()), nil, "bringing the reminder forward")
	w.launch()
	w.awaitRuns("no longer on the allowlist", 1)
	w.user.Run("cron", "add", "--at", "1h", "--reminder", "x").Want(0, "to telegram:"+w.owner)
}

func TestDeletingAChatsConversationLeavesItItsSchedules(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.user.Write("USER.md", "private details")
		w.run(w.owner)
		w.settle()
		name := strings.Fields(strings.Split(w.user.Run("conversations").Want(0).Stdout, "\n")[1])[0]
		harness.Eventually(t, "it is deleted", func() bool { return w.user.Run("conversations", "delete", name).Status == 0 })
		w.user.Run("cron", "add", "--at", "1s", "--task", "brief me").Want(0, "to "+name)
		w.await("echo: brief me")
		harness.WantText(t, w.asked("brief me")[0].System, "private details")
	})
}
