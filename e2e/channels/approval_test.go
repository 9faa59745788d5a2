//go:build unix

package channels

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func TestH3OnlyAnOwnerApprovesAndOnlyOnce(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		const content = "echo ``` <b>@everyone</b> **x** \u202e"
		w.replies.Store("write", mt.Calls(guarded("a", content)))
		w.run("*", w.owner)
		w.say("write")
		question := w.question(0)
		harness.WantText(w.t, strings.ReplaceAll(question.raw, "\u200b", ""), "file_write: a/.envrc", "echo ``` ", "**x** ‹\\u202e›", "C7")
		w.want(len(question.buttons), 2, "buttons where always is not on offer")
		yes := question.buttons["Allow once"]

		w.tap(w.other, yes)
		harness.Eventually(w.t, "the tap is dealt with", func() bool { return strings.Contains(w.shown(), "Only the owner") || w.user.Read("a/.envrc") != "" })
		w.allow(w.owner)
		w.tap(w.other, yes)
		w.tap(w.owner, strings.Replace(yes, "once", "always", 1))
		w.awaitShown("not on offer", 1)
		w.want(w.user.Read("a/.envrc"), "", "the file before the owner's yes")

		w.tap(w.owner, yes)
		w.await("result: wrote")
		w.want(w.user.Read("a/.envrc"), content, "the file")
		if w.edits {
			w.want(len(w.await("Allowed once").buttons), 0, "buttons that are left")
		}
		w.tap(w.owner, yes)
		w.awaitShown("answered already", 1)
	})
}

func TestA4AQuestionIsShownWholeBeforeItsButtons(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		var script strings.Builder
		for i := range 600 {
			fmt.Fprintf(&script, "export LINE_%d=<%d>\n", i, i)
		}
		w.replies.Store("two", mt.Calls(guarded("a", script.String()), guarded("b", "the last item")))
		w.replies.Store("huge", mt.Calls(guarded("c", strings.Repeat(script.String(), 10))))
		w.run(w.owner)
		w.say("two")
		question := w.question(0)
		shown, _, _ := strings.Cut(w.shown(), question.text)
		harness.WantText(t, shown, append(strings.Split(script.String(), "\n"), "b/.envrc", "the last item")...)
		w.tap(w.owner, question.buttons["No"])
		w.await("the owner said no")

		before := len(w.all())
		w.say("huge")
		question = w.question(before)
		w.want(len(question.buttons), 1, "buttons for a question that was not shown")
		w.tap(w.owner, strings.Replace(question.buttons["No"], ":no", ":once", 1))
		w.awaitShown("not on offer", 1)
		w.tap(w.owner, question.buttons["No"])
		w.awaitShown("the owner said no", 2)
		w.want(w.user.Read("a/.envrc")+w.user.Read("b/.envrc")+w.user.Read("c/.envrc"), "", "the files")
	})
}

func TestALateTapHasExpired(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.replies.Store("write", mt.Calls(guarded("a", "x")))
		w.run(w.owner)
		w.say("write")
		stopped := w.question(0)
		w.say("/stop")
		if w.await("Stopped."); w.edits {
			w.await("Expired")
		}
		w.tap(w.owner, stopped.buttons["Allow once"])
		w.awaitShown("has expired", 1)

		before := len(w.all())
		w.say("write")
		crashed := w.question(before)
		w.crash()
		before = len(w.all())
		w.start()
		w.tap(w.owner, crashed.buttons["Allow once"])
		w.awaitShown("has expired", 2)
		again := w.question(before)
		w.want(w.user.Read("a/.envrc"), "", "the file")
		w.tap(w.owner, again.buttons["Allow once"])
		w.await("result: ")
		w.want(w.user.Read("a/.envrc"), "x", "the file")
	})
}

func TestAlwaysMakesAGrant(t *testing.T) {
	eachService(t, func(t *testing.T, w *world) {
		w.replies.Store("run", mt.Calls(call("shell", object{"command": "uname"})))
		w.run(w.owner)
		w.say("run")
		question := w.question(0)
		if question.buttons["Always"] == "" {
			t.Skip("needs a sandbox, without which no command can be granted")
		}
		harness.WantText(t, question.text, "allows from now on")
		w.tap(w.owner, question.buttons["Always"])
		w.await("result: ")
		w.user.Run("grants", "list").Want(0, "uname")
	})
}

