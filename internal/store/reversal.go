package store

import (
	"encoding/json"
	"time"
)

// Reversal is what takes back one change to a mailbox or a calendar.
type Reversal struct {
	ID int64
	// Change has the turn, time, conversation and sender, what it undoes, and whether it is undone.
	Change
	// Account is a section of the configuration, such as mail.home.
	Account, Summary string
	Data             json.RawMessage
}

// reversalLifetime is about as long as a bin keeps a message.
const reversalLifetime = 30 * 24 * time.Hour

// AddReversal fills in the ID, and drops those that are too old.
func (s *Store) AddReversal(workspace string, r *Reversal) error {
	return s.write(func(t *tx) (err error) {
		if err := t.exec("DELETE FROM reversals WHERE time < ?", r.Time.Add(-reversalLifetime).UnixMilli()); err != nil {
			return err
		}
		r.ID, err = t.insert("INSERT INTO reversals (workspace, turn, time, conversation, sender, undoes, account, summary, data) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
			workspace, r.Turn, r.Time.UnixMilli(), r.Conversation, r.From, r.Undoes, r.Account, r.Summary, string(r.Data))
		return err
	})
}

// DropReversal is for a change that was not made after all.
func (s *Store) DropReversal(id int64) error { return s.exec("DELETE FROM reversals WHERE id = ?", id) }

// DropReversalsOf is for an account that is removed.
func (s *Store) DropReversalsOf(account string) error {
	return s.exec("DELETE FROM reversals WHERE account = ?", account)
}

// Reversals lists those of the turns in a workspace, newest first.
func (s *Store) Reversals(workspace string) ([]Reversal, error) {
	return list(s, func(r *Reversal) columns {
		return columns{&r.ID, &r.Turn, timeColumn{&r.Time}, &r.Conversation, &r.From, &r.Undoes, &r.Undone, &r.Account, &r.Summary, jsonColumn{&r.Data}}
	}, "SELECT id, turn, time, conversation, sender, undoes, undone, account, summary, data FROM reversals WHERE workspace = ? ORDER BY id DESC", workspace)
}

// SetReversed notes that a reversal has been carried out.
func (s *Store) SetReversed(id int64) error {
	return s.exec("UPDATE reversals SET undone = 1 WHERE id = ?", id)
}

// SetTurnReversed says the same, or the opposite, of all of a turn's.
func (s *Store) SetTurnReversed(turn string, undone bool) error {
	return s.exec("UPDATE reversals SET undone = ? WHERE turn = ?", undone, turn)
}
