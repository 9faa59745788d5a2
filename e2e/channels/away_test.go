//go:build unix

package channels

import (
	"fmt"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/testenv"
)

func daily(kind, text string) mt.Reply {
	return mt.Calls(call("schedule", object{"action": "add", "kind": kind, "text": text, "cron": "0 7 1 1 *"}))
}

// runNow waits for a run to begin, which the one before may keep it from for a moment.
func (w *world) runNow(id string) {
	w.t.Helper()
	harness.Eventually(w.t, "the schedule can be run", func() bool { return w.user.Run("cron", "run", id).Status == 0 })
}

func TestN4AScheduleKeepsTheAddressesThatWereTypedForIt(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		o := goOnline(w, "[schedules]\ntimezone = \"Asia/Shanghai\"\n")
		const request = "Every morning at 7, brief me from http://a.example/news and http://b.example/feed"
		w.replies.Store(request, daily("task", fetch("http://a.example/news")+fetch("http://b.example/feed")))
		w.start()
		w.say(request)
		harness.WantText(t, w.await("was added").text, "07:00 CST", "It may use: http://a.example/news http://b.example/feed")
		w.await("result: added")
		w.exchange(order("schedule", object{"action": "run", "id": 1}), "news of b.example/feed")
		w.awaitRuns(" ok ", 1)
		w.want(o.reached("a.example/news"), 1, "the fetches")
		w.user.Run("cron", "list").Want(0, "01-01 07:00")
	})
}

func TestN4WhatATaskPlainlyNeedsIsAskedForWhenItIsMade(t *testing.T) {
	o := startOnline(t, "")
	o.replies.Store("brief me", daily("task", fetch("http://untyped.example/news")))
	o.say("brief me")
	o.answer(0, "No")
	o.await("the owner said no")
	o.user.Run("cron", "run", "1").Want(1, "no schedule 1")

	before := len(o.all())
	o.say("brief me")
	harness.WantText(t, o.answer(before, "Allow every run").text, "untyped.example")
	o.await("It may fetch http://untyped.example/news")
	o.runNow("1")
	o.await("news of untyped.example/news")

	// Another text leaves it nothing that was approved for the first.
	o.exchange(order("schedule", object{"action": "edit", "id": 1, "text": "look again"}), "result: edited")
	o.replies.Store("look again", mt.Calls(call("web_fetch", object{"url": "http://untyped.example/news"})))
	before = len(o.all())
	o.runNow("1")
	o.answer(before, "No")
	o.awaitRuns(" refused ", 1)
	o.want(o.reached("untyped.example"), 1, "the fetches")
}

func TestA4AScheduleAsksWhenDueAndAlwaysIsForItAlone(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		o := goOnline(w, "")
		w.replies.Store("look", mt.Calls(call("web_fetch", object{"url": "http://late.example/x"})))
		w.start()
		w.settle()
		for range 2 {
			w.user.Run("cron", "add", "--every", "day", "--task", "look").Want(0, "every 24h")
		}
		w.runNow("1")
		harness.WantText(t, w.question(0).text, "schedule 1", "late.example")
		w.settle()
		w.exchange("yes", "echo: yes") // The chat has gone on, so this is about something else.

		w.crash()
		before := len(w.all())
		w.start()
		w.answer(before, "Always for this schedule")
		w.awaitShown("news of late.example", 1)
		w.runNow("1")
		w.awaitShown("news of late.example", 2)
		harness.WantText(t, w.asked("look")[1].Last().Text, "What you reported last", "news of late.example", "NO_REPLY")

		before = len(w.all())
		w.runNow("2")
		w.answer(before, "No")
		w.await("Schedule 2: this run was refused")
		w.awaitRuns(" refused ", 1)
		w.want(o.reached("late.example"), 2, "the fetches")
		w.want(strings.Contains(w.user.Run("grants", "list").Stdout, "late.example"), false, "a standing grant")
	})
}

