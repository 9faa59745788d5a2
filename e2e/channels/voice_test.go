//go:build unix

package channels

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	mt "baihu/internal/modeltest"
)

func TestS6AVoiceNoteGoesToTheModelsOwnProvider(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		heard := fmt.Sprint("heard at ", r.URL.Path, " with ", r.Header.Get("Authorization")+r.Header.Get("X-Goog-Api-Key"), " by ", r.FormValue("model"))
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `{"data":"bWU=","mimeType":"audio/ogg"}`) {
			answer(out, http.StatusOK, object{"candidates": []object{{"content": object{"parts": []object{{"text": heard}}}}}})
		} else if _, _, err := r.FormFile("file"); err == nil {
			answer(out, http.StatusOK, object{"text": heard})
		}
	}))
	t.Cleanup(provider.Close)
	w := newWorld(t, newTelegram)
	w.private = []string{provider.Listener.Addr().String()}
	configure := func(more string) {
		_, rest, _ := strings.Cut(w.bare(), "[network]")
		model, _, _ := strings.Cut(w.model.TOML(mt.Anthropic), "[network]")
		w.user.Configure("input_price = 0\noutput_price = 0\n" + model + "[network]" + rest + w.settings(w.owner) + more)
	}
	speak := func(want string) {
		t.Helper()
		w.send(inbound{file: &attachment{name: "voice.ogg", data: []byte("me"), voice: true}})
		w.await(want)
	}
	configure("")
	w.start()
	speak("transcription.api_url")
	w.want(w.downloads.Load(), int64(0), "downloads")
	w.user.Run("config", "set", "transcription.model", "none").Want(0)
	speak("turned off")
	for _, c := range [][2]string{
		{"groq", "/v1/audio/transcriptions with Bearer own by whisper-large-v3-turbo"},
		{"xai", "/v1/stt with Bearer own by"},
		{"gemini", "/v1/models/m:generateContent with own by"},
	} {
		configure(fmt.Sprintf("[[fallback]]\nprovider = %q\nmodel = 'm'\napi_key = 'own'\napi_url = '%s/v1'\n", c[0], provider.URL))
		speak("heard at " + c[1])
	}
	w.user.Run("config", "set", "autonomy.max_tokens_per_day", "3").Want(0)
	speak("I could not take \"voice.ogg\": refused (A6)")
}
