//go:build unix

package assistant

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// awaitRun waits for a finished run whose outcome and output hold a text.
func awaitRun(o *harness.Owner, text string) (found store.Run) {
	o.T.Helper()
	harness.Eventually(o.T, "a run gives "+text, func() bool {
		time.Sleep(50 * time.Millisecond)
		return slices.ContainsFunc(listed[store.Run](o, "cron", "runs", "-n", "100"), func(r store.Run) bool {
			found = r
			return r.Outcome != store.RunRunning && strings.Contains(fmt.Sprint(r.Outcome, " ", r.Output), text)
		})
	})
	return found
}

func TestCronNext(t *testing.T) {
	o, _ := setUp(t, "[schedules]\ntimezone = 'Asia/Tokyo'\n", obedient)
	o.Env = append(o.Env, "TZ=UTC")
	result := o.Run("cron", "next", "0 9 * * *", "--tz", "Asia/Shanghai", "--from", "2027-01-01T01:00:00Z", "-n", "2").Want(0)
	if result.Stdout != "2027-01-02T09:00:00+08:00\n2027-01-03T09:00:00+08:00\n" {
		t.Errorf("it prints %q", result.Stdout)
	}
	o.Run("cron", "next", "0 9 * * *").Want(0, "T09:00:00+09:00")
	o.Run("cron", "next", "0 25 * * *").Want(1, "the hour", "25")
	o.Run("cron", "next", "0 9 * * *", "--tz", "Asia/Shangai").Want(1, "Asia/Shangai", "not a time zone")
	o.Run("config", "set", "schedules.timezone", "Nowhere").Want(1, "time zone")
	o.Run("cron", "add", "--at", "1h", "--reminder", "x", "--to", "telegrm:1").Want(1, "--to")
	o.Run("cron", "add", "--at", "1h").Want(2, "--reminder")
	o.Run("cron", "remove", "7").Want(1, "no schedule 7")
}

func TestRecipeReminders(t *testing.T) {
	o, server := setUp(t, "", mt.Replies(
		mt.Calls(mt.Call("schedule", `{"action":"add","kind":"reminder","text":"Take the bread out","at":"1s"}`)), mt.Text("I will.")))
	o.UnpairedDaemon()
	harness.WantText(t, follow(o, "schedules.md", "Reminders"), "schedule 1 was added", "Asia/Shanghai")
	awaitRun(o, "ok Take the bread out")
	if jobs := listed[store.Job](o, "cron", "list"); len(jobs) != 1 || jobs[0].Due.UTC().Hour() != 11 || len(server.Requests()) != 2 {
		t.Errorf("after %d requests the schedules are %+v", len(server.Requests()), jobs)
	}
	o.Run("cron", "remove", "2").Want(0)
	o.Run("cron", "list").Want(0, "none")
}

func TestRecipeMonitoring(t *testing.T) {
	o, server := setUp(t, "", obedient)
	needSandbox(o)
	o.Write("app.log", "ERROR one\n")
	o.UnpairedDaemon()
	follow(o, "schedules.md", "Monitoring", "10m", "1s")
	if run := awaitRun(o, "quiet ERROR one"); run.Delivery != "" {
		t.Errorf("an unchanged output was sent: %+v", run)
	}
	o.Write("app.log", "ERROR one\nERROR two\n")
	awaitRun(o, "ok ERROR one\nERROR two")
	if o.Run("cron", "runs", "1").Want(0, "undelivered"); len(server.Requests()) != 0 {
		t.Error("a command called the model")
	}
	o.Run("config", "set", "autonomy.level", "readonly").Want(0)
	awaitRun(o, "readonly")
}

func needSandbox(o *harness.Owner) {
	o.T.Helper()
	if !strings.HasPrefix(o.Run("policy", "check", "ls").Stdout, "allow") {
		o.T.Skip("needs a kernel sandbox")
	}
}

func TestH5ATaskForAnUnknownChatHasNothingPrivate(t *testing.T) {
	o, server := setUp(t, "", func(r mt.Request) mt.Reply {
		if len(r.Messages) == 1 {
			return mt.Calls(mt.Call("file_read", `{"path":"todo.md"}`))
		}
		return mt.Text("Today: " + r.Last().Text)
	})
	o.Write("todo.md", "pay the rent")
	o.Write("USER.md", "private details")
	o.Run("cron", "add", "--at", "1s", "--task", "Read todo.md and tell me what matters today", "--to", "telegram:123456789").Want(0)
	o.UnpairedDaemon()
	run := awaitRun(o, "pay the rent")
	if message := messagesOf(o, run.Conversation())[0]; run.Delivery != store.Waiting || !strings.HasPrefix(message.Text[:message.Typed], "Read todo.md") {
		t.Errorf("the run is %+v, and its message %+v", run, message)
	}
	// H3: nothing says that this chat is not a group.
	wantNone(t, string(lastRequest(server).Body), "private details", "memory_recall")
}

