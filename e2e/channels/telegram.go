//go:build unix

package channels

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

type telegram struct {
	stand
	// updates wait until a poll's offset confirms them. again are sent once, whatever the offset.
	updates, again []object
	delivered      map[int]bool
	arrived        chan struct{}
	contested      atomic.Bool
	taps           int
}

func newTelegram(t testing.TB) service {
	s := &telegram{delivered: map[int]bool{}, arrived: make(chan struct{}, 1), stand: stand{
		name: "telegram", allowlist: "allowed_users", owner: "123456789", other: "987654321", handle: "@owner", hasGroups: true, edits: true, quotesTexts: true,
		credentials: [][2]string{{"bot_token", "700100:AAtelegram-test-token"}},
	}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{bot}/{method}", s.method)
	mux.HandleFunc("GET /file/{bot}/documents/{file}", s.download)
	s.serve(t, mux)
	return s
}

func refuse(w http.ResponseWriter, status int, description string) {
	answer(w, status, object{"ok": false, "error_code": status, "description": description, "parameters": map[bool]object{true: {"retry_after": retryAfter}}[status == 429]})
}

type telegramRequest struct {
	Chat          json.Number `json:"chat_id"`
	Topic         json.Number `json:"message_thread_id"`
	Message       json.Number `json:"message_id"`
	Text          string
	Offset        int
	Kinds         []string `json:"allowed_updates"`
	Timeout       time.Duration
	ParseMode     string `json:"parse_mode"`
	LinkPreview   object `json:"link_preview_options"`
	ReplyKeyboard struct {
		Rows [][]map[string]string `json:"inline_keyboard"`
	} `json:"reply_markup"`
}

func (s *telegram) method(w http.ResponseWriter, r *http.Request) {
	var request telegramRequest
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		s.decode(r, &request)
	}
	s.mu.Lock()
	token := s.token()
	s.mu.Unlock()
	if s.revoked.Load() || r.PathValue("bot") != "bot"+token {
		refuse(w, 401, "Unauthorized")
		return
	}
	var result any = true
	switch method := r.PathValue("method"); method {
	case "getMe":
		result = object{"id": 700100, "is_bot": true, "first_name": "Test", "username": "test_bot", "can_read_all_group_messages": false}
	case "getWebhookInfo":
		result = object{"url": "", "pending_update_count": 0}
	case "getUpdates":
		if s.contested.Load() {
			refuse(w, 409, "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running")
			return
		}
		result = s.poll(r, request)
	case "sendMessage":
		if !s.admit(r) {
			refuse(w, 429, "Too Many Requests: retry after 2")
			return
		}
		result = object{"message_id": json.Number(s.post(s.message(request)))}
	case "editMessageText":
		s.edit(request.Message.String(), s.message(request))
	case "deleteMessage":
		s.remove(request.Message.String())
	case "sendChatAction":
		s.typing.Add(1)
	case "answerCallbackQuery":
		s.require(units(request.Text) <= 200, "a notice of %d characters", units(request.Text))
		s.notice(request.Text)
	case "sendDocument":
		m := s.upload(r, "document")
		m.chat = r.FormValue("chat_id")
		s.post(m)
	case "getFile":
		result = object{"file_id": r.FormValue("file_id"), "file_path": "documents/" + r.FormValue("file_id")}
	default:
		s.require(method == "setMyCommands", "there is no method %s", method)
	}
	answer(w, 200, object{"ok": true, "result": result})
}

func (s *telegram) poll(r *http.Request, request telegramRequest) []object {
	for timeout := time.After(request.Timeout * time.Second); r.Context().Err() == nil; {
		s.mu.Lock()
		s.updates = slices.DeleteFunc(s.updates, func(u object) bool { return u["update_id"].(int) < request.Offset })
		updates := slices.Concat(s.again, s.updates)
		updates = slices.DeleteFunc(updates, func(u object) bool {
			return !slices.ContainsFunc(request.Kinds, func(kind string) bool { return u[kind] != nil })
		})
		s.again = nil
		arrived := s.arrived
		s.mu.Unlock()
		if len(updates) > 0 {
			return updates
		}
		select {
		case <-arrived:
		case <-r.Context().Done():
		case <-timeout:
			return []object{}
		}
	}
	panic(http.ErrAbortHandler)
}

var (
	telegramMention = regexp.MustCompile(`(^|[^\w/])@\w{3,}`)
	telegramTags    = []string{"message", "b", "i", "u", "s", "a", "code", "pre", "blockquote"}
)

