//go:build unix

package channels

import (
	"os"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func TestARedeliveryGetsNoSecondAnswer(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.run(w.owner)
		sent := []inbound{w.say("/new"), w.say("once"), w.send(inbound{sticker: true}), w.send(inbound{file: &attachment{name: "a.txt", data: []byte("a")}})}
		again := func() {
			for _, in := range sent {
				w.deliver(in)
			}
			w.settle()
		}
		w.settle()
		again()
		w.daemon.Signal(os.Interrupt)
		w.start()
		again()
		for _, text := range []string{"new conversation", "echo: once", "cannot read", "a.txt"} {
			w.want(strings.Count(w.shown(), text), 1, "copies of "+text)
		}
		w.want(w.downloads.Load(), int64(1), "downloads")
	})
}

func TestADroppedConnectionLosesNothing(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.run(w.owner)
		w.drop()
		w.say("meanwhile")
		w.settle()
		w.want(strings.Count(w.shown(), "echo: meanwhile"), 1, "answers")
		if d, ok := w.service.(*discord); ok {
			w.want(d.identified.Load(), int64(1), "sessions")
		}
	})
}

func TestR3ACrashInMidReplySendsTheRest(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		text, lines := longReply(400)
		w.replies.Store("long", mt.Text(text))
		w.hangAt.Store(3)
		w.run(w.owner)
		w.say("long")
		harness.Eventually(t, "the third part is on its way", func() bool { return w.attempted.Load() == 3 })
		w.crash()
		w.start()
		w.wantEachOnce(lines)
		w.want(len(w.asked("long")), 1, "model calls")
	})
}

func TestR3ACrashInMidDownloadKeepsTheMessage(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.run(w.owner)
		in := w.send(inbound{text: "keep", file: &attachment{name: "slow.txt"}})
		w.say("/help")
		w.await("my commands")
		harness.Eventually(t, "the download hangs", func() bool { return w.downloads.Load() > 0 })
		w.crash()
		in.file = &attachment{data: []byte("at last")}
		w.keep(in)
		w.start()
		w.await("attachments/slow.txt")
		w.want(w.user.Read("attachments/slow.txt"), "at last", "the file")
	})
}

func TestARevokedTokenIsNamedAndTheReplyKept(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.replies.Store("hello", func() mt.Reply { w.revoked.Store(true); return mt.Text("kept") })
		w.run(w.owner)
		w.say("hello")
		w.awaitState(`"healthy":false`, "revoked", `"undelivered":1`)
		w.user.Run("channel", "doctor").Want(1, "revoked")
		w.revoked.Store(false)
		w.await("kept")
		w.awaitState(`"healthy":true`, `"undelivered":0`)
	})
}

func TestASecondPollerHarmsNoOtherChannel(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t, newSlack), newTelegram(t).(*telegram)
	other.contested.Store(true)
	w.private = []string{other.server.Listener.Addr().String()}
	w.configure("[channels_config.telegram]\nbot_token = \""+other.token()+"\"\napi_url = \""+other.server.URL+"\"\n", w.owner)
	w.start()
	w.awaitState("another program is using this bot's token")
	w.settle()

	// The error of a request that fails names its URL, which holds the token.
	w.user.Run("config", "set", "network.allow_private", list(w.model.Address(), w.server.Listener.Addr().String())).Want(0)
	w.awaitLog("Telegram cannot be reached")
	if log := w.daemon.Text(); strings.Contains(log, "/bot") {
		t.Errorf("a URL is in the log:\n%s", log)
	}
}

func TestAnotherTelegramBotHidesNoUpdate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.run(w.owner)
	w.say("first")
	w.lastID = 5000
	w.settle()
	bot := w.service.(*telegram)
	w.mu.Lock()
	w.credentials[0][1], bot.updates, bot.delivered, w.lastID = "700200:AAanother-test-token", nil, map[int]bool{}, 0
	w.mu.Unlock()
	w.user.Run("secret", "set", "channels_config.telegram.bot_token", w.token()).Want(0)
	harness.Eventually(t, "the new bot is connected", func() bool { return strings.Count(w.daemon.Text(), `healthy","part":"telegram","detail"`) == 2 })
	w.say("with a number that was used before")
	w.await("used before")
}

func TestAnUnreadableUpdateHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.run(w.owner)
	w.service.(*telegram).push(1, "message", object{"photo": "new", "from": object{"id": 123456789}, "chat": object{"id": 123456789, "type": "private"}})
	w.await("cannot read")
	w.settle()
}

func TestADiscordResumeThatHangsTimesOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newDiscord)
	gateway := w.service.(*discord)
	w.run(w.owner)
	gateway.resumeHangs.Store(true)
	w.drop()
	w.awaitState(`"healthy":false`)
	harness.Eventually(t, "a new session begins", func() bool { return gateway.identified.Load() == 2 })
	w.awaitState(`"healthy":true`)
	w.settle()
}

func TestSlackRefreshesItsSocketQuietly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newSlack)
	w.run(w.owner)
	w.mu.Lock()
	socket := w.socket
	w.mu.Unlock()
	w.write(socket, object{"type": "disconnect", "reason": "refresh_requested"})
	w.settle()
	w.want(strings.Contains(w.daemon.Text(), "unhealthy"), false, "the channel was called unhealthy")
}

func TestS6SlacksTokenStaysWithSlack(t *testing.T) {
	t.Parallel()
	w, elsewhere := newWorld(t, newSlack), newDiscord(t).base()
	w.private = []string{elsewhere.server.Listener.Addr().String()}
	w.run(w.owner)
	file := object{"name": "shared", "is_external": true, "url_private": elsewhere.server.URL + "/attachments/" + elsewhere.keep(inbound{file: &attachment{data: png}})}
	w.service.(*slack).push("events_api", object{"event": object{"type": "message", "channel": "D1", "user": w.owner, "ts": "1", "files": []object{file}}})
	w.await("not stored in Slack")
	w.want(elsewhere.downloads.Load(), int64(0), "downloads")
}

func TestAWhatsAppReplyOutsideTheWindowIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newWhatsApp)
	meta := w.service.(*whatsApp)
	w.run(w.owner)
	meta.closed.Store(true)
	w.say("too late")
	report := <-meta.bounced
	meta.push("statuses", report)
	w.awaitState(`"undelivered":1`)
	w.user.Run("channel", "doctor").Want(0, "24 hours")
	meta.closed.Store(false)
	w.settle()
	meta.push("statuses", report)
	w.settle()
	w.want(strings.Count(w.shown(), "echo: too late"), 1, "copies of the held reply")
	w.awaitState(`"undelivered":0`)
}
