//go:build unix

package channels

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"
)

const discordBot, discordGuild, discordRole = "900000000000000001", "800000000000000001", "700000000000000001"

type discord struct {
	stand
	// events are those of the session, for a resume to replay.
	events []object
	// history has the users' messages, the oldest first.
	history []object
	// nonces holds the message that each enforced nonce has made.
	nonces              map[string]string
	creating            sync.Mutex
	resumeHangs         atomic.Bool
	identified, resumed atomic.Int64
}

func newDiscord(t testing.TB) service {
	s := &discord{nonces: map[string]string{}, stand: stand{
		name: "discord", allowlist: "allowed_users", owner: "80351110224678912", other: "70351110224678913", handle: "owner#1234",
		hasGroups: true, edits: true, hasSocket: true, quotesTexts: true, credentials: [][2]string{{"bot_token", "discord.test-token.0123456789"}},
	}}
	mux := http.NewServeMux()
	route := func(pattern string, handle func(http.ResponseWriter, *http.Request)) {
		mux.HandleFunc(strings.Replace(pattern, " ", " /api/v10", 1), func(w http.ResponseWriter, r *http.Request) {
			s.require(strings.HasPrefix(r.UserAgent(), "DiscordBot ("), "the user agent %q", r.UserAgent())
			if s.revoked.Load() || r.Header.Get("Authorization") != "Bot "+s.token() {
				answer(w, 401, object{"message": "401: Unauthorized", "code": 0})
				return
			}
			handle(w, r)
		})
	}
	fixed := func(pattern string, value func() any) {
		route(pattern, func(w http.ResponseWriter, _ *http.Request) { answer(w, 200, value()) })
	}
	fixed("GET /gateway/bot", func() any {
		return object{"url": s.socketURL(), "shards": 1, "session_start_limit": object{"total": 1000, "remaining": 999, "reset_after": 14400000}}
	})
	fixed("GET /users/@me", func() any { return object{"id": discordBot, "username": "test_bot", "bot": true} })
	fixed("GET /users/@me/guilds", func() any { return []object{{"id": discordGuild}} })
	fixed("GET /applications/@me", func() any { return object{"id": discordBot, "flags": 0} })
	route("POST /channels/{chat}/typing", func(w http.ResponseWriter, _ *http.Request) { s.typing.Add(1); w.WriteHeader(http.StatusNoContent) })
	fixed("GET /guilds/"+discordGuild+"/roles", func() any {
		return []object{{"id": "71", "name": "people"}, {"id": "72", "tags": object{"bot_id": "5"}}, {"id": discordRole, "name": "test_bot", "tags": object{"bot_id": discordBot}}}
	})
	route("GET /channels/{chat}/messages", s.list)
	route("POST /channels/{chat}/messages", s.create)
	route("PATCH /channels/{chat}/messages/{id}", func(w http.ResponseWriter, r *http.Request) {
		var m discordMessage
		s.decode(r, &m)
		s.require(m.Components != nil, "an edit that leaves the buttons")
		s.edit(r.PathValue("id"), s.message(m))
		answer(w, 200, object{})
	})
	route("DELETE /channels/{chat}/messages/{id}", func(w http.ResponseWriter, r *http.Request) {
		s.remove(r.PathValue("id"))
		w.WriteHeader(http.StatusNoContent)
	})
	route("POST /interactions/{id}/{token}/callback", func(w http.ResponseWriter, r *http.Request) {
		var response struct {
			Type int
			Data discordMessage
		}
		s.decode(r, &response)
		s.require(response.Type == 6 || response.Type == 4 && response.Data.Flags&64 != 0, "a notice that everybody sees")
		s.notice(response.Data.Content)
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("GET /attachments/{file}", func(w http.ResponseWriter, r *http.Request) {
		s.require(r.Header.Get("Authorization") == "", "the token went to the file server")
		s.download(w, r)
	})
	mux.HandleFunc("GET /socket/", s.gatewaySocket)
	s.serve(t, mux)
	return s
}

type discordMessage struct {
	Content, Nonce string
	EnforceNonce   bool `json:"enforce_nonce"`
	Flags          int
	Mentions       struct{ Parse []string } `json:"allowed_mentions"`
	Components     []struct {
		Components []struct {
			Label string
			ID    string `json:"custom_id"`
		}
	}
}

func (s *discord) message(m discordMessage) posted {
	s.require(m.Mentions.Parse != nil && len(m.Mentions.Parse) == 0, "mentions are on")
	s.require(m.Flags&4 != 0, "embeds are on (N7)")
	s.require(utf8.RuneCountInString(m.Content) <= 2000 && len(m.Nonce) <= 25, "Invalid Form Body")
	out := posted{raw: m.Content, buttons: map[string]string{}}
	out.text = s.fenced(outsideFences(m.Content, func(text string) string { return backslashed.ReplaceAllString(text, "$1") }), 4000)
	for _, row := range m.Components {
		for _, button := range row.Components {
			s.require(len(button.ID) <= 100 && len(button.Label) <= 80, "Invalid Form Body")
			out.buttons[button.Label] = button.ID
		}
	}
	return out
}

func (s *discord) create(w http.ResponseWriter, r *http.Request) {
	var m posted
	var request discordMessage
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		if m = s.upload(r, "files[0]"); len(m.file) > 10<<20 {
			answer(w, 413, object{"message": "Request entity too large", "code": 40005})
			return
		}
	} else {
		s.decode(r, &request)
		m = s.message(request)
	}
	if m.chat = r.PathValue("chat"); !s.admit(r) {
		answer(w, 429, object{"message": "You are being rate limited.", "retry_after": retryAfter + 0.05, "global": false})
		return
	}
	s.creating.Lock()
	defer s.creating.Unlock()
	if !request.EnforceNonce || s.nonces[request.Nonce] == "" {
		s.nonces[request.Nonce] = s.post(m)
	}
	answer(w, 200, object{"id": s.nonces[request.Nonce]})
}

// list gives the newest first, and without the server that an event names.
func (s *discord) list(w http.ResponseWriter, r *http.Request) {
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	before, _ := strconv.Atoi(r.FormValue("before"))
	s.require(limit >= 1 && limit <= 100, "the limit %d", limit)
	s.mu.Lock()
	defer s.mu.Unlock()
	page := []object{}
	for _, m := range slices.Backward(s.history) {
		if id, _ := strconv.Atoi(m["id"].(string)); m["channel_id"] == r.PathValue("chat") && (before == 0 || id < before) && len(page) < limit {
			page = append(page, maps.Clone(m))
			delete(page[len(page)-1], "guild_id")
		}
	}
	answer(w, 200, page)
}

func (s *discord) gatewaySocket(w http.ResponseWriter, r *http.Request) {
	s.require(r.URL.RawQuery == "v=10&encoding=json", "the query %q", r.URL.RawQuery)
	conn := upgrade(w, r)
	defer conn.Close()
	interval := 500
	if _, measuring := s.t.(*testing.B); measuring {
		interval = 41250
	}
	s.write(conn, object{"op": 10, "d": object{"heartbeat_interval": interval}, "s": nil, "t": nil})
	for {
		var frame struct {
			Op int
			D  json.RawMessage
		}
		if conn.ReadJSON(&frame) != nil {
			return
		}
		if frame.Op == 1 {
			s.write(conn, object{"op": 11})
		} else if frame.Op == 2 || !s.resumeHangs.Load() {
			s.begin(conn, frame.Op == 6, frame.D)
		}
	}
}

func (s *discord) begin(conn *websocket.Conn, resume bool, data json.RawMessage) {
	var greeting struct {
		Token        string
		Intents, Seq int
		Session      string `json:"session_id"`
	}
	s.require(json.Unmarshal(data, &greeting) == nil && greeting.Token == s.token(), "authentication failed")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.socket = conn; resume {
		s.require(greeting.Session == fmt.Sprint("session", s.identified.Load()), "the session %q", greeting.Session)
		s.resumed.Add(1)
		for _, event := range s.events[greeting.Seq:] {
			_ = conn.WriteJSON(event)
		}
		s.dispatch("RESUMED", nil)
		return
	}
	s.require(greeting.Intents == 1<<9|1<<12, "disallowed or missing intents: %d", greeting.Intents)
	s.events = nil
	s.dispatch("READY", object{"v": 10, "user": object{"id": discordBot, "username": "test_bot"},
		"session_id": fmt.Sprint("session", s.identified.Add(1)), "resume_gateway_url": s.socketURL()})
}

// dispatch needs s.mu.
func (s *discord) dispatch(name string, data object) {
	event := object{"op": 0, "s": len(s.events) + 1, "t": name, "d": data}
	if s.events = append(s.events, event); s.socket != nil {
		_ = s.socket.WriteJSON(event)
	}
}

func (s *discord) chatOf(in inbound) string {
	switch {
	case in.thread:
		return "600000000000000002"
	case in.group:
		return "600000000000000001"
	}
	return "5" + in.from
}

func (s *discord) deliver(in inbound) {
	body := object{"content": in.text, "attachments": []object{}}
	if in.file != nil {
		body["attachments"] = []object{{"id": "1", "filename": in.file.name, "size": in.file.claimed(), "url": s.server.URL + "/attachments/" + s.keep(in) + "?ex=1&hm=2"}}
		body["flags"] = map[bool]int{true: 8192}[in.file.voice]
	}
	m := body
	if in.forwarded {
		m = object{"content": "", "message_reference": object{"type": 1}, "message_snapshots": []object{{"message": body}}}
	}
	m["id"], m["type"], m["channel_id"], m["author"] = fmt.Sprint(in.id), 0, s.chatOf(in), object{"id": in.from, "username": "owner#1234"}
	if in.group {
		m["guild_id"] = discordGuild
	}
	if in.mention {
		m["content"], m["mentions"] = "<@"+discordBot+"> "+in.text, []object{{"id": discordBot, "bot": true}}
	}
	if in.quoted != "" {
		m["type"], m["referenced_message"] = 19, object{"content": in.quoted, "author": object{"id": "5"}}
	}
	if in.sticker {
		m["sticker_items"] = []object{{"id": "1", "name": "Wave", "format_type": 3}}
	}
	// Without the Message Content intent, the mention of a role brings no text.
	if role, text, found := strings.Cut(strings.TrimPrefix(in.text, "<@&"), ">"); found && strings.HasPrefix(in.text, "<@&") {
		if m["mention_roles"] = []string{role}; text == " withheld" {
			m["content"] = ""
		}
	}
	m["timestamp"], m["edited_timestamp"] = time.Now().Format(time.RFC3339), nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if in.edits != nil {
		m["id"], m["edited_timestamp"] = fmt.Sprint(in.edits.id), time.Unix(1700000000+int64(in.id), 0).Format(time.RFC3339)
		s.dispatch("MESSAGE_UPDATE", m)
		return
	}
	if !slices.ContainsFunc(s.history, func(old object) bool { return old["id"] == m["id"] }) {
		s.history = append(s.history, m)
	}
	s.dispatch("MESSAGE_CREATE", m)
}

func (s *discord) tap(from, data string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatch("INTERACTION_CREATE", object{"id": "1", "type": 3, "token": "interaction-token", "member": object{"user": object{"id": from}},
		"data": object{"component_type": 2, "custom_id": data}})
}
