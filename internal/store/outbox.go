package store

import (
	"encoding/json"
	"time"
)

const outboxSchema = `
-- Messages to send through a channel.
CREATE TABLE outbox (
	id         INTEGER PRIMARY KEY AUTOINCREMENT,
	time       INTEGER NOT NULL,
	channel    TEXT NOT NULL,
	chat       TEXT NOT NULL,
	content    TEXT NOT NULL,
	state      TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'sent', 'failed')),
	parts_sent INTEGER NOT NULL DEFAULT 0,
	attempts   INTEGER NOT NULL DEFAULT 0,
	error      TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX outbox_waiting ON outbox (channel, chat) WHERE state = 'waiting';
`

// Address is a chat of a channel. What Chat holds is the channel's business.
type Address struct {
	Channel string `json:"channel"`
	Chat    string `json:"chat"`
}

// DeliveryState says what has become of a delivery.
type DeliveryState string

// The states of a delivery.
const (
	Waiting DeliveryState = "waiting"
	Sent    DeliveryState = "sent"
	Failed  DeliveryState = "failed"
)

// Content is what a delivery carries.
type Content struct {
	// Text is Markdown.
	Text string `json:"text"`
}

// Delivery is a message in the outbox.
type Delivery struct {
	ID   int64
	Time time.Time
	To   Address
	Content
	State DeliveryState
	// PartsSent is how many parts of a long message have gone out, so that a retry sends only the rest.
	PartsSent int
	Attempts  int
	// Error is why the last attempt failed.
	Error string
}

const selectDeliveries = "SELECT id, time, channel, chat, content, state, parts_sent, attempts, error FROM outbox "

func (d *Delivery) columns() columns {
	return columns{&d.ID, timeColumn{&d.Time}, &d.To.Channel, &d.To.Chat, jsonColumn{&d.Content}, &d.State, &d.PartsSent, &d.Attempts, &d.Error}
}

func (t *tx) post(d *Delivery) error {
	content, err := json.Marshal(d.Content)
	if err != nil {
		return err
	}
	d.Time, d.State = time.Now(), Waiting
	d.ID, err = t.insert("INSERT INTO outbox (time, channel, chat, content) VALUES (?, ?, ?, ?)", d.Time.UnixMilli(), d.To.Channel, d.To.Chat, string(content))
	if err != nil || d.ID%64 != 0 {
		return err
	}
	return t.exec("DELETE FROM outbox WHERE id IN (SELECT id FROM outbox ORDER BY id LIMIT 256) AND time < ? AND state != 'waiting'",
		d.Time.Add(-keptFor).UnixMilli())
}

// Post adds a delivery to the outbox and fills in its ID.
func (s *Store) Post(d *Delivery) error { return s.write(func(t *tx) error { return t.post(d) }) }

// WaitingChats lists the chats of a channel that have deliveries waiting.
func (s *Store) WaitingChats(channel string) ([]string, error) {
	return list(s, func(chat *string) columns { return columns{chat} }, "SELECT DISTINCT chat FROM outbox WHERE state = 'waiting' AND channel = ?", channel)
}

// NextDelivery returns the oldest delivery that waits for a chat.
func (s *Store) NextDelivery(to Address) (d Delivery, found bool, err error) {
	found, err = s.get(d.columns(), selectDeliveries+"WHERE state = 'waiting' AND channel = ? AND chat = ? ORDER BY id LIMIT 1", to.Channel, to.Chat)
	return d, found, err
}

// Delivery returns a delivery by its ID. One that has ended is kept for a week.
func (s *Store) Delivery(id int64) (d Delivery, found bool, err error) {
	found, err = s.get(d.columns(), selectDeliveries+"WHERE id = ?", id)
	return d, found, err
}

// UpdateDelivery stores a delivery's state and progress.
func (s *Store) UpdateDelivery(d Delivery) error {
	return s.exec("UPDATE outbox SET state = ?, parts_sent = ?, attempts = ?, error = ? WHERE id = ?", string(d.State), d.PartsSent, d.Attempts, d.Error, d.ID)
}

// WaitingDeliveries counts the deliveries that have not gone out yet.
func (s *Store) WaitingDeliveries() (count int, err error) {
	_, err = s.get(columns{&count}, "SELECT count(*) FROM outbox WHERE state = 'waiting'")
	return count, err
}
