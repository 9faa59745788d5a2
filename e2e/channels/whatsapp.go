//go:build unix

package channels

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"baihu/e2e/harness"
)

const phoneID, appSecret = "106540352242922", "whatsapp-test-app-secret"

type whatsApp struct {
	// rows are the IDs that were offered in lists.
	rows sync.Map
	stand
	// While closed, a message is accepted and then reported as failed, as outside the 24-hour window.
	closed   atomic.Bool
	bounced  chan object
	uploaded posted
	// Nothing is delivered while the app is not subscribed to the business account.
	unsubscribed atomic.Bool
	// testRecipient, if set, is the only number that can be written to.
	testRecipient string
}

func newWhatsApp(t testing.TB) service {
	s := &whatsApp{bounced: make(chan object, 100), stand: stand{
		name: "whatsapp", allowlist: "allowed_numbers", owner: "15550100123", other: "15550199999", handle: "Owner",
		credentials: [][2]string{{"access_token", "EAAwhatsapp-test-token"}, {"phone_number_id", phoneID}, {"app_secret", appSecret}},
	}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v24.0/"+phoneID, func(w http.ResponseWriter, r *http.Request) {
		phone := object{"id": phoneID, "display_phone_number": "+1 555-010-0000", "verified_name": "Test"}
		if r.FormValue("fields") == "health_status" {
			phone = object{"id": phoneID, "health_status": object{"entities": []object{
				{"entity_type": "PHONE_NUMBER", "id": phoneID}, {"entity_type": "WABA", "id": "21"}, {"entity_type": "BUSINESS", "id": "22"}, {"entity_type": "APP", "id": "23"},
			}}}
		}
		answer(w, 200, phone)
	})
	mux.HandleFunc("GET /v24.0/21/subscribed_apps", func(w http.ResponseWriter, _ *http.Request) {
		apps := []object{{"whatsapp_business_api_data": object{"id": "9", "name": "Another app"}}}
		if !s.unsubscribed.Load() {
			apps = append(apps, object{"whatsapp_business_api_data": object{"id": "23"}})
		}
		answer(w, 200, object{"data": apps})
	})
	mux.HandleFunc("POST /v24.0/21/subscribed_apps", func(w http.ResponseWriter, _ *http.Request) {
		s.require(s.unsubscribed.Swap(false), "a second subscription, which removes the account's own callback address")
		answer(w, 200, object{"success": true})
	})
	mux.HandleFunc("GET /v24.0/{file}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, 200, object{"url": s.server.URL + "/attachments/" + r.PathValue("file"), "file_size": s.kept(r.PathValue("file")).claimed()})
	})
	mux.HandleFunc("GET /attachments/{file}", s.download)
	mux.HandleFunc("POST /v24.0/"+phoneID+"/messages", s.send)
	mux.HandleFunc("POST /v24.0/"+phoneID+"/media", func(w http.ResponseWriter, r *http.Request) {
		m := s.upload(r, "file")
		s.require(r.FormValue("messaging_product") == "whatsapp" && r.FormValue("type") != "application/octet-stream", "an upload of a type that it does not take")
		s.mu.Lock()
		defer s.mu.Unlock()
		s.uploaded = m
		answer(w, 200, object{"id": "1037543291543636"})
	})
	s.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.revoked.Load() || r.Header.Get("Authorization") != "Bearer "+s.token() {
			answer(w, 401, object{"error": object{"message": "Error validating access token", "type": "OAuthException", "code": 190}})
			return
		}
		mux.ServeHTTP(w, r)
	}))
	return s
}

