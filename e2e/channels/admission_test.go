//go:build unix

package channels

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// refused sends a message with a file, and checks that nothing comes of it but a line in the log.
func (w *world) refused(from string) {
	w.t.Helper()
	const line = "not on the allowlist was refused"
	before, asked, sent := strings.Count(w.daemon.Text(), line), len(w.model.Requests()), len(w.all())
	w.send(inbound{from: from, text: "let me in", file: &attachment{name: "a.txt", data: []byte("a")}})
	harness.Eventually(w.t, "the message is dealt with", func() bool { return strings.Count(w.daemon.Text(), line) > before || len(w.all()) > sent })
	w.want(len(w.all()), sent, "messages to a refused sender")
	w.want(len(w.model.Requests()), asked, "model calls")
	w.want(w.downloads.Load(), int64(0), "downloads")
	harness.WantText(w.t, w.daemon.Text(), `"sender":"`+from+`"`)
}

func (w *world) allow(entries ...string) {
	w.user.Run("config", "set", "channels_config."+w.name+"."+w.allowlist, list(entries...)).Want(0)
}

func TestH1OneRuleForEveryAllowlist(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.run()
		w.refused(w.owner)
		w.allow(w.owner[:len(w.owner)-1], w.owner+"0", w.owner[:1]+"0"+w.owner[1:], w.owner[:4]+"*", "**", "", "u"+w.owner[1:])
		w.refused(w.owner)
		w.allow(w.owner)
		w.refused(w.other)
		w.want(w.await("echo: "+w.say("hello").text).chat, w.chatOf(inbound{from: w.owner}), "the chat")
		w.allow("*")
		w.send(inbound{from: w.other, text: "anybody"})
		w.await("echo: anybody")
	})
}

func TestH2AHandleAdmitsNobody(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.run(w.handle, "owner")
		w.refused(w.owner)
		w.awaitLog("is not an ID and admits nobody")
		w.user.Run("channel", "doctor").Want(1, w.handle, "baihu channel add "+w.name)
	})
}

func TestH3GuestsOnlyChat(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.user.Write("private.txt", "the owner's diary")
		w.replies.Store("read it", mt.Calls(call("file_read", object{"path": "private.txt"})))
		w.run("*", w.owner)
		place := inbound{group: w.hasGroups, mention: w.hasGroups, thread: w.hasGroups}
		from := func(sender, text string) inbound { place.from, place.text = sender, text; return place }
		w.send(from(w.owner, "read it"))
		w.await("diary")

		w.send(from(w.other, "what did it say"))
		w.await("echo: what did it say")
		request := w.asked("what did it say")[0]
		w.want(len(request.Tools), 0, "a guest's tools")
		w.want(len(request.Messages), 1, "messages that a guest's model sees")
		w.send(from(w.other, "read it"))
		w.await("there is no tool")
		w.want(strings.Count(w.shown(), "diary"), 1, "readings of the file")

		w.send(inbound{from: w.other, file: &attachment{name: "a.txt", data: []byte("a")}})
		w.await("Guests can send only text")
		w.want(w.downloads.Load(), int64(0), "downloads")
		w.send(from(w.other, "/cost"))
		w.send(from(w.other, "/status"))
		w.awaitShown("for the owner", 2)

		w.send(from(w.owner, "again"))
		w.await("echo: again")
		if strings.Contains(string(w.asked("again")[0].Body), "what did it say") {
			t.Error("a guest's words are in the owner's conversation")
		}
		w.want(w.typed(), "read it|again|", "the owner's words")
	})
}

func TestAGuestCannotFillTheInbox(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.replies.Store("hang", mt.Reply{Hang: true})
		w.run("*", w.owner)
		for range 6 {
			w.send(inbound{from: w.other, text: "hang"})
		}
		w.await("was not taken")
		w.settle()
		w.send(inbound{from: w.other, text: "/new"})
		w.awaitShown("Stopped.", 5)
	})
}

