package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"baihu/internal/config"
	"baihu/internal/secret"
)

func TestSearchNamesTheCauseOfAServicesOwnStatus(t *testing.T) {
	for _, c := range []struct {
		provider string
		status   int
		cause    string
	}{{"brave", 422, "400 characters"}, {"tavily", 432, "limit"}, {"tavily", 433, "limit"}, {"searxng", 429, "pass_ip"}, {"searxng", 200, "CAPTCHA"}} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = w.Write([]byte(`{"results":[],"unresponsive_engines":[["duckduckgo","CAPTCHA"]]}`))
		}))
		_, err := Search(t.Context(), server.Client(), config.Search{Provider: c.provider, APIURL: server.URL, APIKey: secret.New("key")}, "query")
		if server.Close(); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
