package gateway_test

import (
	"fmt"
	"slices"
	"testing"

	"baihu/e2e/harness"
)

func (s *service) wantAllMessages(conversation string, got ...[]int64) {
	s.t.Helper()
	var want []int64
	for _, m := range s.history(conversation, "") {
		want = append(want, m.ID)
	}
	if !slices.Equal(slices.Concat(got...), want) {
		s.t.Fatalf("the streams gave the messages %v, want %v", got, want)
	}
}

func TestApprovalWorksOnceAndEventsTellAll(t *testing.T) {
	s := serve(t, "")
	events := s.follow("")
	id := s.send("a", "run mkdir made")
	events.until("call", "mkdir made")
	events.until("approval", "mkdir made")
	s.follow("").until("approval", "mkdir made")
	question := s.question()
	s.Do("POST", question, `{"answer":"maybe"}`).Want(400)
	s.Do("POST", question, `{"answer":"once"}`).Want(200)
	s.Do("POST", question, `{"answer":"once"}`).Want(404)
	events.until("approval", `"outcome":"once"`)
	events.until("result", "shell")
	events.until("turn", `"done"`)
	s.wantAllMessages("a", events.messages)
	s.wantOutcome(id, "result:")
	s.wantOutcome(s.send("b", "run ls"), "made")

	id = s.send("a", "run mkdir denied")
	s.Do("POST", s.question(), `{"answer":"no"}`).Want(200)
	s.outcome(id)
	id = s.send("a", "run mkdir late")
	question = s.question()
	s.Do("POST", "/api/conversations/a/stop", "").Want(200, `"stopped":1`)
	s.wantOutcome(id, "stopped")
	s.Do("POST", question, `{"answer":"once"}`).Want(404)
	s.Do("POST", "/webhook", `{"message":"run mkdir unasked"}`).Want(200)
	if got := s.outcome(s.send("b", "run ls")); got != "result: made" && got != "result: made\n" {
		t.Fatalf("the workspace holds %q", got)
	}
}

func TestReconnectingLosesAndRepeatsNothing(t *testing.T) {
	s := serve(t, "")
	s.outcome(s.send("a", "first"))
	first := s.follow("0")
	s.send("a", "half run pwd")
	first.until("text", "half 1")
	_ = first.close()

	// From the start too: the replay then holds replies that are older than the unfinished one.
	wantText := func(text string) {
		for _, lastID := range []string{first.lastID, "0", ""} {
			events := s.follow(lastID)
			if events.until("text", text); events.text != text {
				t.Fatalf("after %q the reply is %q, want %q", lastID, events.text, text)
			}
		}
	}
	wantText("half 1")
	s.crash()
	wantText("half 2")
	s.release()
	s.crash()
	second := s.follow(first.lastID)
	second.until("message", "result:")
	s.wantAllMessages("a", first.messages, second.messages)
}

func TestTurnsRunInOrderWithinAndAtOnceAcrossConversations(t *testing.T) {
	s := serve(t, "")
	s.send("a", "hold")
	want, last := []string{"hold", "echo: hold"}, int64(0)
	for i := range 10 {
		last = s.send("a", fmt.Sprint(i))
		want = append(want, fmt.Sprint(i), fmt.Sprint("echo: ", i))
		s.send(fmt.Sprint("b", i), "hold")
	}
	s.awaitHeld(11)
	s.wantHistory("hold")
	s.release()
	s.outcome(last)
	s.wantHistory(want...)

	var paged []message
	for page := s.history("a", "?limit=5"); len(page) > 0; page = s.history("a", fmt.Sprint("?limit=5&before=", page[0].ID)) {
		paged = append(page, paged...)
	}
	if !slices.Equal(paged, s.history("a", "")) {
		t.Errorf("the pages give %v", paged)
	}
	var list struct{ Conversations []struct{ Name string } }
	if s.Do("GET", "/api/conversations?skip=8&limit=5", "").Want(200).Decode(&list); len(list.Conversations) != 3 {
		t.Errorf("the last page is %v", list)
	}
}

func TestStopEndsTheTurnAndThoseThatWait(t *testing.T) {
	s := serve(t, "")
	events := s.follow("")
	running, waiting := s.send("a", "half"), s.send("a", "next")
	events.until("text", "half 1")
	s.Do("POST", "/api/conversations/a/stop", "").Want(200, `"stopped":2`)
	s.wantOutcome(running, "stopped")
	s.wantOutcome(waiting, "stopped")
	s.outcome(s.send("a", "again"))
	s.wantHistory("half", "half 1\n[this answer broke off here]", "again", "echo: again")
}

func TestTerminalAndDaemonTakeTurnsInOneConversation(t *testing.T) {
	s := serve(t, "")
	events := s.follow("")
	terminal := s.owner.Start("agent", "--conversation", "a", "-m", "hold")
	s.awaitHeld(1)
	s.send("a", "second")
	events.until("turn", `"running"`)
	s.release()
	terminal.Expect("echo: hold")
	events.until("turn", `"done"`)
	s.wantHistory("hold", "echo: hold", "second", "echo: second")
	s.wantAllMessages("a", events.messages)
}

func TestTerminalIsToldThatTheDaemonHasTheConversation(t *testing.T) {
	s := serve(t, "")
	s.send("a", "hold")
	s.awaitHeld(1)
	s.owner.Run("agent", "--conversation", "a", "-m", "me too").Want(1, "in use")
	s.owner.Run("agent", "--conversation", "b", "-m", "me too").Want(0, "echo: me too")
}

func TestR3IdempotencyKeyRunsAMessageOnce(t *testing.T) {
	s := serve(t, "")
	post := func(body string) harness.Response { return s.Do("POST", "/webhook", body, "Idempotency-Key", "k") }
	responses := make(chan harness.Response, 10)
	for range cap(responses) {
		go func() { responses <- post(`{"message":"hold"}`) }()
	}
	s.awaitHeld(1)
	s.release()
	var bodies []string
	for range cap(responses) {
		bodies = append(bodies, (<-responses).Want(200, "echo: hold").Body)
	}
	s.crash()
	bodies = append(bodies, post(`{"message":"hold"}`).Want(200).Body)
	post(`{"message":"other"}`).Want(422)
	if asked := len(s.model.Requests()); asked != 1 || len(slices.Compact(bodies)) != 1 {
		t.Fatalf("the model was asked %d times, and the answers are %q", asked, bodies)
	}
}
