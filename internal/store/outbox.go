package store

import (
	"encoding/json"
	"time"

	"baihu/internal/authority"
)

// Address is a chat of a channel.
type Address = authority.Address

// DeliveryState says what has become of a delivery.
type DeliveryState string

// The states of a delivery.
const (
	Waiting DeliveryState = "waiting"
	Sent    DeliveryState = "sent"
	Failed  DeliveryState = "failed"
	// Held is for a chat that takes no message until its user writes again.
	Held DeliveryState = "held"
)

// Content is what a delivery carries.
type Content struct {
	// Text is Markdown.
	Text string `json:"text"`
	// FileName is set if a file goes before the text.
	FileName string `json:"file_name,omitempty"`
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
	return t.exec("DELETE FROM outbox WHERE id IN (SELECT id FROM outbox ORDER BY id LIMIT 256) AND time < ? AND state IN ('sent', 'failed')",
		d.Time.Add(-keptFor).UnixMilli())
}

// Post adds a delivery to the outbox and fills in its ID.
func (s *Store) Post(d *Delivery) error { return s.write(func(t *tx) error { return t.post(d) }) }

// lateFailures is how long a service may take to report that something it accepted did not arrive.
const lateFailures = time.Hour

// PostFile adds a delivery that carries a file.
func (s *Store) PostFile(d *Delivery, data []byte) error {
	return s.write(func(t *tx) error {
		err := t.exec("DELETE FROM outbox_files WHERE NOT EXISTS (SELECT 1 FROM outbox WHERE id = delivery AND (time > ? OR state IN ('waiting', 'held')))",
			time.Now().Add(-lateFailures).UnixMilli())
		if err == nil {
			err = t.post(d)
		}
		if err != nil {
			return err
		}
		return t.exec("INSERT INTO outbox_files VALUES (?, ?)", d.ID, data)
	})
}

// DeliveryFile returns the file of a delivery that has not gone out.
func (s *Store) DeliveryFile(id int64) (data []byte, found bool, err error) {
	found, err = s.get(columns{&data}, "SELECT data FROM outbox_files WHERE delivery = ?", id)
	return data, found, err
}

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

// UpdateDelivery stores the state and progress of a delivery that is waiting.
func (s *Store) UpdateDelivery(d Delivery) error {
	return s.exec("UPDATE outbox SET state = ?, parts_sent = ?, attempts = ?, error = ? WHERE id = ? AND state = 'waiting'", string(d.State), d.PartsSent, d.Attempts, d.Error, d.ID)
}

// WaitingDeliveries counts the deliveries that have not gone out yet.
func (s *Store) WaitingDeliveries() (count int, err error) {
	_, err = s.get(columns{&count}, "SELECT count(*) FROM outbox WHERE state = 'waiting'")
	return count, err
}

// Undeliver records that a part which the service had accepted did not arrive after all.
func (s *Store) Undeliver(channel string, id int64, part int, state DeliveryState, cause string) error {
	return s.exec("UPDATE outbox SET state = ?, parts_sent = min(parts_sent, ?), error = ? WHERE id = ? AND channel = ?", string(state), part, cause, id, channel)
}

// ReleaseHeld makes a chat's held deliveries wait again, and reports whether there were any.
func (s *Store) ReleaseHeld(to Address) (found bool, err error) {
	const held = " WHERE state = 'held' AND channel = ? AND chat = ?"
	if found, err = s.get(columns{new(int64)}, "SELECT id FROM outbox"+held, to.Channel, to.Chat); !found {
		return false, err
	}
	return true, s.exec("UPDATE outbox SET state = 'waiting'"+held, to.Channel, to.Chat)
}

// Undelivered returns a channel's deliveries that have failed, are held or are being retried, oldest first.
func (s *Store) Undelivered(channel string) ([]Delivery, error) {
	return list(s, (*Delivery).columns, selectDeliveries+"WHERE channel = ? AND state != 'sent' AND error != '' ORDER BY id", channel)
}