func TestA4AlwaysIsNotForATextThatTheScheduleGotMeanwhile(t *testing.T) {
	o := startOnline(t, "")
	for _, text := range []string{"look", "look again"} {
		o.replies.Store(text, mt.Calls(call("web_fetch", object{"url": "http://late.example/x"})))
	}
	o.settle()
	o.user.Run("cron", "add", "--every", "day", "--task", "look").Want(0)
	o.runNow("1")
	o.question(0)
	o.user.Run("cron", "edit", "1", "--task", "look again").Want(0)
	o.answer(0, "Always for this schedule")
	o.awaitShown("news of late.example", 1)

	before := len(o.all())
	o.runNow("1")
	o.answer(before, "No")
	o.awaitRuns(" refused ", 1)
	o.want(o.reached("late.example"), 1, "the fetches")
}

func TestAnApprovedMonitorRunsAndAsksForAFurtherHostOnceItHasEnded(t *testing.T) {
	testenv.Program(t, "curl")
	o := startOnline(t, "")
	if !strings.HasPrefix(o.user.Run("policy", "check", "ls").Stdout, "allow") {
		t.Skip("needs a sandbox, without which no command runs unasked")
	}
	o.replies.Store("watch", daily("command", "curl -s http://shop.example/x | grep news"))
	o.replies.Store("follow", daily("command", "curl -sL http://shop.example/moved"))
	for i, request := range []string{"watch", "follow"} {
		before := len(o.all())
		o.say(request)
		harness.WantText(t, o.answer(before, "Allow every run").text, "curl wants to reach shop.example")
		o.awaitShown("result: added", i+1)
	}
	o.runNow("1")
	o.await("news of shop.example/x")

	before := len(o.all())
	o.runNow("2")
	harness.WantText(t, o.question(before).text, "elsewhere.example", "run again")
	o.user.Write("mine.txt", "written while it waits")
	o.answer(before, "Always for this schedule")
	o.await("news of elsewhere.example/x")
	o.runNow("2")
	o.awaitShown("news of elsewhere.example/x", 2)
	o.awaitRuns(" ok ", 3)
	o.user.Run("undo")
	o.want(o.user.Read("mine.txt"), "written while it waits", "the owner's file")
}

func TestStatusAndStopReachAScheduledRun(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		goOnline(w, "")
		w.holdReply("ponder", mt.Text("never"))
		w.start()
		w.settle()
		w.user.Run("cron", "add", "--every", "2 hours", "--task", "ponder").Want(0)
		w.runNow("1")
		w.awaitAsked("ponder")
		w.send(inbound{text: "/stop", from: w.other})
		w.await("Nothing is running")
		w.exchange("/status", "schedule 1, a task")
		w.user.Run("jobs", "list").Want(0, "schedule 1")
		w.exchange("/stop", "Stopped.")
		w.awaitRuns(" stopped ", 1)
		w.user.Run("cron", "list").Want(0, "ponder")
	})
}

func TestRunsStaySilentOutOfTheListAndAreShownToOneConversation(t *testing.T) {
	o := startOnline(t, "")
	o.settle()
	for i, text := range []string{"say NO_REPLY", "say Nothing new. HEARTBEAT_OK", "say NO_REPLY from the plumber yet"} {
		o.user.Run("cron", "add", "--at", "9am", "--task", text).Want(0)
		o.runNow(fmt.Sprint(i + 1))
	}
	o.awaitRuns(" quiet ", 2)
	o.await("plumber")
	o.want(strings.Count(o.shown(), "REPLY")+strings.Count(o.shown(), "HEARTBEAT"), 1, "the tokens in the chat")
	o.want(strings.Contains(o.user.Run("conversations").Want(0).Stdout, "schedule-"), false, "a run among the conversations")
	for i := range 3 {
		o.exchange("/new", "new conversation")
		o.exchange(fmt.Sprint("hello ", i), fmt.Sprint("echo: hello ", i))
	}
	o.want(len(o.asked("sent this to the chat")), 1, "the conversations that were shown the run")
}

