//go:build unix

package core

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/llm"
	mt "baihu/internal/modeltest"
)

func wantShown(t *testing.T, server *mt.Server, want ...string) {
	t.Helper()
	var got []string
	for _, message := range lastRequest(server).Messages {
		got = append(got, message.Text)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the model was shown %q, want %q", got, want)
	}
}

func awaitRequests(t *testing.T, server *mt.Server, count int) {
	t.Helper()
	harness.Eventually(t, "the model has been asked", func() bool { return len(server.Requests()) == count })
}

func TestARequestStoppedBeforeItsFirstWordIsWithdrawn(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		o, server := setUp(t, protocol, "", mt.Text("Hello."), mt.Reply{Hang: true}, mt.Text("Noon."))
		chat := o.Terminal()
		say(chat, "hi")
		say(chat, "delete my notes")
		awaitRequests(t, server, 2)
		chat.Type("\x03")
		chat.Expect("Stopped.")
		say(chat, "what time is it?")
		leave(t, chat)
		wantShown(t, server, "hi", "Hello.", "what time is it?")
	})
}

func TestARequestStoppedBetweenStepsIsClosed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		o, server := setUp(t, protocol, "", mt.Calls(call("file_list")), mt.Reply{Hang: true}, mt.Text("Noon."))
		turn := o.Start("--conversation", "c", "-m", "delete my notes")
		awaitRequests(t, server, 2)
		turn.Signal(os.Interrupt)
		o.Run("--conversation", "c", "-m", "what time is it?").Want(0)
		if shown := lastRequest(server).Messages; len(shown) != 5 || shown[3].Role != llm.Assistant || !strings.Contains(shown[3].Text, "stopped here") {
			t.Errorf("the model was shown %+v", shown)
		}
	})
}

func TestAFailedRequestIsNeitherDoubledNorMerged(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol mt.Protocol) {
		refusal := mt.Reply{Status: 400, Error: "no good"}
		o, server := setUp(t, protocol, "", refusal, refusal, mt.Text("Added."))
		for range 2 {
			o.Run("--conversation", "c", "-m", "add a line").Want(1, "no good")
			wantShown(t, server, "add a line")
		}
		o.Run("--conversation", "c", "-m", "try again").Want(0)
		wantShown(t, server, "add a line", "[no answer was given to this]", "try again")
	})
}

func TestAConversationGoesOnInItsOwnWorkspace(t *testing.T) {
	t.Parallel()
	o, _ := setUpScript(t, mt.OpenAI, "", func(r mt.Request) mt.Reply {
		if r.Last().Role == llm.Tool {
			return mt.Text(r.Last().Text)
		}
		return mt.Calls(call("file_read", "path", "where"))
	})
	project, moved := filepath.Join(o.Home, "project"), filepath.Join(o.Home, "moved")
	o.Write("where", "at home")
	harness.WriteFile(t, filepath.Join(project, "where"), "in the project", 0o644)
	o.Run("--conversation", "home", "-m", "look").Want(0, "at home")
	o.Run("--conversation", "work", "--workspace", project, "-m", "look").Want(0, "in the project")
	o.Run("--conversation", "work", "-m", "look").Want(0, "in the project")

	chat := o.Terminal()
	for _, visit := range [][2]string{{"work", "in the project"}, {"home", "at home"}} {
		say(chat, "/new "+visit[0])
		say(chat, "look")
		chat.Expect("file_read", visit[1])
	}
	leave(t, chat)

	if err := os.Rename(project, moved); err != nil {
		t.Fatal(err)
	}
	o.Run("--conversation", "work", "-m", "look").Want(1, project, "--workspace")
	o.Run("--conversation", "work", "--workspace", moved, "-m", "look").Want(0, "in the project")
	o.Run("--conversation", "work", "-m", "look").Want(0, "in the project")

	// A workspace within baihu's home moves with it.
	if err := os.Rename(o.State, o.State+"2"); err != nil {
		t.Fatal(err)
	}
	o.Env = append(o.Env, "BAIHU_HOME="+o.State+"2")
	o.Run("--conversation", "home", "-m", "look").Want(0, "at home")
}
