package gateway_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"baihu/e2e/harness"
)

// raw sends text as it is, with TOKEN replaced.
func (s *service) raw(text string) *net.TCPConn {
	s.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	_, _ = io.WriteString(conn, strings.ReplaceAll(text, "TOKEN", s.Token))
	return conn.(*net.TCPConn)
}

// wantLastWords also wants the gateway to hang up.
func wantLastWords(t *testing.T, conn net.Conn, texts ...string) {
	t.Helper()
	got, err := io.ReadAll(conn)
	if harness.WantText(t, string(got), texts...); err != nil {
		t.Fatal(err)
	}
}

const postWebhook = "POST /webhook HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer TOKEN\r\n"

func TestSlowClientsAreSentAway(t *testing.T) {
	s := serve(t, "")
	events := s.follow("")
	for conn, answer := range map[net.Conn]string{
		s.raw(""):          "",
		s.raw(postWebhook): "HTTP/1.1 408",
		s.raw(postWebhook + "Content-Length: 9\r\n\r\n{"):                            "HTTP/1.1 408",
		s.raw("POST //x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"):   "HTTP/1.1 401",
		s.raw("POST /pair HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"): "HTTP/1.1 403",
	} {
		wantLastWords(t, conn, answer)
	}
	s.send("a", "a quiet stream is not slow")
	events.until("turn", `"done"`)
}

func TestClientThatStopsSendingIsNeverToldOK(t *testing.T) {
	s := serve(t, "")
	conn := s.raw(postWebhook + "Content-Length: 18\r\n\r\n" + `{"message":"hold"}`)
	_ = conn.CloseWrite()
	wantLastWords(t, conn, "HTTP/1.1 400", "hung_up")
}

func TestSizeLimits(t *testing.T) {
	s := serve(t, "")
	wantLastWords(t, s.raw(postWebhook+fmt.Sprintf("Content-Length: %d\r\n\r\n", 64<<20+1)), "HTTP/1.1 413", "64 MiB")
	chunked := s.raw(postWebhook + fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n", 64<<20+16<<10) + strings.Repeat(" ", 64<<20+16<<10) + "\r\n0\r\n\r\n")
	wantLastWords(t, chunked, "HTTP/1.1 413")
	s.Do("GET", "/health", "", "Cookie", strings.Repeat("x", 60<<10)).Want(200)
	s.Do("GET", "/health", "", "Cookie", strings.Repeat("x", 80<<10)).Want(431)
	s.Do("POST", "/webhook", `{"message":"roomy"}`+strings.Repeat(" ", 20<<20)).Want(200)
}

func TestConnectionLimit(t *testing.T) {
	s := serve(t, "")
	var open []net.Conn
	for range 4096 {
		open = append(open, s.raw("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"))
		_, _ = open[len(open)-1].Read(make([]byte, 1))
	}
	wantLastWords(t, s.raw(""), "HTTP/1.1 503", "4096 connections")
	for _, conn := range open {
		conn.Close()
	}
	harness.Eventually(t, "there is room again", func() bool { return s.Do("GET", "/health", "").Status == 200 })
}

func TestQueueLimits(t *testing.T) {
	s := serve(t, "")
	s.Check = nil
	post := func(conversation int) harness.Response {
		return s.Do("POST", fmt.Sprintf("/api/conversations/%d/messages", conversation), `{"text":"hold"}`)
	}
	var senders sync.WaitGroup
	for conversation := range 49 {
		senders.Go(func() {
			for range 100 {
				post(conversation)
			}
		})
	}
	senders.Wait()
	for range 100 {
		post(49).Want(202)
	}
	post(0).Want(429, "queue_full")
	if post(50).Want(503, "overloaded").Header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	s.Do("POST", "/api/conversations/0/stop", "").Want(200, `"stopped":100`)
	harness.Eventually(t, "there is room again", func() bool { return post(50).Status == 202 })
}

func TestBadRequestsNameTheFault(t *testing.T) {
	s := serve(t, "")
	const chat, messages = "/v1/chat/completions", "/api/conversations/a/messages"
	for _, c := range [][3]string{
		{"/webhook", ``, "not valid JSON"},
		{"/webhook", `{"message":"a",}`, "at byte 16"},
		{"/webhook", `[]`, "must be a JSON object"},
		{"/webhook", `{"message":5}`, `\"message\" cannot be a JSON number`},
		{"/webhook", `{"mesage":"a"}`, `\"message\" is missing`},
		{"/webhook", "{\"message\":\"\xff\"}", "not UTF-8"},
		{"/webhook", `{"message":"a","conversation":"\u001b[2J"}`, "control characters"},
		{messages, `{"text":" "}`, "empty"},
		{messages, `{"images":["data:image/png;base64,aGk="]}`, "PNG, JPEG"},
		{chat, `{"messages":[{"role":"user","content":5}]}`, `content\" cannot be a JSON number`},
		{chat, `{"messages":[{"role":"user","content":[{"type":"input_audio"}]}]}`, "input_audio"},
		{chat, `{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"https://a.example/a.png"}}]}]}`, "does not fetch"},
		{chat, `{"messages":[{"role":"assistant","content":"a"}]}`, "must be the user's"},
		{chat, `{"messages":[{"role":"king"},{"role":"user","content":"a"}]}`, "king"},
		{chat, `{"n":2,"messages":[{"role":"user","content":"a"}]}`, "must be 1"},
	} {
		s.Do("POST", c[0], c[1]).Want(400, c[2])
	}
	s.Do("GET", messages+"?limit=501", "").Want(400, "limit")
	s.Do("GET", "/api/conversations/a/events", "", "Last-Event-ID", "x").Want(400, "Last-Event-ID")
	s.Do("GET", "/api/turns/x", "").Want(404)
	if len(s.model.Requests()) > 0 {
		t.Error("the model was asked")
	}
}