func TestAFailingScheduleSaysSoOnce(t *testing.T) {
	o := startOnline(t, "")
	o.replies.Store("break", mt.Reply{Status: 400, Error: "no good"})
	o.settle()
	o.user.Run("cron", "add", "--every", "hour", "--task", "break").Want(0)
	for i := range 3 {
		o.runNow("1")
		o.awaitRuns(" failed ", i+1)
	}
	o.replies.Store("break", mt.Text("mended"))
	o.runNow("1")
	o.await("mended")
	o.want(strings.Count(o.shown(), "Schedule 1 failed"), 1, "the notices")
}

func TestH5AChatChangesOnlyItsPersonsSchedules(t *testing.T) {
	o := startOnline(t, "")
	change := func(action string, id int, more ...string) string {
		arguments := object{"action": action, "id": id}
		for i := 0; i < len(more); i += 2 {
			arguments[more[i]] = more[i+1]
		}
		return order("schedule", arguments)
	}
	o.send(inbound{text: order("schedule", object{"action": "add", "kind": "task", "text": "say ours", "every": "day"}), group: true, mention: true})
	o.await("result: added")
	for i, theirs := range []string{change("edit", 1, "text", "say mine"), change("run", 1)} {
		o.send(inbound{text: theirs, group: true, mention: true, from: o.other})
		o.awaitShown("somebody else's", i+1)
	}
	o.exchange(change("pause", 1), "result: paused")
	o.user.Run("cron", "list").Want(0, "paused", "say ours")
	o.exchange(change("resume", 1), "result: resumed")
	o.exchange(change("snooze", 1, "at", "2099-01-05 9am"), "2099-01-05 09:00")
	o.exchange(change("edit", 1, "every", "1m"), "leave at least 5m")

	o.user.Run("cron", "add", "--every", "day", "--reminder", "the owner's own").Want(0)
	before := len(o.all())
	o.say(change("pause", 2))
	o.answer(before, "No")
	o.await("the owner said no")
	o.user.Run("cron", "edit", "2", "--cron", "30 7 * * *").Want(0, "07:30", "the owner's own")
	o.user.Run("cron", "edit", "2", "--reminder", "reworded").Want(0, "07:30", "reworded")
	o.user.Run("cron", "edit", "2").Want(1, "say what is to change")
	o.user.Run("audit").Want(0, "edit 2")
}

// Only its conversation knows what a run has read, which must come along with the report.
func TestN5AReportIsNotRecalledOnceItsConversationHasGone(t *testing.T) {
	o := startOnline(t, "")
	o.user.Run("cron", "add", "--at", "1s", "--task", "say the zebras are well").Want(0)
	o.await("the zebras are well")
	o.user.Run("conversations", "delete", "schedule-1-1").Want(0)
	o.exchange("what is new?", "echo: what is new?")
	o.want(strings.Contains(string(o.asked("what is new?")[0].Body), "zebras"), false, "the report in the request")
}

func TestA4AYesAnswersNoQuestionThatTheChatHasLeftBehind(t *testing.T) {
	o := startOnline(t, "")
	o.replies.Store("look", mt.Calls(call("web_fetch", object{"url": "http://late.example/x"})))
	o.user.Run("cron", "add", "--at", "1s", "--task", "look").Want(0)
	o.question(0)
	o.user.Run("cron", "add", "--at", "1s", "--reminder", "Did you take the pills?").Want(0)
	o.await("the pills")
	o.exchange("yes", "echo: yes")

	before := len(o.all())
	o.say("look")
	o.question(before)
	o.exchange("/new", "new conversation")
	o.exchange("say Shall I go on?", "Shall I go on?")
	o.exchange("yes", "echo: yes")
	o.want(o.reached("late.example"), 0, "the fetches")
}

func TestR3ARestartEndsTheRunOfARemovedSchedule(t *testing.T) {
	o := startOnline(t, "")
	o.replies.Store("look", mt.Calls(call("web_fetch", object{"url": "http://late.example/x"})))
	o.user.Run("cron", "add", "--every", "day", "--task", "look").Want(0)
	o.runNow("1")
	o.question(0)
	o.user.Run("cron", "remove", "1").Want(0)
	o.crash()
	o.start()
	o.await("is not repeated")
	o.awaitLog(`"conversation":"schedule-1-1"`)
	o.want(o.reached("late.example"), 0, "the fetches")
}
