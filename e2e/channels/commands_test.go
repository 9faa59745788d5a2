//go:build unix

package channels

import (
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func TestH5DiffAndUndoAreForTheOwnerAlone(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.replies.Store("write", mt.Calls(call("file_write", object{"path": "a.txt", "content": "the turn's"})))
		w.replies.Store("more", mt.Calls(call("file_write", object{"path": "b.txt", "content": strings.Repeat("a long line\n", 400)})))
		w.run(w.owner, w.other)
		w.say("/undo")
		w.await("There is no such change")
		w.send(inbound{from: w.other, text: "more"})
		w.await("result: wrote")
		for i, command := range []string{"/diff", "/undo"} {
			w.send(inbound{from: w.other, text: command})
			w.awaitShown("for the owner, in a direct chat", i+1)
		}
		w.say("write")
		w.await("to a.txt")
		w.say("/diff")
		w.await("+the turn's")
		w.user.Write("a.txt", "the owner's")
		w.say("/undo")
		w.await("nothing was undone")
		forced := w.say("/undo —force")
		w.await("Took back the turn")
		w.want(w.user.Read("a.txt"), "", "the file")
		w.say("/undo redo")
		w.await("Took back the undo")
		w.deliver(forced)
		w.say("so?")
		w.await("so?")
		w.want(w.user.Read("a.txt"), "the owner's", "the file")

		w.user.Write("b.txt", "")
		w.say("more")
		w.awaitShown("to b.txt", 2)
		w.say("/diff")
		harness.WantText(t, string(w.await("changes.diff").file), "+a long line")
	})
}

func TestModelIsChosenForOneChatByTheOwner(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		usedFor := func(from, text string) string {
			w.send(inbound{from: from, text: text})
			w.await("echo: " + text)
			return w.asked(text)[0].Model
		}
		w.run(w.owner, w.other)
		w.send(inbound{from: w.other, text: "/model dear-model"})
		w.await("Only the owner")
		w.say("/model other-model")
		w.await("uses")
		w.want(usedFor(w.owner, "one")+" "+usedFor(w.other, "two"), "other-model "+mt.DefaultModel, "the models")
		w.say("/status")
		harness.WantText(w.t, w.await("Level:").text, "other-model")
		w.say("/model default")
		w.want(usedFor(w.owner, "/model of a ship"), mt.DefaultModel, "the model")
	})
}

func TestH5JobsAreListedAndStoppedByWhoMaySeeThem(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.user.Write("log", "")
		w.replies.Store("start", mt.Calls(call("shell", object{"command": "tail -f log", "background": true})))
		w.run(w.owner, w.other)
		w.say("start")
		w.await("result:")
		w.send(inbound{from: w.other, text: "/jobs stop 1"})
		w.await("Nothing runs in the background")
		w.say("/jobs")
		w.await("1: tail -f log, for")
		w.say("/jobs stop 1")
		harness.Eventually(w.t, "the job has ended", func() bool { return w.user.Run("jobs", "list").Stdout == "" })
	})
}

func TestStatusShowsATurnFromBeforeNew(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.holdReply("ponder", mt.Text("never"))
	w.run(w.owner)
	w.say("ponder")
	w.awaitAsked("ponder")
	w.exchange("/new", "new conversation")
	w.say("/status")
	harness.WantText(t, w.await("Working on").text, "one message")
}

func TestAChosenModelsObjectionIsLearnedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.model = mt.StartScript(t, func(r mt.Request) mt.Reply {
		if strings.Contains(string(r.Body), "reasoning_effort") {
			return mt.Reply{Status: 400, Error: "This model does not support effort"}
		}
		return mt.Text("echo: " + r.Last().Text)
	}, mt.Options{})
	w.configure("", w.owner)
	w.user.Run("config", "set", "reasoning_effort", "low").Want(0)
	w.start()
	w.say("/model other-model")
	w.await("uses")
	for _, text := range []string{"one", "two"} {
		w.say(text)
		w.await("echo: " + text)
	}
	w.want(strings.Count(w.shown(), "does not take reasoning_effort"), 1, "notices")
}
