package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"baihu/internal/channel"
	"baihu/internal/channel/api"
)

// The gateway's operations.
const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11
)

const (
	guildMessages  = 1 << 9
	directMessages = 1 << 12
	messageContent = 1 << 15
)

// session is what lets a new connection go on where the last one stopped.
type session struct {
	ID  string `json:"session_id"`
	URL string `json:"resume_gateway_url"`
	Me  user   `json:"user"`
	// sequence numbers the last event that was dealt with.
	sequence int64
	// failures counts the connections in a row that brought no event.
	failures int
}

// maxFailedResumes gives up a session whose address has gone.
const maxFailedResumes = 5

type command struct {
	Op   int `json:"op"`
	Data any `json:"d"`
}

// connection is one socket to the gateway.
type connection struct {
	*Service
	socket   *api.Socket
	listener channel.Listener
	// greeting is the command that answers the gateway's hello.
	greeting command
	interval time.Duration
	// roles has the bot's own role, or "", for each server that has been asked.
	roles map[string]string
	// answered is set by any event, ready by the end of a resume, and refused if the session cannot go on.
	answered, ready, refused bool
	sequence                 atomic.Int64
}

// Listen implements [channel.Service].
func (s *Service) Listen(ctx context.Context, listener channel.Listener) error {
	c := &connection{Service: s, listener: listener, roles: map[string]string{}}
	address, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	if c.socket, err = s.client.Dial(ctx, strings.TrimSuffix(address, "/")+"/?v=10&encoding=json"); err == nil {
		err = c.read(ctx)
		c.socket.Close()
	}
	s.session.sequence = c.sequence.Load()
	if s.session.failures++; c.answered {
		s.session.failures = 0
	}
	// A new session would not get the messages that wait in this one, so a dropped connection, or a
	// message that could not be stored, does not end it.
	failure, ok := errors.AsType[net.Error](err)
	if hung := ok && failure.Timeout() && !c.answered; hung || c.refused || s.session.failures >= maxFailedResumes {
		s.session = session{}
	}
	return s.explainClose(err)
}

func (c *connection) prepare(ctx context.Context) (address string, _ error) {
	var gateway struct {
		URL    string
		Starts struct {
			Total, Remaining int
			ResetAfter       time.Duration `json:"reset_after"`
		} `json:"session_start_limit"`
	}
	if err := c.call(ctx, http.MethodGet, "/gateway/bot", api.Request{}, &gateway); err != nil {
		return "", err
	}
	token := c.config.Secret(botToken).Reveal()
	if c.session.ID != "" {
		c.sequence.Store(c.session.sequence)
		c.greeting = command{opResume, struct {
			Token    string `json:"token"`
			Session  string `json:"session_id"`
			Sequence int64  `json:"seq"`
		}{token, c.session.ID, c.session.sequence}}
		return c.session.URL, nil
	}
	// Discord revokes the token of a bot that goes past this limit.
	if gateway.Starts.Total > 0 && gateway.Starts.Remaining <= 1 {
		return "", &api.Failure{Message: "Discord allows this bot no more new sessions today", Wait: gateway.Starts.ResetAfter * time.Millisecond}
	}
	var identity struct {
		Token      string `json:"token"`
		Intents    int    `json:"intents"`
		Properties struct {
			OS      string `json:"os"`
			Browser string `json:"browser"`
			Device  string `json:"device"`
		} `json:"properties"`
	}
	identity.Token, identity.Intents = token, guildMessages|directMessages
	identity.Properties.OS, identity.Properties.Browser, identity.Properties.Device = runtime.GOOS, "baihu", "baihu"
	// Direct messages and mentions come whole without it, and to ask for it while it is off is fatal.
	if app, _ := c.application(ctx); app.readsContent() {
		identity.Intents |= messageContent
	}
	c.greeting = command{opIdentify, identity}
	return gateway.URL, nil
}

func (c *connection) read(ctx context.Context) error {
	for {
		raw, err := c.socket.Read()
		if err != nil {
			return err
		}
		var frame struct {
			Op       int
			Data     json.RawMessage `json:"d"`
			Sequence int64           `json:"s"`
			Event    string          `json:"t"`
		}
		if err := json.Unmarshal(raw, &frame); err != nil {
			return fmt.Errorf("a message of Discord's gateway cannot be read: %w", err)
		}
		switch frame.Op {
		case opHello:
			err = c.hello(frame.Data)
		case opHeartbeat:
			err = c.beat()
		case opHeartbeatAck:
			c.expectAck()
		case opReconnect:
			err = channel.ErrReconnect
		case opInvalidSession:
			c.refused = !c.ready || string(frame.Data) != "true"
			err = &api.Failure{Message: "Discord has ended the session", Wait: time.Second}
		case opDispatch:
			c.answered = true
			if err = c.dispatch(ctx, frame.Event, frame.Data); err == nil {
				c.sequence.Store(frame.Sequence)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) hello(data json.RawMessage) error {
	var hello struct {
		Interval float64 `json:"heartbeat_interval"`
	}
	if json.Unmarshal(data, &hello) != nil || hello.Interval < 1 {
		return errors.New("the gateway of Discord named no heartbeat interval")
	}
	c.interval = time.Duration(hello.Interval) * time.Millisecond
	c.socket.Every(rand.N(c.interval), c.interval, c.beat)
	return c.socket.Write(c.greeting)
}

func (c *connection) beat() error {
	if sequence := c.sequence.Load(); sequence != 0 {
		return c.socket.Write(command{opHeartbeat, sequence})
	}
	return c.socket.Write(command{Op: opHeartbeat})
}

// expectAck gives no more time until the session is up, since a resume can hang while heartbeats are answered.
func (c *connection) expectAck() {
	if c.ready {
		c.socket.Expect(c.interval + api.HandshakeTimeout)
	}
}

func (c *connection) dispatch(ctx context.Context, event string, data json.RawMessage) error {
	switch event {
	case "READY":
		if err := json.Unmarshal(data, &c.session); err != nil {
			return err
		}
		if err := c.noteMissed(); err != nil {
			c.refused = true
			return err
		}
		fallthrough
	case "RESUMED":
		if err := c.catchUp(ctx); err != nil {
			return err
		}
		c.ready = true
		c.expectAck()
		c.listener.Ready("connected as @" + c.session.Me.Username)
	case "MESSAGE_CREATE", "MESSAGE_UPDATE":
		var m message
		if json.Unmarshal(data, &m) == nil {
			return c.receive(ctx, m, event == "MESSAGE_UPDATE")
		}
	case "INTERACTION_CREATE":
		var i interaction
		if json.Unmarshal(data, &i) == nil && i.Data.CustomID != "" {
			c.listener.Tapped(c.tap(i))
		}
	}
	return nil
}

func (s *Service) explainClose(err error) error {
	const badToken, badSequence, sessionTimedOut, firstFatal, badIntents = 4004, 4007, 4009, 4010, 4014
	closed, ok := errors.AsType[*websocket.CloseError](err)
	if !ok || closed.Code != badToken && closed.Code != badSequence && (closed.Code < sessionTimedOut || closed.Code > badIntents) {
		return err
	}
	s.session = session{}
	failure := &api.Failure{Message: fmt.Sprintf("Discord closed the connection with code %d: %s", closed.Code, closed.Text)}
	if closed.Code == badToken {
		failure.Kind = api.Unauthorized
	} else if closed.Code >= firstFatal {
		failure.Wait = 5 * time.Minute
	}
	return failure
}
