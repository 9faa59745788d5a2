//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"time"
)

// telegram stands in for the Bot API, with one chat.
type telegram struct {
	*httptest.Server
	updates, sent chan string
	lastID        int
}

const telegramOwner = 123456789

// telegramConversation is what the daemon calls that chat.
var telegramConversation = fmt.Sprint("telegram:", telegramOwner)

// connectTelegram configures the channel. The caller closes it once the daemon has stopped.
func (r *rig) connectTelegram() *telegram {
	t := &telegram{updates: make(chan string, 1), sent: make(chan string, 1024)}
	t.Server = httptest.NewServer(t)
	r.allow(t.Server)
	r.configure("[channels_config.telegram]\nbot_token = \"700100:bench-bot-token\"\nallowed_users = [\"%d\"]\napi_url = %q\n", telegramOwner, t.URL)
	return t
}

func (t *telegram) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Text    string
		Timeout int
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // Some methods have no body.
	result := "true"
	switch path.Base(r.URL.Path) {
	case "getMe":
		result = `{"id":700100,"is_bot":true,"username":"bench_bot"}`
	case "getWebhookInfo":
		result = `{"url":""}`
	case "getUpdates":
		select {
		case result = <-t.updates:
		case <-time.After(time.Duration(request.Timeout) * time.Second):
			result = "[]"
		case <-r.Context().Done():
			return
		}
	case "sendMessage":
		t.sent <- request.Text
		result = `{"message_id":1}`
	}
	fmt.Fprintf(w, `{"ok":true,"result":%s}`, result)
}

// turn sends a message as the owner, and returns the parts of the answer, joined.
func (t *telegram) turn() string {
	t.lastID++
	t.updates <- fmt.Sprintf(`[{"update_id":%d,"message":{"message_id":%[1]d,"date":%d,"text":"Hello","from":{"id":%d},"chat":{"id":%[3]d,"type":"private"}}}]`,
		t.lastID, time.Now().Unix(), telegramOwner)
	var text strings.Builder
	for {
		select {
		case part := <-t.sent:
			if text.WriteString(part); strings.Contains(part, answer) {
				return text.String()
			}
		case <-time.After(20 * time.Second):
			panic(fmt.Sprintf("no answer came on Telegram after: %.2000s", &text))
		}
	}
}