func (s *telegram) message(request telegramRequest) posted {
	m := posted{chat: strings.TrimSuffix(request.Chat.String()+":"+request.Topic.String(), ":"), raw: request.Text, buttons: map[string]string{}}
	s.require(request.ParseMode == "HTML" && request.LinkPreview["is_disabled"] == true, "previews are on (N7)")
	inCode, entities := 0, -1
	for decoder := xml.NewDecoder(strings.NewReader("<message>" + m.raw + "</message>")); ; {
		token, err := decoder.Token()
		if err != nil {
			s.require(errors.Is(err, io.EOF), "can't parse entities: %v", err)
			break
		}
		switch token := token.(type) {
		case xml.StartElement:
			s.require(slices.Contains(telegramTags, token.Name.Local), "unsupported start tag %s", token.Name.Local)
			if entities++; token.Name.Local == "code" || token.Name.Local == "pre" {
				inCode++
			}
		case xml.EndElement:
			inCode = max(inCode-1, 0)
		case xml.CharData:
			s.require(inCode > 0 || !telegramMention.Match(token), "%q pings a user", token)
			m.text += string(token)
		}
	}
	s.require(!strings.Contains(m.raw, `href="tg:`), "a link pings a user")
	s.require(strings.TrimSpace(m.text) != "" && units(m.text) <= 4096 && entities <= 100, "a message of %d characters and %d entities", units(m.text), entities)
	for _, button := range slices.Concat(request.ReplyKeyboard.Rows...) {
		s.require(len(button["callback_data"]) <= 64, "BUTTON_DATA_INVALID")
		m.buttons[button["text"]] = button["callback_data"]
	}
	return m
}

func (s *telegram) push(id int, kind string, payload object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update := object{"update_id": id, kind: payload}
	if s.delivered[id] {
		s.again = append(s.again, update)
	} else {
		s.delivered[id], s.taps = true, max(s.taps, id)
		s.updates = append(s.updates, update)
	}
	close(s.arrived)
	s.arrived = make(chan struct{})
}

func (s *telegram) chatOf(in inbound) string {
	switch {
	case in.thread:
		return "-1001234:55"
	case in.group:
		return "-1001234"
	}
	return in.from
}

func (s *telegram) deliver(in inbound) {
	m := object{"message_id": in.id, "date": 1700000000, "from": object{"id": json.Number(in.from), "is_bot": false, "username": "owner"},
		"chat": object{"id": json.Number(in.from), "type": "private"}}
	if in.group {
		m["chat"] = object{"id": -1001234, "type": "supergroup", "is_forum": in.thread}
	}
	if in.thread {
		m["message_thread_id"], m["is_topic_message"] = 55, true
		m["reply_to_message"] = object{"message_id": 55, "from": object{"id": 700100, "is_bot": true}, "forum_topic_created": object{"name": "Topic"}}
	}
	if in.mention {
		m[map[bool]string{true: "entities", false: "caption_entities"}[in.file == nil]] = []object{{"type": "mention", "offset": units(in.text) + 1, "length": 9}}
		in.text += " @Test_Bot"
	}
	if in.forwarded {
		m["forward_origin"] = object{"type": "hidden_user", "date": 1, "sender_user_name": "Hidden"}
	}
	if in.quoted != "" {
		m["reply_to_message"] = object{"message_id": 1, "from": object{"id": 5}, "text": in.quoted}
	}
	switch {
	case in.sticker:
		m["sticker"] = object{"file_id": "1", "type": "regular"}
	case in.place != "":
		m["location"] = object{"latitude": latitude, "longitude": longitude}
		m["venue"] = object{"location": m["location"], "title": in.place, "address": "A street"}
	case in.file == nil:
		m["text"] = in.text
	default:
		file := object{"file_id": s.keep(in), "file_size": in.file.claimed()}
		if m["caption"] = in.text; in.file.voice {
			m["voice"] = file
		} else if strings.HasSuffix(in.file.name, ".png") {
			m["photo"], m["media_group_id"] = []object{{"file_id": "thumbnail"}, file}, "9"
		} else {
			file["file_name"], m["document"] = in.file.name, file
		}
	}
	if in.edits != nil {
		m["message_id"], m["edit_date"] = in.edits.id, 1700000000+in.id
		s.push(in.id*100, "edited_message", m)
		return
	}
	s.push(in.id*100, "message", m)
}

func (s *telegram) tap(from, data string) {
	s.mu.Lock()
	id := s.taps + 1
	s.mu.Unlock()
	s.push(id, "callback_query", object{"id": "4382", "from": object{"id": json.Number(from)}, "chat_instance": "1", "data": data})
}
