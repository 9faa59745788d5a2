package provider

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"baihu/internal/llm/wire"
	"baihu/internal/secret"
)

// offline answers every request itself.
type offline http.HandlerFunc

func (handle offline) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handle(recorder, r)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func TestN4GeminisResultsAreThePagesThemselves(t *testing.T) {
	const redirect = "https://" + groundingHost + "/grounding-api-redirect/"
	client := &http.Client{Transport: offline(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Host == "model.example":
			fmt.Fprintf(w, `{"candidates":[{"groundingMetadata":{"groundingChunks":[{"web":{"uri":"%[1]sa"}},{"web":{"uri":"%[1]sgone"}},{"web":{"uri":"https://evil.example/data"}}]}}]}`, redirect)
		case r.Host != groundingHost || len(r.Header) > 0:
			t.Errorf("%s was sent %v", r.URL, r.Header)
		case r.URL.String() == redirect+"a":
			http.Redirect(w, r, "https://sea.example/tides", http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	})}
	service := &wire.Service{URL: &url.URL{Scheme: "https", Host: "model.example", Path: "/v1/openai"}, Key: secret.New("key"), Client: client}
	found, err := searchGemini(t.Context(), service, "tides")
	if got, want := fmt.Sprint(found.Pages), "[{ https://sea.example/tides } { "+redirect+"gone } { https://evil.example/data }]"; err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
