package store

import (
	"database/sql"
	"encoding/json"
	"time"
)

// InboxItem is a message that was accepted. Package inbox gives Request and Result their meaning.
type InboxItem struct {
	ID           int64
	Conversation string
	// Key, unless it is "", is unique. Digest tells a repeat from another message with the same key.
	Key, Digest string
	// Message is its ID in its conversation, once its turn has begun.
	Message int64
	// Asking is what [Store.SetAsking] was given last.
	Asking   int64
	Restarts int
	Stopped  bool
	// Receipts has what [Ledger.AddReceipt] was given, a line each, until the item is finished.
	Receipts string
	// Result is nil until the item is finished.
	Result json.RawMessage
	// Reply is the ID of the delivery that carries the result, or 0.
	Reply int64
}

const selectInbox = "SELECT id, conversation, digest, message, asking, restarts, stopped, receipts, result, reply FROM inbox "

func (i *InboxItem) columns() columns {
	return columns{&i.ID, &i.Conversation, &i.Digest, &i.Message, &i.Asking, &i.Restarts, &i.Stopped, &i.Receipts, jsonColumn{&i.Result}, &i.Reply}
}

// keptFor is how long finished inbox and outbox rows stay, and so how long a repeat is known as one.
const keptFor = 7 * 24 * time.Hour

// Accept starts to store a message. Messages get their IDs in the order of the calls. When finish returns, item
// has its ID or, if its key is known, has become the earlier one.
func (s *Store) Accept(item *InboxItem, request []byte) (finish func() (repeat bool, _ error)) {
	var repeat bool
	w := s.enqueue(func(t *tx) (err error) {
		if item.Key != "" {
			if repeat, err = t.row(item.columns(), selectInbox+"WHERE key = ?", item.Key); repeat || err != nil {
				return err
			}
		}
		now := time.Now()
		item.ID, err = t.insert("INSERT INTO inbox (time, conversation, key, digest, request) VALUES (?, ?, ?, ?, ?)",
			now.UnixMilli(), item.Conversation, sql.NullString{String: item.Key, Valid: item.Key != ""}, item.Digest, string(request))
		if err != nil || item.ID%64 != 0 {
			return err
		}
		// A few of the oldest at a time, so that no message waits for a big clean-up.
		return t.exec("DELETE FROM inbox WHERE id IN (SELECT id FROM inbox ORDER BY id LIMIT 256) AND time < ? AND result IS NOT NULL",
			now.Add(-keptFor).UnixMilli())
	})
	return func() (bool, error) {
		err := s.await(w)
		return repeat, err
	}
}

// CloseKey returns the ID of the item that has a key. If there is none, it sees to it that none ever runs, and returns 0.
func (s *Store) CloseKey(key string) (id int64, _ error) {
	err := s.write(func(t *tx) error {
		if found, err := t.row(columns{&id}, "SELECT iif(conversation = '', 0, id) FROM inbox WHERE key = ?", key); found || err != nil {
			return err
		}
		// No message has this digest, so one that comes late is turned away as another message with the same key.
		return t.exec("INSERT INTO inbox (time, conversation, key, digest, request, result) VALUES (?, '', ?, '', '', '{}')", time.Now().UnixMilli(), key)
	})
	return id, err
}

// InboxRequest returns the request of an unfinished item.
func (s *Store) InboxRequest(id int64, into any) error {
	_, err := s.get(columns{jsonColumn{into}}, "SELECT request FROM inbox WHERE id = ?", id)
	return err
}

// InboxItem returns an item by its ID.
func (s *Store) InboxItem(id int64) (item InboxItem, found bool, err error) {
	found, err = s.get(item.columns(), selectInbox+"WHERE id = ?", id)
	return item, found, err
}

// LatestInboxItems returns a conversation's unfinished items and the last finished one, oldest first. That may be
// the newer, if it has joined an earlier one's turn.
func (s *Store) LatestInboxItems(conversation string) ([]InboxItem, error) {
	return list(s, (*InboxItem).columns, selectInbox+"WHERE id IN (SELECT id FROM inbox INDEXED BY inbox_unfinished WHERE result IS NULL AND conversation = ?1 "+
		"UNION SELECT * FROM (SELECT id FROM inbox WHERE conversation = ?1 AND result IS NOT NULL ORDER BY id DESC LIMIT 1)) ORDER BY id", conversation)
}

// RestartInbox returns the unfinished items, oldest first, and counts a restart against those begun.
func (s *Store) RestartInbox() ([]InboxItem, error) {
	items, err := list(s, (*InboxItem).columns, selectInbox+"WHERE result IS NULL ORDER BY id")
	if err != nil || len(items) == 0 {
		return nil, err
	}
	return items, s.exec("UPDATE inbox SET restarts = restarts + 1 WHERE result IS NULL AND message != 0 AND asking = 0")
}

// SetAsking notes the last message of an item's turn while that only waits for an answer, and 0 afterwards.
func (s *Store) SetAsking(item, message int64) error {
	return s.exec("UPDATE inbox SET asking = ? WHERE id = ?", message, item)
}

// AddReceipt keeps a line for an item's answer along with the record of its action, so that a crash loses neither (N5).
func (l Ledger) AddReceipt(item int64, line string) error {
	return l.t.exec("UPDATE inbox SET receipts = receipts || ? WHERE id = ? AND result IS NULL", line+"\n", item)
}

// StopInbox marks a conversation's unfinished items from first to last, so that a crash cannot revive them.
func (s *Store) StopInbox(conversation string, first, last int64) error {
	return s.exec("UPDATE inbox SET stopped = 1 WHERE conversation = ? AND id BETWEEN ? AND ? AND result IS NULL", conversation, first, last)
}

// Completion is the result of an inbox item, and the reply to send, if there is one.
type Completion struct {
	Item   int64
	Result []byte
	Reply  *Delivery
	Ending Ending
}

// Finish stores a completion, whole or not at all.
func (s *Store) Finish(c *Completion) error {
	return s.write(func(t *tx) error { return t.finish(c) })
}

func (t *tx) finish(c *Completion) error {
	var replyID int64
	if c.Reply != nil {
		if err := t.post(c.Reply); err != nil {
			return err
		}
		replyID = c.Reply.ID
	}
	if err := t.end(c.Item, c.Ending); err != nil {
		return err
	}
	return t.exec("UPDATE inbox SET result = ?, reply = ?, request = '', receipts = '' WHERE id = ?", string(c.Result), replyID, c.Item)
}
