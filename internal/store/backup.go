package store

import (
	"cmp"
	"fmt"
	"time"
)

// Snapshot writes the database, as it is at one moment, to an empty file. Other processes carry on.
func (s *Store) Snapshot(path string) error {
	return s.read(func(t *tx) error { return t.exec("VACUUM INTO ?", path) })
}

// CheckIntegrity reads the whole database.
func (s *Store) CheckIntegrity() error {
	var finding string
	if _, err := s.get(columns{&finding}, "PRAGMA integrity_check(1)"); err != nil || finding == "ok" {
		return err
	}
	return fmt.Errorf("the database is damaged: %s", finding)
}

// Pending counts the work that a restored database had ahead of it.
type Pending struct {
	// Messages and Replies have been given up.
	Messages, Replies int64
	// Overdue schedules remain.
	Overdue int64
}

// AbandonPending ends the messages that wait for an answer with result, and fails the replies that wait
// to be sent with reason. The original of a restored database may have dealt with them since.
func (s *Store) AbandonPending(result []byte, reason string) (p Pending, err error) {
	err = s.write(func(t *tx) error {
		items, err := rows(t, idColumn, "SELECT id FROM inbox WHERE result IS NULL")
		for _, item := range items {
			err = cmp.Or(err, t.end(item, Ending{Failure: reason}))
		}
		if err != nil {
			return err
		}
		for _, step := range []struct {
			count *int64
			query string
			args  []any
		}{
			{&p.Messages, "UPDATE inbox SET result = ?, request = '', receipts = '' WHERE result IS NULL", []any{string(result)}},
			{&p.Messages, "UPDATE arrivals SET message = NULL WHERE message IS NOT NULL", nil},
			{&p.Replies, "UPDATE outbox SET state = 'failed', error = ? WHERE state = 'waiting'", []any{reason}},
		} {
			changed, err := t.run(step.query, step.args...)
			if err != nil {
				return err
			}
			count, _ := changed.RowsAffected() // SQLite always knows.
			*step.count += count
		}
		_, err = t.row(columns{&p.Overdue}, "SELECT count(*) FROM jobs WHERE id != ? AND NOT running AND due <= ?", HeartbeatJob, time.Now().UnixMilli())
		return err
	})
	return p, err
}
