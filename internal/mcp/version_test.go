package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestServerThatHasDroppedInitializeIsReached(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "new"}, nil)
	server.AddTool(&sdk.Tool{Name: "look", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct {
			ID     json.RawMessage
			Method string
		}
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); json.Unmarshal(body, &message) != nil || message.Method != "initialize" {
			handler.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"unsupported version"}}`, message.ID, sdk.CodeUnsupportedProtocolVersion)
	}))
	defer listener.Close()
	origin, _ := url.Parse(listener.URL)
	session, err := (&signing{next: listener.Client().Transport, origin: origin}).connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if tools, err := session.Tools(t.Context()); err != nil || Find(tools, "look") != 0 {
		t.Errorf("%+v, %v", tools, err)
	}
}

func TestS6TheOlderTransportSendsNothingToAnotherOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it was sent %v", r.Header) }))
	defer other.Close()
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", other.URL)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer listener.Close()
	origin, _ := url.Parse(listener.URL)
	_, err := (&signing{next: listener.Client().Transport, origin: origin, header: http.Header{"Authorization": {"Bearer x"}}}).connect(t.Context())
	if err == nil || !strings.Contains(err.Error(), other.URL) {
		t.Error(err)
	}
}