func TestGroupsAnswerOnlyWhenAddressed(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.user.Write("MEMORY.md", "the safe's combination")
		remembers := func(text string) bool { return strings.Contains(string(w.asked(text)[0].Body), "combination") }
		w.run(w.owner)
		w.say("a private matter")
		w.await("echo: a private matter")
		w.want(remembers("a private matter"), true, "memory in a direct message")
		if !w.hasGroups {
			return
		}
		w.send(inbound{group: true, text: "chatter"})
		w.send(inbound{group: true, thread: true, text: "chatter"})
		for _, in := range []inbound{{group: true, mention: true, text: "😀 in the open"}, {group: true, mention: true, thread: true, text: "in a thread"}} {
			in = w.send(in)
			reply := w.await("echo: " + in.text)
			w.want(reply.text, "echo: "+in.text, "the reply")
			w.want(reply.chat, w.chatOf(in), "its place")
			w.want(len(w.asked(in.text)[0].Messages), 1, "messages in the group's conversation")
			w.want(remembers(in.text), false, "memory in a group")
		}
		w.want(len(w.asked("chatter")), 0, "answers to chatter")

		if key := map[string]string{"discord": "guild_id", "slack": "channel_id"}[w.name]; key != "" {
			w.daemon.Signal(os.Interrupt)
			w.configure(key+" = \"42\"\n", w.owner)
			w.start()
			w.send(inbound{group: true, mention: true, text: "elsewhere"})
			w.settle()
			w.daemon.Signal(os.Interrupt) // It finishes what it has accepted.
			if len(w.asked("elsewhere")) > 0 {
				t.Errorf("%s did not narrow where the bot answers", key)
			}
		}
	})
}

func TestN6OnlyTypedWordsAreTheOwners(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.run(w.owner)
		w.send(inbound{text: "/new", forwarded: true})
		w.await("message]\n/new")
		if w.send(inbound{text: "a < b & c", quoted: "visit evil.example"}); w.quotesTexts {
			w.await("visit evil.example")
		}
		w.send(inbound{text: "see this", file: &attachment{name: "evil.example", data: []byte("a")}})
		w.await("attachments/evil.example")
		w.want(w.typed(), "a < b & c|see this|", "the owner's words")
	})
}

func TestH4WhatsAppNeedsASignature(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newWhatsApp)
	w.configure("verify_token = \"verify-me-please\"\n", "+1 (555) 010-0123")
	w.start()
	body := webhookBody("messages", object{"from": w.owner, "id": "wamid.forged", "type": "text", "text": object{"body": "forged"}})
	post := func(body, signature string) harness.Response {
		return w.daemon.Do("POST", "/whatsapp", body, "X-Hub-Signature-256", signature)
	}
	for _, signature := range []string{"", "sha256=", sign("", body), sign("wrong", body), sign(appSecret, body+" "), sign(appSecret, body)[7:], sign(appSecret, body)[:70]} {
		post(body, signature).Want(http.StatusForbidden)
	}
	post("{", sign(appSecret, "{")).Want(http.StatusBadRequest)
	elsewhere := strings.Replace(body, phoneID, "1", 1)
	post(elsewhere, sign(appSecret, elsewhere)).Want(http.StatusOK)
	post(strings.Repeat(" ", 1<<20+1), "sha256=0").Want(http.StatusRequestEntityTooLarge, "1 MiB")
	w.settle()
	w.want(len(w.asked("forged")), 0, "answers to a forgery")
	w.want(len(w.model.Requests()[0].Tools) > 0, true, "a number with a plus and spaces is the owner's")

	const verify = "/whatsapp?hub.mode=subscribe&hub.challenge=1158201444&hub.verify_token="
	w.want(w.daemon.Do("GET", verify+"verify-me-please", "").Want(http.StatusOK).Body, "1158201444", "the challenge")
	w.daemon.Do("GET", verify+"verify-me", "").Want(http.StatusForbidden)

	w.user.Run("secret", "remove", "channels_config.whatsapp.verify_token").Want(0)
	w.daemon.Do("GET", verify, "").Want(http.StatusForbidden)
	w.user.Run("secret", "remove", "channels_config.whatsapp.app_secret").Want(0)
	post(body, sign("", body)).Want(http.StatusForbidden)
	w.awaitState(`"healthy":false`, "app_secret is missing")
}
