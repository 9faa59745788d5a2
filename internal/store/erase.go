package store

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"baihu/internal/hint"
)

// Scrubber takes the text of erased notes out of the places where it was copied to.
type Scrubber interface {
	// Text must keep the length of what it is given.
	Text(string) string
	// Message reports whether it has changed the message.
	Message(*Message) bool
}

// EraseNotes removes notes with all their versions and copies, and leaves no trace of them in the files.
func (s *Store) EraseNotes(ids []int64, scrubber func([]Note) Scrubber) error {
	return s.erase(func(t *tx) error {
		notes := []any{idList(ids)}
		versions, err := rows(t, (*Note).columns, selectNotes+"WHERE id"+inList, notes...)
		if err != nil {
			return err
		}
		const ofNotes = " IN (SELECT version FROM notes WHERE id" + inList + ")"
		err = t.steps(
			step{"DELETE FROM note_words WHERE rowid" + ofNotes, notes},
			step{"DELETE FROM note_vectors WHERE version" + ofNotes, notes},
			step{"DELETE FROM notes WHERE id" + inList, notes},
			// Until its segments are merged, the index only marks words as deleted.
			step{query: "INSERT INTO note_words (note_words) VALUES ('optimize')"})
		if err != nil {
			return err
		}
		scrub := scrubber(versions)
		return errors.Join(t.scrubMessages(scrub),
			t.scrubColumn(scrub, "conversations", "summary", "summary = ?"),
			t.scrubColumn(scrub, "runs", "output", "output = ?"),
			t.scrubColumn(scrub, "inbox", "result ->> 'response'", "result = json_set(result, '$.response', ?)"),
			t.scrubColumn(scrub, "outbox", "content ->> 'text'", "content = json_set(content, '$.text', ?)"))
	})
}

func (t *tx) scrubMessages(scrub Scrubber) error {
	for after := int64(0); ; {
		messages, err := rows(t, messageColumns, "SELECT id, time, body, typed, recalled FROM messages WHERE id > ? ORDER BY id LIMIT ?", after, messagesPerBatch)
		if err != nil || len(messages) == 0 {
			return err
		}
		for _, m := range messages {
			if after = m.ID; !scrub.Message(&m) {
				continue
			}
			body, _ := json.Marshal(m.Message) // It was read from JSON.
			err := t.steps(
				step{"UPDATE messages SET body = ?, recalled = ? WHERE id = ?", []any{string(body), m.Recalled, m.ID}},
				step{"UPDATE conversations SET title = ?1 WHERE id = (SELECT conversation FROM messages WHERE id = ?2) " +
					"AND ?2 = (SELECT min(id) FROM messages WHERE conversation = conversations.id)", []any{title([]Message{m}), m.ID}})
			if err != nil {
				return err
			}
		}
	}
}

func (t *tx) scrubColumn(scrub Scrubber, table, value, assignment string) error {
	type cell struct {
		id   int64
		text string
	}
	cells, err := rows(t, func(c *cell) columns { return columns{&c.id, &c.text} }, "SELECT id, "+value+" FROM "+table+" WHERE "+value+" != ''")
	for _, c := range cells {
		if clean := scrub.Text(c.text); err == nil && clean != c.text {
			err = t.exec("UPDATE "+table+" SET "+assignment+" WHERE id = ?", clean, c.id)
		}
	}
	return err
}

// EraseConversation removes a conversation and the copies of its answers, and leaves no trace of them in the files.
func (s *Store) EraseConversation(name string) (found bool, _ error) {
	release, err := s.Claim("conversation " + name)
	if err != nil {
		return false, err
	}
	defer release()
	err = s.erase(func(t *tx) (err error) {
		if found, err = t.change("DELETE FROM conversations WHERE name = ?", name); err != nil {
			return err
		}
		// The rows stay, so that a message that is delivered again is still known as a repeat.
		return t.steps(
			step{"UPDATE outbox SET content = '{}' WHERE state IN ('sent', 'failed') AND id IN (SELECT reply FROM inbox WHERE conversation = ?)", []any{name}},
			step{"UPDATE inbox SET result = '{}' WHERE conversation = ? AND result IS NOT NULL", []any{name}})
	})
	return found, err
}

// erase makes a change, and then writes the file anew: deleted text lingers in free space and in the log.
func (s *Store) erase(change func(*tx) error) error {
	err := s.write(func(t *tx) error {
		if err := t.script(wordSchema); err != nil {
			return err
		}
		if err := change(t); err != nil {
			return err
		}
		return t.steps(step{query: "INSERT INTO message_words (message_words) VALUES ('delete-all')"}, step{query: "UPDATE indexed SET message = 0"})
	})
	if err != nil {
		return err
	}
	var busy bool
	err = s.read(func(t *tx) error {
		// The copy is made beside the database, since a container may have nowhere else to write.
		if err := t.script("PRAGMA temp_store_directory = '" + strings.ReplaceAll(filepath.Dir(s.path), "'", "''") + "'; VACUUM"); err != nil {
			return err
		}
		_, err := t.row(columns{&busy, new(int), new(int)}, "PRAGMA wal_checkpoint(TRUNCATE)")
		return err
	})
	if busy {
		err = errors.New("another program is reading the database")
	}
	if err != nil {
		return hint.With(errors.Join(errors.New("it is deleted, but traces of it may remain in the database's files"), err), "the next erasure removes them too")
	}
	return nil
}
