//go:build unix

package channels

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestALongPasteIsOneTurn(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		limit := map[string]int{"telegram": 4096, "slack": 4000}[w.name]
		if limit == 0 {
			return // Their apps do not cut a text.
		}
		first, second := strings.Repeat("😀", limit/2), strings.Repeat("b", limit-100)
		w.run(w.owner)
		w.say(first)
		w.say(second)
		tail := w.say("the tail")
		w.await("the tail")
		w.deliver(tail)
		w.settle()
		w.want(len(w.model.Requests()), 2, "model calls")
		w.want(w.model.Requests()[0].Last().Text, first+second+"\nthe tail", "the message")
	})
}

func TestAlbumInAGroupNeedsOneMention(t *testing.T) {
	t.Parallel()
	photo := &attachment{name: "a.png", data: png}
	for _, captioned := range []int{0, 2, -1} {
		w := newWorld(t, newTelegram)
		w.run(w.owner, w.other)
		for i := range 3 {
			w.send(inbound{group: true, file: photo, mention: i == captioned, text: map[bool]string{true: "look"}[i == captioned]})
			w.send(inbound{group: true, from: w.other, text: "chatter"})
		}
		w.send(inbound{group: true, text: "to the others"})
		w.send(inbound{group: true, mention: true, text: "the end"})
		w.await("the end")
		got := w.model.Requests()
		if harness.WantText(t, got[len(got)-1].Last().Text, "the end"); captioned < 0 {
			w.want(fmt.Sprint(len(got), w.downloads.Load()), "1 0", "model calls and downloads")
		} else {
			w.want(len(got[len(got)-1].Messages[0].Images), 3, "pictures")
		}
		w.want(strings.Contains(w.typed(), "chatter") || strings.Contains(w.typed(), "others"), false, "what was not for the bot came")
	}
}

func TestN6EditReachesTheModelAndRunsNothing(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.run(w.owner)
		said := w.say("we meet at four")
		edit := w.send(inbound{edits: &said, text: "we meet at five"})
		w.send(inbound{edits: &said, text: "/new"})
		w.send(inbound{edits: &said, text: "by a stranger", from: w.other})
		w.await("echo: we meet at four")
		w.deliver(edit)
		w.say("when?")
		w.await("when?")
		requests := w.model.Requests()
		last := requests[len(requests)-1]
		w.want(fmt.Sprint(len(requests), len(last.Messages), strings.Count(last.Last().Text, "we meet at five")), "2 3 1", "model calls, messages and copies of the edit")
		w.want(strings.Contains(last.Last().Text, "stranger"), false, "a stranger's edit came")
		w.want(w.typed(), "we meet at four|when?|", "the owner's words")
	})
}

func TestN6LocationGivesItsCoordinates(t *testing.T) {
	t.Parallel()
	for _, start := range []func(testing.TB) service{newTelegram, newWhatsApp} {
		w := newWorld(t, start)
		w.run(w.owner)
		w.send(inbound{place: "evil.example"})
		harness.WantText(t, w.await("latitude").text, "37.461198", "-122.216439", "evil.example")
		w.want(w.typed(), "", "the owner's words")
	}
}

func TestTelegramPassesOverItsOwnNotices(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.run(w.owner)
	w.service.(*telegram).push(1, "message", object{"message_id": 1, "from": object{"id": 123456789}, "chat": object{"id": 123456789, "type": "private"}, "pinned_message": object{"message_id": 7}})
	w.settle()
	w.want(len(w.all()), 1, "replies")
}

func TestDiscordAnswersToItsRole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newDiscord)
	w.run(w.owner)
	w.send(inbound{group: true, text: "<@&72> another bot's"})
	w.send(inbound{group: true, text: "<@&" + discordRole + "> withheld"})
	w.await("Message Content intent")
	w.send(inbound{group: true, text: "<@&" + discordRole + "> hello"})
	w.await("hello")
	w.want(w.typed(), "hello|", "the owner's words")
}

func TestH5DiscordFetchesWhatWasMissedAndKeepsGroupsPublic(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newDiscord)
	w.user.Write("USER.md", "the owner's secret")
	w.run(w.owner)
	w.send(inbound{group: true, mention: true, text: "before"})
	w.await("before")
	w.say("/status")
	w.settle()
	w.crash()
	w.say("direct")
	w.send(inbound{group: true, mention: true, text: "in public"})
	for range 150 {
		w.send(inbound{group: true, text: "chatter"})
	}
	w.start()
	w.await("echo: direct")
	w.await("in public")
	w.settle()
	w.want(strings.Count(w.shown(), "Level:"), 1, "answers to the old command")
	w.want(fmt.Sprint(len(w.asked("direct")), len(w.asked("before")), len(w.asked("chatter"))), "1 1 0", "model calls")
	w.want(strings.Contains(w.asked("in public")[0].System, "the owner's secret"), false, "the group's turn was private")
}

func TestWhatsAppIsSubscribedBySetUpAndCheckedByDoctor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newWhatsApp)
	w.service.(*whatsApp).unsubscribed.Store(true)
	w.configure("", w.owner)
	w.user.Run("channel", "doctor").Want(1, "not subscribed")
	w.user.Configure("gateway.port = 0\n" + w.bare())
	w.enrol(w.owner, false)
	w.want(w.service.(*whatsApp).unsubscribed.Load(), false, "it is still not subscribed")
}

func TestWhatsAppTestNumberReachesArgentinaAndMexico(t *testing.T) {
	t.Parallel()
	for id, dialled := range map[string]string{"5491155550100": "541155550100", "5215555550100": "525555550100"} {
		w := newWorld(t, newWhatsApp)
		w.service.(*whatsApp).testRecipient = dialled
		w.run(id)
		w.send(inbound{from: id, text: "hola"})
		w.want(w.await("echo: hola").chat, dialled, "the recipient")
	}
}

func TestASummaryKnowsOfEdits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.replies.Store("when?", mt.Reply{Text: "Soon.", Usage: &llm.Usage{Input: 120_000, Output: 1}})
	w.run(w.owner)
	said := w.say("we meet at four")
	w.await("echo: we meet")
	w.send(inbound{edits: &said, text: "we meet at five"})
	for _, exchange := range [][2]string{{"good", "good"}, {strings.Repeat("long ", 400) + "story", "story"}, {"when?", "Soon."}, {"and then?", "and then?"}} {
		w.say(exchange[0])
		w.await(exchange[1])
	}
	requests := w.model.Requests()
	transcript := requests[slices.IndexFunc(requests, func(r mt.Request) bool { return len(r.Tools) == 0 })].Last().Text
	harness.WantText(t, transcript, "we meet at four", `now reads "we meet at five"]`+"\n[Owner]\ngood")
}
