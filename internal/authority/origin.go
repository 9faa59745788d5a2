package authority

import (
	"database/sql/driver"
	"fmt"
	"strings"
)

// The routes that are not chat services. Only the owner can use them.
const (
	Terminal = "terminal"
	API      = "api"
	Webhook  = "webhook"
	OpenAI   = "openai"
	// MCP is a client of `baihu mcp serve` or, with an ID, the server of that name.
	MCP      = "mcp"
	Schedule = "schedule"
)

// Sender is somebody on a route: a chat service's user, a paired client, a schedule.
type Sender struct{ Route, ID string }

func (s Sender) String() string { return strings.TrimSpace(s.Route + " " + s.ID) }

// MarshalText gives the form in which a sender is stored and shown.
func (s Sender) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads that form. The terminal may be stored as nothing.
func (s *Sender) UnmarshalText(text []byte) error {
	if s.Route, s.ID, _ = strings.Cut(string(text), " "); s.Route == "" {
		s.Route = Terminal
	}
	return nil
}

// Value implements [driver.Valuer].
func (s Sender) Value() (driver.Value, error) { return s.String(), nil }

// Scan reads a column.
func (s *Sender) Scan(value any) error { return s.UnmarshalText(fmt.Append(nil, value)) }

// Address is a chat of a channel. What Chat holds is the channel's business.
type Address struct {
	Channel string `json:"channel"`
	Chat    string `json:"chat"`
}

// String is CHANNEL:CHAT, or "" for the zero address.
func (a Address) String() string {
	if a.Channel == "" {
		return ""
	}
	return a.Channel + ":" + a.Chat
}

// Origin says where a message came from and where its answer goes. Its JSON form waits in the inbox.
type Origin struct {
	From Sender `json:"from"`
	// Maker is who set up the schedule that From is.
	Maker Sender `json:"maker,omitzero"`
	// Wording stands for the schedule's text when the run began. What is approved for one text is not for another.
	Wording string `json:"wording,omitempty"`
	// Guest is set for a sender whom only "*" admits.
	Guest bool `json:"guest,omitempty"`
	// Shared is set where others read the answer, as in a group chat.
	Shared bool `json:"shared,omitempty"`
	// ReplyTo, if set, is the chat that the answer goes to through the outbox.
	ReplyTo Address `json:"reply_to,omitzero"`
}

// Acting is the sender on whose behalf things are done.
func (o Origin) Acting() Sender {
	if o.Maker != (Sender{}) {
		return o.Maker
	}
	return o.From
}

// IsScheduled reports whether it is a run of a schedule that somebody made, which the heartbeat is not.
func (o Origin) IsScheduled() bool { return o.From.Route == Schedule && o.From.ID != "0" }