func TestN6ATypedYesAnswersUnlessForwardedOrRepeated(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.replies.Store("write", mt.Calls(guarded("a", "x")))
		w.run("*", w.owner)
		early := w.say("yes")
		w.await("echo: yes")
		for i, other := range []inbound{{text: "yes", forwarded: true}, {quoted: "yes", text: "look"}} {
			before := len(w.all())
			w.say("write")
			w.question(before)
			w.send(other)
			w.awaitShown("echo: ", 2+i)
		}
		asked := len(w.all())
		w.say("write")
		w.question(asked)
		w.deliver(early)
		w.send(inbound{from: w.other, text: "yes"})
		w.say("No.")
		w.await("the owner said no")
		w.settle()
		w.want(w.user.Read("a/.envrc"), "", "the file")

		before := len(w.all())
		w.say("write")
		w.question(before)
		w.say("Yes")
		w.await("result: wrote")
		w.user.Run("audit", "--outcome", "approved", "--json").Want(0, `"approver"`)
	})
}

// posting has the model send data to a site that a proxy plays, for the message "post", and fetch a page for "get".
func (w *world) posting(allowed ...string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "taken") }))
	w.t.Cleanup(proxy.Close)
	w.replies.Store("post", mt.Calls(call("http_request", object{"method": "POST", "url": "http://sea.example/"})))
	w.replies.Store("get", mt.Calls(call("web_fetch", object{"url": "http://typed.example/"})))
	w.configure("", allowed...)
	w.user.Run("config", "set", "network.proxy", proxy.URL).Want(0)
	w.start()
}

func TestA4ConversationLastsUntilNew(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.posting(w.owner)
	w.say("post")
	question := w.question(0)
	harness.WantText(t, question.text, "For the owner, baihu wants to send data to sea.example.", "the site sea.example")
	w.tap(w.owner, question.buttons["This conversation"])
	w.await("Allowed for this conversation")
	w.await("taken")
	w.say("post")
	harness.WantText(t, w.await("ran without asking: http_request POST").text, "taken")
	w.say("/new")
	before := len(w.all())
	w.say("post")
	w.question(before)
}

func TestH5WordsAndApprovalsInAGroupAreOnePersons(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.posting(w.owner, w.other)
	for _, text := range []string{"get", "post"} {
		reply, _ := w.replies.Load(text)
		w.replies.Store("[From telegram:"+w.other+"]\n"+text, reply)
	}
	say := func(from, text string) (after int) {
		after = len(w.all())
		w.send(inbound{from: from, text: text, group: true, mention: true})
		return after
	}
	say(w.other, "see http://typed.example/")
	say(w.other, "get")
	w.awaitShown("taken", 1)
	w.tap(w.other, w.question(say(w.other, "post")).buttons["This conversation"])
	w.awaitShown("taken", 2)
	for i, text := range []string{"get", "post"} {
		w.tap(w.owner, w.question(say(w.owner, text)).buttons["No"])
		w.awaitShown("the owner said no", i+1)
	}
}

func TestH5AGroupsSummaryKeepsItsMembersApart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	w.run(w.owner, w.other)
	w.user.Run("config", "set", "context_window", "8000").Want(0)
	var transcript string
	for i := 0; i < 20 && transcript == ""; i++ {
		after := len(w.all())
		w.send(inbound{from: []string{w.owner, w.other}[i%2], text: []string{"mine", "theirs"}[i%2] + strings.Repeat(" word", 400), group: true, mention: true})
		harness.Eventually(t, "it is answered", func() bool { return len(w.all()) > after })
		for _, r := range w.model.Requests() {
			if strings.HasPrefix(r.System, "Summarise") {
				transcript += r.Last().Text
			}
		}
	}
	harness.WantText(t, transcript, "[Owner]\nmine", w.other+" in this group]\n> theirs")
}

func TestA4EveryServiceOffersEveryAnswer(t *testing.T) {
	eachService(t, func(_ *testing.T, w *world) {
		w.replies.Store("get", mt.Calls(call("web_fetch", object{"url": "http://sea.example/"})))
		w.run(w.owner)
		w.say("get")
		w.want(len(w.question(0).buttons), 4, "answers")
		w.tap(w.owner, w.question(0).buttons["No"])
		w.await("the owner said no")
	})
}
