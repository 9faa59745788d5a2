//go:build unix

package channels

import (
	"fmt"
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
		w.start()
		w.tap(w.owner, crashed.buttons["Allow once"])
		w.awaitShown("has expired", 2)
		w.await("is not run again")
		w.want(w.user.Read("a/.envrc"), "", "the file")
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
