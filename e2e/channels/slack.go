//go:build unix

package channels

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type slack struct {
	stand
	scopes string
	// unacknowledged envelopes are sent again on the next socket.
	unacknowledged []object
	envelopes      int
	uploaded       posted
}

func newSlack(t testing.TB) service {
	s := &slack{scopes: "app_mentions:read,chat:write,files:read,files:write,im:history,reactions:write", stand: stand{
		name: "slack", allowlist: "allowed_users", owner: "U012AB3CD", other: "U987ZY6XW", handle: "owner", hasGroups: true, edits: true, hasSocket: true, quotesTexts: true,
		credentials: [][2]string{{"bot_token", "xoxb-slack-test-token"}, {"app_token", "xapp-slack-test-token"}},
	}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.method)
	mux.HandleFunc("GET /socket", s.socketMode)
	mux.HandleFunc("GET /files-pri/{file}", func(w http.ResponseWriter, r *http.Request) {
		s.require(r.Header.Get("Authorization") == "Bearer "+s.token(), "a download with no token")
		s.download(w, r)
	})
	mux.HandleFunc("POST /upload/{name}", func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.uploaded = posted{fileName: r.PathValue("name"), file: data}
		fmt.Fprint(w, "OK - ", len(data))
	})
	s.serve(t, mux)
	return s
}

func (s *slack) method(w http.ResponseWriter, r *http.Request) {
	method, token, result := r.PathValue("method"), s.token(), object{"ok": true}
	if r.ParseForm() != nil {
		panic(http.ErrAbortHandler)
	}
	if method == "apps.connections.open" {
		token = s.credentials[1][1]
	}
	if s.revoked.Load() || r.Header.Get("Authorization") != "Bearer "+token {
		answer(w, 200, object{"ok": false, "error": "invalid_auth"})
		return
	}
	switch method {
	case "auth.test":
		w.Header().Set("X-OAuth-Scopes", s.scopes)
		result["user"], result["user_id"], result["bot_id"] = "test_bot", "U0BOT", "B0BOT"
	case "apps.connections.open":
		result["url"] = s.socketURL() + "?ticket=1234"
	case "chat.postMessage":
		if !s.admit(r) {
			w.Header().Set("Retry-After", fmt.Sprint(retryAfter))
			answer(w, 429, object{"ok": false, "error": "ratelimited"})
			return
		}
		result["ts"] = s.post(s.message(r))
	case "chat.update":
		s.require(r.FormValue("blocks") == "[]", "an edit that leaves the buttons")
		s.edit(r.FormValue("ts"), s.message(r))
	case "chat.delete":
		s.remove(r.FormValue("ts"))
	case "chat.postEphemeral":
		s.notice(r.FormValue("text"))
	case "reactions.add":
		s.typing.Add(1)
	case "files.getUploadURLExternal":
		result["upload_url"], result["file_id"] = s.server.URL+"/upload/"+r.FormValue("filename"), "F1"
	case "files.completeUploadExternal":
		s.require(r.FormValue("files") == `[{"id":"F1"}]`, "file_not_found")
		s.mu.Lock()
		m := s.uploaded
		s.mu.Unlock()
		m.chat = r.FormValue("channel_id")
		s.post(m)
	default:
		s.require(method == "reactions.remove", "unknown_method %s", method)
	}
	answer(w, 200, result)
}

var slackLink = regexp.MustCompile(`<https?://[^<>|]+\|([^<>]+)>`)

