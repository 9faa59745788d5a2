package api

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// HandshakeTimeout is how long a socket may take to open, and then to be greeted.
const HandshakeTimeout = 10 * time.Second

// Socket is a WebSocket of JSON messages. One goroutine reads, and any may write.
type Socket struct {
	conn    *websocket.Conn
	writing sync.Mutex
	// Done is closed once the socket is.
	Done <-chan struct{}
	// Close may be called more than once.
	Close func()
}

// Dial opens a socket that closes when ctx ends. It has HandshakeTimeout until [Socket.Expect] is called.
func (c *Client) Dial(ctx context.Context, address string) (*Socket, error) {
	dialer := websocket.Dialer{NetDialContext: c.Dialer.DialContext, HandshakeTimeout: HandshakeTimeout}
	conn, response, err := dialer.DialContext(ctx, address, nil)
	if err != nil {
		return nil, c.unreachable(err)
	}
	response.Body.Close()
	conn.SetReadLimit(maxAnswerBytes)
	ctx, cancel := context.WithCancel(ctx)
	// With no closing handshake, which would end a session that could be resumed.
	context.AfterFunc(ctx, func() { conn.Close() })
	s := &Socket{conn: conn, Done: ctx.Done(), Close: cancel}
	s.Expect(HandshakeTimeout)
	return s, nil
}

// Expect makes reading fail once a time has passed.
func (s *Socket) Expect(within time.Duration) { _ = s.conn.SetReadDeadline(time.Now().Add(within)) }

// Read returns the next message.
func (s *Socket) Read() (json.RawMessage, error) {
	_, message, err := s.conn.ReadMessage()
	if err != nil {
		return nil, fmt.Errorf("the connection was lost: %w", err)
	}
	return message, nil
}

// Write sends a message.
func (s *Socket) Write(message any) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(callTimeout))
	return s.conn.WriteJSON(message)
}

// Every calls beat after first and then at each interval, and closes the socket if that fails.
func (s *Socket) Every(first, interval time.Duration, beat func() error) {
	go func() {
		defer s.Close()
		for timer := time.NewTimer(first); ; timer.Reset(interval) {
			select {
			case <-timer.C:
				if beat() != nil {
					return
				}
			case <-s.Done:
				return
			}
		}
	}()
}

// KeepPinging makes reading fail once two pings in a row go unanswered.
func (s *Socket) KeepPinging(interval time.Duration) {
	alive := func(string) error { s.Expect(2*interval + HandshakeTimeout); return nil }
	_ = alive("")
	s.conn.SetPongHandler(alive)
	s.Every(interval, interval, func() error { return s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(callTimeout)) })
}