func TestN6AModelsTaskHasNoOwnersWordsAndCannotMultiply(t *testing.T) {
	o, _ := setUp(t, "", obedient)
	const task = `!schedule {"action":"add","kind":"task","text":"again","at":"1h"}` + "\n" + `!shell {"command":"sort x"}`
	ask(o, fmt.Sprintf(`!schedule {"action":"add","kind":"task","text":%q,"at":"1s"}`, task))
	o.UnpairedDaemon()
	run := awaitRun(o, "no further tasks")
	harness.WantText(t, run.Output, "nobody is here")
	if message := messagesOf(o, run.Conversation())[0]; message.Typed != 0 {
		t.Errorf("the task counts as typed: %+v", message)
	}
}

func TestAModelsSchedulesAreCapped(t *testing.T) {
	o, _ := setUp(t, "", obedient)
	o.Run("cron", "add", "--every", "1m", "--reminder", "mine").Want(0, "not running")
	ask(o, `!schedule {"action":"add","kind":"task","text":"x","cron":"0,1 9 * * *"}`).Want(0, "at least 5m")
	ask(o, `!schedule {"action":"add","kind":"command","text":"sort x","every":"1h"}`).Want(0, "nobody is here")
	ask(o, `!schedule {"action":"remove","id":1}`).Want(0, "the owner made this schedule")
	ask(o, slices.Repeat([]string{`!schedule {"action":"add","kind":"reminder","text":"x","every":"1h"}`}, 51)...).Want(0, "which is the limit")
	ask(o, `!schedule {"action":"remove","id":2}`, `!schedule {"action":"list"}`).Want(0, "schedule 2 was removed", "1: reminder, every 1m")
	if jobs := listed[store.Job](o, "cron", "list"); len(jobs) != 50 {
		t.Errorf("there are %d schedules", len(jobs))
	}
}

func TestA4AnApprovalCoversThatScheduleAlone(t *testing.T) {
	o, _ := setUp(t, "", obedient)
	needSandbox(o)
	o.Write("x", "b\na\n")
	o.Run("cron", "add", "--at", "1s", "--command", "sort x").Want(1, "nobody is here")
	terminal := o.Terminal("agent", "-m", `!schedule {"action":"add","kind":"command","text":"sort x","at":"1s"}`)
	terminal.Expect("every time", "[N]o: ")
	terminal.Type("y\r")
	terminal.Expect("schedule 1 was added")
	// This one needs no approval now, and gets none when the list has changed.
	o.Run("cron", "add", "--at", "1s", "--command", "cat x").Want(0)
	o.Run("config", "set", "autonomy.allowed_commands", `["ls"]`).Want(0)
	o.UnpairedDaemon()
	awaitRun(o, "ok a\nb")
	awaitRun(o, "nobody is here")
	o.Run("exec", "sort x").Want(126)
}

func TestR3ATaskRunsOnceAcrossACrash(t *testing.T) {
	var asked atomic.Int64
	o, _ := setUp(t, "", func(mt.Request) mt.Reply { return mt.Reply{Text: "the briefing", Hang: asked.Add(1) == 1} })
	o.Run("cron", "add", "--at", "1s", "--task", "brief me", "--to", "telegram:1").Want(0)
	d := o.UnpairedDaemon()
	harness.Eventually(t, "the model is asked", func() bool { return asked.Load() == 1 })
	d.Signal(syscall.SIGKILL)
	d.Restart()
	run := awaitRun(o, "ok the briefing")
	waiting, err := openStore(o).WaitingDeliveries()
	if runs := listed[store.Run](o, "cron", "runs"); err != nil || waiting != 1 || len(runs) != 1 || len(messagesOf(o, run.Conversation())) != 2 {
		t.Errorf("%d messages wait after the runs %+v: %v", waiting, runs, err)
	}
}

func TestHeartbeat(t *testing.T) {
	o, server := setUp(t, "[heartbeat]\nto = 'telegram:1'\n", mt.Replies(mt.Text("HEARTBEAT_OK"), mt.Text("The disk is full.")))
	o.Write("HEARTBEAT.md", "# Nothing yet\n")
	o.UnpairedDaemon()
	db := openStore(o)
	// beat brings the next beat forward, and waits until it has passed.
	beat := func() {
		for _, made := range []bool{false, true} {
			harness.Eventually(t, "the heartbeat is planned", func() bool {
				job, _, _ := db.Job(store.HeartbeatJob)
				return job.Due.After(time.Now())
			})
			if !made && errors.Join(db.PlanJob(store.HeartbeatJob, time.Now(), time.Now()), schedule.Book{Store: db}.Nudge()) != nil {
				t.Fatal("the heartbeat cannot be brought forward")
			}
		}
	}
	if beat(); len(server.Requests()) != 0 {
		t.Fatal("an empty checklist called the model")
	}
	o.Write("HEARTBEAT.md", "- look at the disk\n")
	beat()
	beat()
	harness.WantText(t, lastRequest(server).Last().Text, "look at the disk")
	if quiet, told := awaitRun(o, "quiet"), awaitRun(o, "ok The disk"); quiet.Delivery != "" || told.Delivery != store.Waiting {
		t.Errorf("the runs are %+v and %+v", quiet, told)
	}
	if conversations := listed[store.ConversationInfo](o, "conversations"); len(conversations) != 0 {
		t.Errorf("the conversations are %+v", conversations)
	}
}
