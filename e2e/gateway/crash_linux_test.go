package gateway_test

import (
	"strings"
	"syscall"
	"testing"

	"baihu/e2e/harness"
)

const mayRunScripts = "[autonomy]\nallowed_commands = [\"sh\"]\n"

func TestR3KillAtEachStageLosesNothingAndRepeatsNothing(t *testing.T) {
	asked := func(s *service) { s.awaitHeld(1) }
	for name, stage := range map[string]struct {
		message string
		reached func(*service)
		outcome string
		actions int
	}{
		"waiting for the model":   {"hold", asked, "echo: hold", 0},
		"in mid-stream":           {"half", func(s *service) { s.follow("").until("text", "half 1") }, "echo: half", 0},
		"during a command":        {"run sh slow.sh", (*service).awaitAction, "interrupted: ", 1},
		"after a tool's result":   {"hold run sh quick.sh", asked, "result: finished", 1},
		"waiting for an approval": {"run bash quick.sh", func(s *service) { s.question() }, "result: ", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, mayRunScripts)
			s.writeScripts()
			running, waiting := s.send("a", stage.message), s.send("a", "accepted and waiting")
			stage.reached(s)
			s.Signal(syscall.SIGKILL)
			s.release()
			s.crash()
			if name == "waiting for an approval" {
				s.Do("POST", s.question(), `{"answer":"once"}`).Want(200)
			}
			s.wantOutcome(running, stage.outcome)
			s.wantOutcome(waiting, "echo: accepted and waiting")
			if got := strings.Count(s.owner.Read("actions"), "\n"); got != stage.actions {
				t.Errorf("the action ran %d times, want %d", got, stage.actions)
			}
			seen := map[string]int{}
			for _, m := range s.history("a", "") {
				seen[m.Text]++
			}
			if seen[stage.message] != 1 || seen["accepted and waiting"] != 1 {
				t.Errorf("the history holds %v", seen)
			}
			s.Do("GET", "/api/approvals", "").Want(200, "[]")
		})
	}
}

func (s *service) writeScripts() {
	s.owner.Write("quick.sh", "echo >>actions; echo finished")
	s.owner.Write("slow.sh", "echo >>actions; until [ -e go-on ]; do sleep 0.05; done; echo finished")
}

func (s *service) awaitAction() {
	harness.Eventually(s.t, "the command runs", func() bool { return s.owner.Read("actions") != "" })
}

func TestR3MessageThatKeepsCrashingIsGivenUp(t *testing.T) {
	s := serve(t, "")
	id := s.send("a", "hold")
	for i := range int64(4) {
		s.awaitHeld(i + 1)
		s.crash()
	}
	s.wantOutcome(id, "given it up")
}

func TestReloadLetsARunningCommandFinish(t *testing.T) {
	s := serve(t, mayRunScripts)
	s.writeScripts()
	id := s.send("a", "run sh slow.sh")
	s.awaitAction()
	s.edit("[autonomy]", "[autonomy]\nlevel = \"readonly\"")
	s.wantOutcome(s.send("b", "run sh quick.sh"), "A1")
	s.owner.Write("go-on", "")
	s.wantOutcome(id, "result: finished")
}

func TestSIGTERMDrains(t *testing.T) {
	s := serve(t, "")
	events, answered := s.follow(""), make(chan harness.Response)
	go func() { answered <- s.Do("POST", "/webhook", `{"message":"hold","conversation":"a"}`) }()
	s.awaitHeld(1)
	s.send("a", "queued")
	s.send("b", "run mkdir unanswered")
	s.question()
	_ = s.Cmd.Process.Signal(syscall.SIGTERM)
	harness.Eventually(t, "messages are refused", func() bool { return s.Do("POST", "/webhook", `{"message":"late"}`).Status == 503 })
	s.release()
	(<-answered).Want(200, "echo: hold")
	events.until("message", "echo: queued")
	events.wantEnd()
	if status := s.Wait(); status != 0 {
		t.Fatalf("the status is %d", status)
	}
}

func TestSecondSignalLeavesTheTurnForTheNextStart(t *testing.T) {
	s := serve(t, "")
	post := func() harness.Response { return s.Do("POST", "/webhook", `{"message":"hold"}`, "Idempotency-Key", "k") }
	answered := make(chan harness.Response)
	go func() { answered <- post() }()
	s.awaitHeld(1)
	_ = s.Cmd.Process.Signal(syscall.SIGTERM)
	s.Expect("stopping")
	s.Signal(syscall.SIGTERM)
	(<-answered).Want(503, "after the next start")
	s.release()
	s.Daemon = s.Restart()
	post().Want(200, "echo: hold")
}
