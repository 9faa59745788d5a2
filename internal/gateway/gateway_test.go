package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"baihu/internal/agent"
	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/inbox"
	"baihu/internal/pairing"
	"baihu/internal/secret"
	"baihu/internal/store"
)

type fixedAccess Access

func (a *fixedAccess) Access() *Access            { return (*Access)(a) }
func (*fixedAccess) ConfigFault() error           { return nil }
func (*fixedAccess) App() (*app.App, func())      { return nil, func() {} }
func (*fixedAccess) WriteMetrics(io.Writer)       {}
func (*fixedAccess) Deliver(string, []byte) error { return nil }

func newGateway(t testing.TB) *Gateway {
	db, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	in, err := inbox.Open(inbox.Options{
		Store: db, Log: log, Redact: func(text string) string { return text }, Finished: func(inbox.Turn, *store.Delivery) {},
		Answer: func(context.Context, agent.Input) (agent.Answer, error) { return agent.Answer{Text: "ok"}, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Drain(t.Context()); db.Close() })
	cfg := &config.Config{}
	cfg.Gateway.PairedTokens = []secret.Value{secret.New("token")}
	return New(&fixedAccess{Config: cfg, Tokens: pairing.NewTokens(cfg)}, app.Channels(), db, in, log)
}

// recorder takes deadlines, as a connection does.
type recorder struct{ *httptest.ResponseRecorder }

func (recorder) SetReadDeadline(time.Time) error { return nil }

func post(g *Gateway, path string, body []byte) recorder {
	request := httptest.NewRequest(http.MethodPost, "http://localhost"+path, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer token")
	response := recorder{httptest.NewRecorder()}
	g.ServeHTTP(response, request)
	return response
}

func TestBodiesOfAllRequestsAreBounded(t *testing.T) {
	g, body := newGateway(t), []byte("\uFEFF"+`{"message":"hi"}`)
	others := int64(maxHeldBodyBytes - len(body))
	g.bodyBytes.Store(others)
	if code := post(g, "/webhook", append(body, ' ')).Code; code != http.StatusServiceUnavailable {
		t.Errorf("past the limit the status is %d", code)
	}
	if code := post(g, "/webhook", body).Code; code != http.StatusOK || g.bodyBytes.Load() != others {
		t.Errorf("at the limit the status is %d, and %d bytes stay held", code, g.bodyBytes.Load()-others)
	}
}

func FuzzRequestBody(f *testing.F) {
	f.Add([]byte(`{"message":"a","conversation":"b","text":"c","images":["data:;base64,R0lGODlh"],"answer":"no"}`))
	f.Add([]byte(`{"stream":true,"messages":[{"role":"tool","content":null},{"role":"user","content":[{"type":"text","text":"a"},` +
		`{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}}]}]}`))
	g := newGateway(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, path := range []string{"/webhook", "/v1/chat/completions", "/api/conversations/a/messages", "/api/approvals/a", "/api/markdown"} {
			response := post(g, path, body)
			streamed := strings.HasSuffix(response.Body.String(), "data: [DONE]\n\n")
			if response.Code >= http.StatusInternalServerError || !streamed && !json.Valid(response.Body.Bytes()) {
				t.Fatalf("%s gives %d: %s", path, response.Code, response.Body)
			}
		}
	})
}
