package gateway_test

import (
	"context"
	"net/http"
	"testing"
)

func (s *service) wantOnlyShown(text string) {
	s.t.Helper()
	requests := s.model.Requests()
	if shown := requests[len(requests)-1].Messages; len(shown) != 1 || shown[0].Text != text {
		s.t.Errorf("the model was shown %+v, want only %q", shown, text)
	}
}

func TestAMessageStoppedBeforeItsAnswerIsWithdrawn(t *testing.T) {
	s := serve(t, "")
	stopped := s.send("a", "hold")
	s.awaitHeld(1)
	s.Do("POST", "/api/conversations/a/stop", "").Want(200)
	s.wantOutcome(stopped, "stopped")
	s.outcome(s.send("a", "next"))
	s.wantOnlyShown("next")
	s.wantHistory("hold", "next", "echo: next")
}

func TestAMessageThatAnOpenAIClientStoppedIsWithdrawn(t *testing.T) {
	for name, between := range map[string]string{"no answer": "", "empty answer": `{"role":"assistant","content":""},`} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, "")
			const start = `{"messages":[{"role":"user","content":"hold"}`
			ctx, hangUp := context.WithCancel(t.Context())
			go func() {
				if response, err := http.DefaultClient.Do(s.Request("POST", "/v1/chat/completions", start+"]}").WithContext(ctx)); err == nil {
					response.Body.Close()
				}
			}()
			s.awaitHeld(1)
			hangUp()
			s.Do("POST", "/v1/chat/completions", start+","+between+`{"role":"user","content":"next"}]}`).Want(200)
			s.wantOnlyShown("next")
		})
	}
}
