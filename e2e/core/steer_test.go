//go:build unix

package core

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func TestTypingDuringATurnSteersIt(t *testing.T) {
	asked, released := make(chan struct{}, 3), make(chan struct{})
	o, _ := setUpScript(t, mt.Anthropic, "", func(r mt.Request) mt.Reply {
		last := r.Last()
		if strings.HasPrefix(last.Text, "slowly") {
			asked <- struct{}{}
			<-released
		}
		if _, place, books := strings.Cut(last.Text, "book "); books && last.Role == llm.User {
			return mt.Calls(call("file_write", "path", place, "content", "booked"))
		}
		return mt.Text("heard " + last.Text)
	})
	chat := o.Terminal()
	meanwhile := func(first, keys, shown string) {
		say(chat, first)
		<-asked
		chat.Type(keys)
		chat.Expect(shown)
		released <- struct{}{}
	}
	meanwhile("slowly book Paris", "no, book Rome\r", "Noted")
	chat.Expect("heard wrote")
	if files := o.Read("Paris") + "|" + o.Read("Rome"); files != "|booked" {
		t.Errorf("the files hold %q", files)
	}

	meanwhile("slowly answer", "too late\r", "Noted")
	chat.Expect("heard slowly answer", "heard too late")

	meanwhile("slowly again", "half a li", "half a li")
	chat.Expect("heard slowly again", "> half a li")
	chat.Type("ne\r")
	chat.Expect("heard half a line")
	leave(t, chat)
	harness.WantText(t, chat.Text(), "not run")
}

func TestSteeringThatGetsNoAnswerCostsNoEarlierHistory(t *testing.T) {
	for want, failure := range map[string]mt.Reply{"refused": {Status: 400, Error: "content_filter"}, "was empty": {}} {
		t.Run(want, func(t *testing.T) {
			asked, released := make(chan struct{}), make(chan struct{})
			o, _ := setUpScript(t, mt.Anthropic, "", func(r mt.Request) mt.Reply {
				switch body, last := string(r.Body), r.Last().Text; {
				case last == "start":
					close(asked)
					<-released
					return mt.Calls(call("file_list"))
				case strings.Contains(body, `"tool_result"`) && (failure.Status != 0 || last != "hello"):
					return failure
				case strings.HasSuffix(last, "hello") && strings.Contains(body, "remember 42"):
					return mt.Text("I remember.")
				}
				return mt.Text("Fine.")
			})
			chat := o.Terminal()
			say(chat, "remember 42")
			chat.Expect("Fine.")
			say(chat, "start")
			<-asked
			chat.Type("in blue\r")
			chat.Expect("Noted")
			close(released)
			chat.Expect(want)
			say(chat, "hello")
			chat.Expect("I remember.")
			leave(t, chat)
		})
	}
}

func TestEscAtAQuestionStopsTheTurn(t *testing.T) {
	o, _ := setUp(t, mt.Anthropic, "", mt.Calls(shell("touch made")), mt.Text("Hello."))
	chat := o.Terminal()
	say(chat, "make it")
	chat.Expect("[N]o: ")
	chat.Type("\x1b")
	chat.Expect("Stopped.")
	say(chat, "hello")
	chat.Expect("Hello.")
	leave(t, chat)
}

func TestASentenceAtAQuestionSteersTheTurn(t *testing.T) {
	o, _ := setUpScript(t, mt.Anthropic, "", func(r mt.Request) mt.Reply {
		if r.Last().Text == "make it" {
			return mt.Calls(shell("touch made"))
		}
		return mt.Text("heard " + r.Last().Text)
	})
	chat := o.Terminal()
	say(chat, "make it")
	chat.Expect("[N]o: ")
	chat.Type("yes but call it other\r")
	chat.Expect("Noted", "heard yes but call it other")
	leave(t, chat)
	if _, err := os.Stat(filepath.Join(o.Workspace, "made")); err == nil {
		t.Error("the sentence counted as a yes")
	}
}