func (s *whatsApp) send(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Product          string `json:"messaging_product"`
		Ref              string `json:"biz_opaque_callback_data"`
		To, Type, Status string
		Text             struct {
			Body    string
			Preview bool `json:"preview_url"`
		}
		Interactive struct {
			Type   string
			Body   struct{ Text string }
			Action struct {
				Buttons  []struct{ Reply struct{ ID, Title string } }
				Button   string
				Sections []struct{ Rows []struct{ ID, Title string } }
			}
		}
	}
	s.decode(r, &request)
	s.require(request.Product == "whatsapp" && !request.Text.Preview, "previews are on (N7)")
	m := posted{raw: request.Text.Body, buttons: map[string]string{}}
	switch request.Type {
	case "":
		s.require(request.Status == "read", "a message with no type")
		s.typing.Add(1)
		answer(w, 200, object{"success": true})
		return
	case "text":
		m.text = s.fenced(m.raw, 4096)
	case "interactive":
		m.raw = request.Interactive.Body.Text
		m.text = s.fenced(m.raw, 1024)
		for i, button := range request.Interactive.Action.Buttons {
			s.require(i < 3 && len(button.Reply.Title) <= 20 && len(button.Reply.ID) <= 256, "a button past the limits")
			m.buttons[button.Reply.Title] = button.Reply.ID
		}
		action := request.Interactive.Action
		s.require((request.Interactive.Type == "list") == (action.Button != "" && len(action.Sections) > 0 && len(action.Buttons) == 0), "a list that is not whole")
		for _, section := range action.Sections {
			for i, row := range section.Rows {
				s.require(i < 10 && len(row.Title) <= 24 && len(row.ID) <= 200, "a row past the limits")
				m.buttons[row.Title] = row.ID
				s.rows.Store(row.ID, true)
			}
		}
	default:
		s.mu.Lock()
		m = s.uploaded
		s.mu.Unlock()
	}
	switch m.chat = request.To; {
	case s.testRecipient != "" && m.chat != s.testRecipient:
		answer(w, 400, object{"error": object{"message": "(#131030) Recipient phone number not in allowed list", "type": "OAuthException", "code": 131030}})
	case !s.admit(r):
		answer(w, 400, object{"error": object{"message": "(#131056) (Business Account, Consumer Account) pair rate limit hit", "code": 131056}})
	case s.closed.Load():
		id := fmt.Sprint("wamid.lost", s.attempted.Load())
		s.bounced <- object{"id": id, "status": "failed", "recipient_id": m.chat, "biz_opaque_callback_data": request.Ref,
			"errors": []object{{"code": 131047, "title": "Re-engagement message"}}}
		answer(w, 200, object{"messages": []object{{"id": id}}})
	default:
		answer(w, 200, object{"messages": []object{{"id": "wamid." + s.post(m)}}})
	}
}

func webhookBody(kind string, item object) string {
	body, _ := json.Marshal(object{"object": "whatsapp_business_account", "entry": []object{{"id": "1", "changes": []object{{"field": "messages",
		"value": object{"messaging_product": "whatsapp", "metadata": object{"phone_number_id": phoneID}, kind: []object{item}}}}}}})
	return string(body)
}

func sign(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// push tries until the delivery is taken, as Meta does.
func (s *whatsApp) push(kind string, item object) {
	s.require(!s.unsubscribed.Load(), "to deliver to an app that is not subscribed")
	body := webhookBody(kind, item)
	harness.Eventually(s.t, "the delivery is taken", func() bool {
		request, _ := http.NewRequest(http.MethodPost, *s.gateway.Load()+"/whatsapp", strings.NewReader(body))
		request.Header.Set("X-Hub-Signature-256", sign(appSecret, body))
		response, err := cmp.Or(s.client, http.DefaultClient).Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func (*whatsApp) chatOf(in inbound) string { return in.from }

func (s *whatsApp) deliver(in inbound) {
	kind, content := "text", object{"body": in.text}
	switch {
	case in.sticker:
		kind, content = "sticker", object{"id": "1", "mime_type": "image/webp"}
	case in.edits != nil:
		kind, content = "edit", object{"original_message_id": fmt.Sprint("wamid.in", in.edits.id), "message": object{"type": kind, kind: content}}
	case in.place != "":
		kind, content = "location", object{"latitude": latitude, "longitude": longitude, "name": in.place}
	case in.file == nil:
	case in.file.voice:
		kind, content = "audio", object{"id": s.keep(in), "mime_type": "audio/ogg; codecs=opus", "voice": true}
	case strings.HasSuffix(in.file.name, ".png"):
		kind, content = "image", object{"id": s.keep(in), "caption": in.text}
	default:
		kind, content = "document", object{"id": s.keep(in), "caption": in.text, "filename": in.file.name}
	}
	m := object{"from": in.from, "id": fmt.Sprint("wamid.in", in.id), "timestamp": "1700000000", "type": kind, kind: content}
	if in.forwarded {
		m["context"] = object{"forwarded": true}
	}
	s.push("messages", m)
}

func (s *whatsApp) tap(from, data string) {
	kind := "button_reply"
	if _, inList := s.rows.Load(data); inList {
		kind = "list_reply"
	}
	s.push("messages", object{"from": from, "id": "wamid.tap", "type": "interactive", "context": object{"id": "wamid.1"},
		"interactive": object{"type": kind, kind: object{"id": data, "title": "Allow once"}}})
}
