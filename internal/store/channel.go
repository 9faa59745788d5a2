package store

import (
	"encoding/json"
	"time"
)

// Arrival is a chat message that waits for its attachments or its other pieces, or behind one that does.
type Arrival struct {
	ID      int64
	Message json.RawMessage
}

// Arrive stores a message at the end of a line, unless its key is known. With a nil message it only
// learns the key.
func (s *Store) Arrive(channel, line, key string, message []byte) (fresh bool, err error) {
	now := time.Now()
	err = s.write(func(t *tx) error {
		fresh, err = t.change("INSERT OR IGNORE INTO arrivals (time, key, channel, line, message) VALUES (?, ?, ?, ?, nullif(?, ''))",
			now.UnixMilli(), key, channel, line, string(message))
		if err != nil {
			return err
		}
		return t.exec("DELETE FROM arrivals WHERE id IN (SELECT id FROM arrivals ORDER BY id LIMIT 8) AND time < ? AND message IS NULL",
			now.Add(-keptFor).UnixMilli())
	})
	return fresh, err
}

// HasArrived reports whether a key is known.
func (s *Store) HasArrived(key string) (bool, error) {
	return s.get(columns{new(int64)}, "SELECT id FROM arrivals WHERE key = ?", key)
}

// WaitingLines lists the lines of a channel that have arrivals waiting.
func (s *Store) WaitingLines(channel string) ([]string, error) {
	return list(s, func(line *string) columns { return columns{line} }, "SELECT DISTINCT line FROM arrivals WHERE message IS NOT NULL AND channel = ?", channel)
}

// Arrivals returns the first that wait in a line, oldest first.
func (s *Store) Arrivals(channel, line string) ([]Arrival, error) {
	return list(s, func(a *Arrival) columns { return columns{&a.ID, jsonColumn{&a.Message}} },
		"SELECT id, message FROM arrivals WHERE message IS NOT NULL AND channel = ? AND line = ? ORDER BY id LIMIT 256", channel, line)
}

// FinishArrivals marks those of a line up to and including last as dealt with, and reports whether there were any.
func (s *Store) FinishArrivals(channel, line string, last int64) (found bool, err error) {
	err = s.write(func(t *tx) error {
		found, err = t.change("UPDATE arrivals SET message = NULL WHERE message IS NOT NULL AND channel = ? AND line = ? AND id <= ?", channel, line, last)
		return err
	})
	return found, err
}

// MarkKey names a mark: a small value that baihu keeps for itself, such as how far a channel has read.
type MarkKey struct{ Channel, Kind, Name string }

// Mark returns a mark, or "".
func (s *Store) Mark(key MarkKey) (value string, err error) {
	_, err = s.get(columns{&value}, "SELECT value FROM channel_notes WHERE channel = ? AND kind = ? AND name = ?", key.Channel, key.Kind, key.Name)
	return value, err
}

// MarkNames lists a channel's marks of one kind.
func (s *Store) MarkNames(channel, kind string) ([]string, error) {
	return list(s, func(name *string) columns { return columns{name} }, "SELECT name FROM channel_notes WHERE channel = ? AND kind = ?", channel, kind)
}

// SetMark replaces a mark, or with "" removes it.
func (s *Store) SetMark(key MarkKey, value string) error {
	if value == "" {
		return s.exec("DELETE FROM channel_notes WHERE channel = ? AND kind = ? AND name = ?", key.Channel, key.Kind, key.Name)
	}
	return s.exec("INSERT OR REPLACE INTO channel_notes VALUES (?, ?, ?, ?)", key.Channel, key.Kind, key.Name, value)
}

// SwapMark replaces a mark only if it is still old.
func (s *Store) SwapMark(key MarkKey, old, value string) (swapped bool, err error) {
	err = s.write(func(t *tx) error {
		swapped, err = t.change("UPDATE channel_notes SET value = ? WHERE channel = ? AND kind = ? AND name = ? AND value = ?", value, key.Channel, key.Kind, key.Name, old)
		return err
	})
	return swapped, err
}
