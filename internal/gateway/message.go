package gateway

import (
	"errors"
	"strings"
	"time"

	"baihu/internal/agent"
	"baihu/internal/console"
	"baihu/internal/llm"
	"baihu/internal/store"
)

// apiMessage is a stored message without what only the model's service understands.
type apiMessage struct {
	ID     int64          `json:"id"`
	Time   time.Time      `json:"time"`
	Role   llm.Role       `json:"role"`
	Text   string         `json:"text"`
	Images int            `json:"images,omitempty"`
	Calls  []llm.ToolCall `json:"calls,omitempty"`
	CallID string         `json:"call_id,omitempty"`
	Failed bool           `json:"failed,omitempty"`
	// These are for a client that asks for messages parsed.
	Blocks   []console.Node `json:"blocks,omitempty"`
	Attached string         `json:"attached,omitempty"`
	Ending   *store.Ending  `json:"ending,omitempty"`
	// Keys are the idempotency keys under which this client sent it.
	Keys []string `json:"keys,omitempty"`
}

func (x *exchange) wantsParsed() bool { return x.r.URL.Query().Get("parsed") == "true" }

// messageKeys starts the keys of what the client has sent to a conversation.
func (x *exchange) messageKeys(conversation string) string {
	return x.keyPrefix("/api/conversations/" + conversation + "/messages")
}

// describe takes a run of a conversation's messages, oldest first.
func (x *exchange) describe(db *store.Store, conversation string, stored []store.Message) ([]apiMessage, error) {
	messages, byID := make([]apiMessage, len(stored)), map[int64]*apiMessage{}
	for i, m := range stored {
		messages[i] = apiMessage{ID: m.ID, Time: m.Time, Role: m.Role, Text: m.Text, Images: len(m.Images), Calls: m.Calls, CallID: m.CallID, Failed: m.Failed}
		if byID[m.ID] = &messages[i]; x.wantsParsed() {
			messages[i].parse(m)
		}
	}
	if len(stored) == 0 || !x.wantsParsed() {
		return messages, nil
	}
	first, last := stored[0].ID, stored[len(stored)-1].ID
	endings, endingsErr := db.Endings(conversation, first, last)
	for _, ending := range endings {
		if m := byID[ending.Message]; m != nil {
			m.Ending = &ending
		}
	}
	keys, keysErr := db.SentKeys(conversation, first, last)
	for _, sent := range keys {
		if key, isOwn := strings.CutPrefix(sent.Key, x.messageKeys(conversation)); isOwn && byID[sent.Message] != nil {
			byID[sent.Message].Keys = append(byID[sent.Message].Keys, key)
		}
	}
	return messages, errors.Join(endingsErr, keysErr)
}

func (m *apiMessage) parse(stored store.Message) {
	if stored.Role == llm.User {
		m.Text, m.Attached = typedAndAttached(stored)
	} else if stored.Role == llm.Assistant && !agent.IsStandIn(stored.Message) {
		m.Blocks = console.Parse(stored.Text).Blocks
	}
}

func typedAndAttached(m store.Message) (typed, attached string) {
	end := min(m.Typed, len(m.Text))
	return m.Text[:end], strings.TrimSpace(m.Text[end:])
}