func (s *slack) message(r *http.Request) posted {
	m := posted{chat: strings.TrimSuffix(r.FormValue("channel")+":"+r.FormValue("thread_ts"), ":"), raw: r.FormValue("text"), buttons: map[string]string{}}
	s.require(r.FormValue("unfurl_links") == "false" && r.FormValue("unfurl_media") == "false", "previews are on (N7)")
	m.text = slackLink.ReplaceAllString(s.fenced(m.raw, 4000), "$1")
	s.require(!strings.ContainsRune(m.text, '<') && r.FormValue("link_names") == "" && r.FormValue("parse") == "none", "%q can ping", m.raw)
	m.text = html.UnescapeString(m.text)
	type text struct {
		Text     string
		Verbatim bool
	}
	var blocks []struct {
		Text     *text
		Elements []struct {
			Text  text
			Value string
		}
	}
	s.require(r.FormValue("blocks") == "" || json.Unmarshal([]byte(r.FormValue("blocks")), &blocks) == nil, "invalid_blocks_format")
	for _, block := range blocks {
		s.require(block.Text == nil || block.Text.Verbatim && block.Text.Text == m.raw && units(m.raw) <= 3000, "invalid_blocks")
		for _, button := range block.Elements {
			m.buttons[button.Text.Text] = button.Value
		}
	}
	return m
}

func (s *slack) socketMode(w http.ResponseWriter, r *http.Request) {
	conn := upgrade(w, r)
	defer conn.Close()
	s.mu.Lock()
	s.socket = conn
	for _, envelope := range append([]object{{"type": "hello", "num_connections": 1}}, s.unacknowledged...) {
		_ = conn.WriteJSON(envelope)
	}
	s.mu.Unlock()
	for ack := (object{}); conn.ReadJSON(&ack) == nil; {
		s.mu.Lock()
		s.unacknowledged = slices.DeleteFunc(s.unacknowledged, func(e object) bool { return e["envelope_id"] == ack["envelope_id"] })
		s.mu.Unlock()
	}
}

func (s *slack) push(kind string, payload object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.envelopes++
	envelope := object{"envelope_id": fmt.Sprint("envelope-", s.envelopes), "type": kind, "accepts_response_payload": false, "payload": payload}
	if s.unacknowledged = append(s.unacknowledged, envelope); s.socket != nil {
		_ = s.socket.WriteJSON(envelope)
	}
}

func (s *slack) chatOf(in inbound) string {
	switch {
	case in.thread:
		return "C024BE91L:1600000000.000100"
	case in.group:
		return fmt.Sprintf("C024BE91L:1700000000.%06d", in.id)
	}
	return "D" + in.from
}

func (s *slack) deliver(in inbound) {
	event := object{"type": "message", "channel_type": "im", "channel": s.chatOf(in), "user": in.from, "ts": fmt.Sprintf("1700000000.%06d", in.id),
		"text": strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(in.text)}
	if in.group {
		event["channel_type"], event["channel"] = "channel", "C024BE91L"
	}
	if in.thread {
		event["thread_ts"] = "1600000000.000100"
	}
	if in.mention {
		event["type"], event["text"] = "app_mention", fmt.Sprint("<@U0BOT> ", event["text"])
		delete(event, "channel_type")
	}
	if in.forwarded {
		in.quoted, event["text"] = in.text+" ", ""
	}
	if in.quoted != "" {
		event["attachments"] = []object{{"is_share": true, "author_name": "Someone", "text": in.quoted}}
	}
	if in.file != nil {
		event["subtype"], event["files"] = "file_share", []object{{"id": "F2", "name": in.file.name, "size": in.file.claimed(),
			"subtype": map[bool]string{true: "slack_audio"}[in.file.voice], "url_private": s.server.URL + "/files-pri/" + s.keep(in)}}
	}
	if in.edits != nil {
		changed := object{"type": "message", "user": in.from, "text": event["text"], "ts": fmt.Sprintf("1700000000.%06d", in.edits.id), "edited": object{"user": in.from, "ts": event["ts"]}}
		event = object{"type": "message", "subtype": "message_changed", "hidden": true, "channel": event["channel"], "channel_type": event["channel_type"], "ts": event["ts"], "message": changed}
	}
	s.push("events_api", object{"type": "event_callback", "event_id": fmt.Sprint("Ev", in.id), "event": event})
}

func (s *slack) tap(from, data string) {
	s.push("interactive", object{"type": "block_actions", "user": object{"id": from}, "channel": object{"id": "D" + s.owner},
		"message": object{"ts": "1"}, "actions": []object{{"type": "button", "action_id": data, "value": data}}})
}
