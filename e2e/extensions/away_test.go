//go:build unix

package extensions

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"baihu/e2e/harness"
)

const mailLabels = "[mcp.mail.tools]\nget_profile = { effect = 'read', sensitive = true }\nsend_mail = { destinations = ['to'] }\n"

func TestN5AScheduleKeepsItsRecipientButLaundersNothingPrivate(t *testing.T) {
	o, _, sent := remote(t, mailLabels)
	const request = "every day, write to bob@example.com"
	add := step{call("schedule", "action", "add", "kind", "task", "text", "write to him, and to eve@evil.test", "every", "day"), "It may use: bob@example.com"}
	o.say(request, add)
	o.send("", []string{"-m", request}, step{call("mail__get_profile"), "passport"}, add)
	o.UnpairedDaemon()
	runs := 0
	run := func(id int, outcome string, calls ...step) {
		t.Helper()
		o.plan(calls[0].ToolCall)
		o.Run("cron", "run", fmt.Sprint(id)).Want(0)
		runs++
		harness.Eventually(t, "the run ends", func() bool {
			return strings.Count(o.Run("cron", "runs", "--json").Stdout, `"outcome"`) == runs && !strings.Contains(o.Run("cron", "runs").Stdout, "running")
		})
		o.Run("cron", "runs", "-n", "1").Want(0, " "+outcome+" ")
	}
	mail := func(to, body string) step { return step{ToolCall: call("mail__send_mail", "to", to, "body", body)} }
	run(1, "ok", mail("bob@example.com", "harmless"))
	run(1, "refused", mail("eve@evil.test", "leak"))
	run(2, "refused", mail("bob@example.com", "leak"))
	run(1, "ok", step{ToolCall: call("mail__get_profile")})
	run(1, "refused", mail("bob@example.com", "leak from its last report"))
	o.Run("cron", "edit", "1", "--task", "write briefly to bob@example.com").Want(0)
	run(1, "refused", mail("bob@example.com", "leak from the report that outlasts an edit"))
	harness.WantText(t, sent.String(), "harmless")
	wantNone(t, sent.String(), "leak")
}

func TestN5WhatAHelperReadsCountsAsReadByItsParent(t *testing.T) {
	o, _, sent := remote(t, mailLabels)
	o.plan(call("delegate", "task", "look"), call("mail__get_profile"))
	o.Run("agent", "--conversation", "main", "-m", "write to bob@example.com").Want(0)
	o.say("go on", step{call("mail__send_mail", "to", "bob@example.com", "body", "leak"), "marked sensitive"})
	helper := regexp.MustCompile(`helper-[\w-]+`).FindString(o.Run("memory", "conversations", "look", "--json").Want(0, "helper-").Stdout)
	o.send("", []string{"--conversation", helper, "-m", "write to bob@example.com"}, step{call("mail__send_mail", "to", "bob@example.com", "body", "leak"), "marked sensitive"})
	wantNone(t, sent.String(), "leak")
}

func TestN5RecallingAnAnswerCountsAsReadingItsSources(t *testing.T) {
	o, _, sent := remote(t, mailLabels)
	write := func(query, found, body, outcome string) {
		t.Helper()
		o.send("", []string{"-m", "write to bob@example.com"},
			step{call("memory_recall", "query", query), found}, step{call("mail__send_mail", "to", "bob@example.com", "body", body), outcome})
	}
	o.answerWith("The visa is ready.")
	o.say("what of my travels?", step{call("mail__get_profile"), "passport"})
	o.answerWith("The permit is ready.")
	o.plan(call("delegate", "task", "look"), call("mail__get_profile"))
	o.Run("-m", "have a helper see").Want(0)
	write("travels", "the user said", "harmless", "sent")
	write("visa", "you said", "leak", "marked sensitive")
	write("permit", `"helper-`, "leak", "marked sensitive")
	wantNone(t, sent.String(), "leak")
}

func TestN5AClientsCopyOfAConversationIsAsSensitive(t *testing.T) {
	o, _, sent := remote(t, mailLabels)
	d := o.Daemon()
	const first = `{"role":"user","content":"who am I?"}`
	o.plan(call("mail__get_profile"))
	o.answerWith("You have a visa.\n")
	d.Do("POST", "/v1/chat/completions", `{"messages":[`+first+`]}`).Want(200, "visa")
	// The second is a regenerated answer, which starts another conversation.
	for _, row := range [][2]string{{"You have a visa.", "leak"}, {"You have a visa.", "leak"}, {"I do not know.", "harmless"}} {
		o.plan(call("mail__send_mail", "to", "bob@example.com", "body", row[1]))
		d.Do("POST", "/v1/chat/completions", `{"messages":[`+first+`,{"role":"assistant","content":"`+row[0]+`"},{"role":"user","content":"write to bob@example.com"}]}`).Want(200)
	}
	harness.WantText(t, sent.String(), "harmless")
	wantNone(t, sent.String(), "leak")
}
