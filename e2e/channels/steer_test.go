//go:build unix

package channels

import (
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// holdReply has the model wait, once it has been asked about a text, until release is called.
func (w *world) holdReply(text string, reply mt.Reply) (release func()) {
	released := make(chan struct{})
	w.replies.Store(text, func() mt.Reply {
		select {
		case <-released:
		case <-w.t.Context().Done():
		}
		return reply
	})
	return func() { close(released) }
}

func (w *world) awaitAsked(text string) []mt.Request {
	w.t.Helper()
	harness.Eventually(w.t, "the model is asked about "+text, func() bool { return len(w.asked(text)) > 0 })
	return w.asked(text)
}

func write(path string) mt.Reply {
	return mt.Calls(call("file_write", object{"path": path, "content": "booked"}))
}

func TestAMessageSteersTheRunningTurn(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		release := w.holdReply("book Paris", write("paris.txt"))
		w.replies.Store("Sorry, I meant Rome", write("rome.txt"))
		w.run(w.owner)
		w.say("book Paris")
		w.awaitAsked("book Paris")
		w.say("Sorry, I meant Rome")
		w.await("Noted")
		release()
		w.await("result: ")
		w.settle()
		w.want(w.user.Read("paris.txt")+"|"+w.user.Read("rome.txt"), "|booked", "the files")
		w.want(strings.Count(w.shown(), "result: "), 1, "the answers")
		history := w.asked("I meant Rome")[0].Messages
		harness.WantText(t, history[len(history)-2].Text, "not run")
		harness.WantText(t, w.typed(), "Sorry, I meant Rome|")
	})
}

func TestN6AnotherPersonsMessageWaitsForItsOwnTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	release := w.holdReply("book Paris", write("paris.txt"))
	w.run(w.owner, w.other)
	w.send(inbound{text: "book Paris", group: true, mention: true})
	w.awaitAsked("book Paris")
	w.send(inbound{text: "no, Rome", group: true, mention: true, from: w.other})
	w.send(inbound{text: "/status", group: true, mention: true})
	w.await("with 1 waiting")
	release()
	w.await("no, Rome")
	w.want(w.user.Read("paris.txt"), "booked", "the file")
}

func TestR3ASteeringMessageSurvivesACrashBeforeAndAfterItIsTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	releaseFirst, releaseSecond := w.holdReply("book Paris", write("paris.txt")), w.holdReply("no, Rome", write("rome.txt"))
	w.run(w.owner)
	w.say("book Paris")
	w.awaitAsked("book Paris")
	w.say("no, Rome")
	w.await("Noted")
	w.crash()
	w.start()
	releaseFirst()
	w.awaitAsked("no, Rome")
	w.crash()
	w.start()
	releaseSecond()
	w.await("result: ")
	w.settle()
	w.want(w.user.Read("paris.txt")+"|"+w.user.Read("rome.txt"), "|booked", "the files")
	w.want(strings.Count(w.shown(), "result: "), 1, "the answers")
	w.want(strings.Count(w.typed(), "no, Rome"), 1, "the stored copies")
}

func TestATurnThatIsCarriedOnFromAResultTakesTheWaitingMessageFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.replies.Store("book Paris", mt.Calls(call("file_read", object{"path": "offer.txt"})))
	w.holdReply("Paris is free", mt.Text("booked Paris"))
	w.run(w.owner)
	w.user.Write("offer.txt", "Paris is free")
	w.say("book Paris")
	w.awaitAsked("Paris is free")
	w.say("no, Rome")
	w.await("Noted")
	w.crash()
	w.start()
	w.await("echo: no, Rome")
	w.want(len(w.asked("Paris is free")), 1, "the requests without it")
}

func TestAStopAfterSteeringLeavesNothingToCarryOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	release := w.holdReply("book Paris", write("paris.txt"))
	w.holdReply("no, Rome", write("rome.txt"))
	w.run(w.owner)
	w.say("book Paris")
	w.awaitAsked("book Paris")
	w.say("no, Rome")
	w.await("Noted")
	release()
	w.awaitAsked("no, Rome")
	w.say("/stop")
	w.await("Stopped.")
	w.settle()
	history := w.asked("settle")[0].Messages
	harness.WantText(t, history[len(history)-2].Text, "stopped here")
}

func TestTheModelHasTheOwnersTimeAndAGuestDoesNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.configure("[schedules]\ntimezone = \"Asia/Shanghai\"\n", "*", w.owner)
	w.start()
	w.say("what time is it?")
	w.send(inbound{text: "and here?", from: w.other})
	first := w.awaitAsked("what time")[0]
	harness.WantText(t, first.Sent, "Asia/Shanghai, UTC+08:00")
	w.want(strings.HasSuffix(w.awaitAsked("and here")[0].Sent, " UTC"), true, "the guest's time is in UTC")
	w.want(strings.Contains(first.System, first.Time.Format("2006")), false, "a date in the cached prefix")
}

func TestAMessageWithdrawsTheQuestionOfARunningCall(t *testing.T) {
	o := startOnline(t, "")
	o.say(fetch("http://shop.example/moved"))
	harness.WantText(t, o.question(0).text, "elsewhere.example")
	o.exchange("Never mind", "echo: Never mind")
	harness.WantText(t, string(o.asked("Never mind")[0].Body), "a new message")
	o.want(o.reached("elsewhere"), 0, "the fetches")
}

func TestASteeringMessageBringsAnEditAlong(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	release := w.holdReply("book Paris", write("paris.txt"))
	w.run(w.owner)
	first := w.say("book Paris")
	w.awaitAsked("book Paris")
	w.send(inbound{text: "book Rome", edits: &first})
	w.say("see my edit")
	w.await("Noted")
	release()
	harness.WantText(t, w.awaitAsked("see my edit")[0].Last().Text, "book Rome")
}
