package gateway_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/testenv"
)

func TestOfficialOpenAIClient(t *testing.T) {
	node := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "testdata/client.cjs")
	packages := filepath.Join(testenv.NodePackages(t), "node_modules")
	s := serve(t, "")
	node.Env = append(os.Environ(), "NODE_PATH="+packages, "OPENAI_BASE_URL="+s.URL+"/v1", "OPENAI_API_KEY="+s.Token)
	if output, err := node.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	images, failures := 0, 0
	for _, request := range s.model.Requests() {
		if images += len(request.Last().Images); request.Last().Text == "fail" {
			failures++
		}
	}
	if images != 1 || failures != 2 {
		t.Errorf("the model saw %d images and %d failing requests, want 1 and 2", images, failures)
	}
	s.Expect(`"error":"stopped"`) // The stream that the client left.
}

func TestN6WhoseWordsCountAsTheOwners(t *testing.T) {
	s := serve(t, "")
	s.Do("POST", "/webhook", `{"message":"webhook body","conversation":"w"}`).Want(200)
	s.Do("POST", "/v1/chat/completions", `{"messages":[{"role":"system","content":"system prompt"},{"role":"user","content":"typed in a client"}]}`).Want(200)
	s.Do("POST", "/api/conversations/a/messages", `{"text":"typed here","attached":"attachment"}`).Want(202)
	s.outcome(s.send("a", "more"))
	db := s.store()
	conversations, _ := db.Conversations(0, 10)
	var typed []string
	for _, conversation := range conversations {
		messages, _ := db.MessagesAfter(conversation.Name, 0, 10)
		for _, m := range messages {
			typed = append(typed, m.Text[:m.Typed])
		}
	}
	if got := strings.Join(typed, ""); got != "typed here"+"more"+"typed in a client" {
		t.Errorf("the owner's words are %q", typed)
	}
	harness.WantText(t, string(s.model.Requests()[1].Body), "system prompt")
}
