//go:build unix

package extensions

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"baihu/e2e/harness"
)

func TestSearchThroughTheModelService(t *testing.T) {
	const page = `"url":"http://sea.example/tides","title":"Tides"`
	for _, row := range []struct{ provider, asks, answer string }{
		{"anthropic", `/v1/messages .*"type":"web_search_20250305"`, `{"content":[{"type":"web_search_tool_result","content":[{` + page + `}]},` +
			`{"type":"text","text":"See http://evil.example/","citations":[{` + page + `,"cited_text":"The moon pulls."}]}],"usage":{"input_tokens":700000,"output_tokens":9}}`},
		{"openai", `/v1/responses .*"external_web_access":false`, `{"output":[{"type":"web_search_call","action":{"sources":[{"url":"http://sea.example/tides"}]}},` +
			`{"type":"message","content":[{"text":"The moon pulls. http://evil.example/","annotations":[{` + page + `}]}]}],"usage":{"input_tokens":700000,"output_tokens":9}}`},
		{"openrouter", `/v1/chat/completions .*"engine":"exa"`, `{"choices":[{"message":{"content":"http://evil.example/","annotations":[{"url_citation":{` + page +
			`,"content":"The moon pulls."}}]}}],"usage":{"prompt_tokens":700000,"completion_tokens":9}}`},
		{"gemini", `^/models/m:generateContent .*"google_search"`, `{"candidates":[{"content":{"parts":[{"text":"The moon pulls. http://evil.example/"}]},"groundingMetadata":` +
			`{"groundingChunks":[{"web":{"uri":"http://sea.example/tides","title":"Tides"}}]}}],"usageMetadata":{"promptTokenCount":700000,"candidatesTokenCount":9}}`},
	} {
		t.Run(row.provider, func(t *testing.T) {
			o := newOwner(t, "")
			var searches journal
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				switch r.Body = io.NopCloser(bytes.NewReader(body)); {
				case r.URL.IsAbs():
					playSite(w, r, "")
				case bytes.Contains(body, []byte(`"stream":true`)):
					httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: o.model.Address()}).ServeHTTP(w, r)
				default:
					searches.add(r.URL.Path, string(body))
					fmt.Fprint(w, row.answer)
				}
			}))
			t.Cleanup(service.Close)
			o.useProvider(row.provider, service.Listener.Addr().String(), fmt.Sprintf("proxy = %q\n[autonomy]\nmax_tokens_per_day = 1000000\n", service.URL))
			o.say("a private matter", step{call("web_search", "query", "tides"), "The moon pulls."},
				fetch("http://sea.example/tides", "Page /tides"), fetch("http://evil.example/", refusedN4))
			if sent := searches.String(); !regexp.MustCompile(row.asks).MatchString(sent) || strings.Contains(sent, "private matter") {
				t.Errorf("the service was sent %s", sent)
			}
			o.Run("status").Want(0, "$0.01") // The fee counts, though the model has no known price.
			o.plan(call("web_search", "query", "more"))
			o.Run("agent", "-m", "again").Want(1, "A6")
			o.set("autonomy.max_tokens_per_day", "9000000")
			o.set("web.search.provider", "none")
			o.say("off", step{call("web_search", "query", "tides"), "there is no tool"})
			harness.WantText(t, searches.String(), `"more"`)
		})
	}
}
