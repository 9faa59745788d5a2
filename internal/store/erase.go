package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"baihu/internal/hint"
)

// Scrubber takes the text of erased notes out of the places where it was copied to.
type Scrubber interface {
	// Text must keep the length of what it is given.
	Text(string) string
	// Message reports whether it has changed the message.
	Message(*Message) bool
	// Words lists the notes' words, as they are indexed.
	Words() []string
}

// halfErased is the text of a note while its traces are being removed.
const halfErased = "(its erasure has not finished; erase it again)"

// EraseNotes removes notes with all their versions and copies, and leaves no trace of them in the files.
// words gives the text under which a message is indexed.
func (s *Store) EraseNotes(ids []int64, scrubber func([]Note) Scrubber, words func(Passage) string) error {
	return s.erase(words, func(s *Store) error {
		versions, err := list(s, (*Note).columns, selectNotes+"WHERE id"+inList, jsonList(ids))
		if err != nil {
			return err
		}
		// First, so that no turn recalls them into a message that has been passed already.
		err = eachInSlices(s, versions, func(t *tx, n Note) error {
			if n.State != Current {
				return nil
			}
			return t.retireNote(n.Version, Forgotten)
		})
		if err != nil {
			return err
		}
		scrub := scrubber(versions)
		err = errors.Join(s.scrubMessages(scrub, words), s.unindexOrphans(scrub.Words()),
			s.scrubColumn(scrub, "conversations", "summary", "summary = ?"),
			s.scrubColumn(scrub, "conversations", "title", "title = ?"),
			s.scrubColumn(scrub, "messages", "notices", "notices = ?"),
			s.scrubColumn(scrub, "messages", "failure", "failure = ?"),
			s.scrubColumn(scrub, "runs", "output", "output = ?"),
			s.scrubColumn(scrub, "inbox", "result ->> 'response'", "result = json_set(result, '$.response', ?)"),
			s.scrubColumn(scrub, "outbox", "content ->> 'text'", "content = json_set(content, '$.text', ?)"))
		if err != nil {
			return err
		}
		return execEach(s, ids, "UPDATE notes SET text = '"+halfErased+"', digest = x'' WHERE id = ?")
	}, func(s *Store) error { return execEach(s, ids, "DELETE FROM notes WHERE id = ?") })
}

func execEach(s *Store, ids []int64, query string) error {
	return eachInSlices(s, ids, func(t *tx, id int64) error { return t.exec(query, id) })
}

func (s *Store) scrubMessages(scrub Scrubber, words func(Passage) string) error {
	const selectAll = "SELECT id, time, body, typed, typist, recalled FROM messages "
	for after := int64(0); ; {
		messages, err := list(s, messageColumns, selectAll+"WHERE id > ? ORDER BY id LIMIT ?", after, messagesPerBatch)
		if err != nil || len(messages) == 0 {
			return err
		}
		var copies []int64
		for _, m := range messages {
			if after = m.ID; scrub.Message(&m) {
				copies = append(copies, m.ID)
			}
		}
		err = eachInSlices(s, copies, func(t *tx, id int64) error {
			var m Message // It is read again, since another erasure may have changed it.
			found, err := t.row(messageColumns(&m), selectAll+"WHERE id = ?", id)
			oldTitle := title([]Message{m})
			if !found || !scrub.Message(&m) {
				return err
			}
			body, _ := json.Marshal(m.Message) // It was read from JSON.
			return t.withoutMessage(id, words, func() error {
				return t.steps(
					step{"UPDATE messages SET body = ?, recalled = ? WHERE id = ?", []any{string(body), m.Recalled, id}},
					step{"UPDATE conversations SET title = ? WHERE id = (SELECT conversation FROM messages WHERE id = ?) AND title = ?", []any{title([]Message{m}), id, oldTitle}})
			})
		})
		if err != nil {
			return err
		}
	}
}

func (s *Store) scrubColumn(scrub Scrubber, table, value, assignment string) error {
	type cell struct {
		id   int64
		text string
	}
	cells, err := list(s, func(c *cell) columns { return columns{&c.id, &c.text} }, "SELECT id, "+value+" FROM "+table+" WHERE "+value+" != ''")
	if err != nil {
		return err
	}
	var copies []int64
	for _, c := range cells {
		if scrub.Text(c.text) != c.text {
			copies = append(copies, c.id)
		}
	}
	return eachInSlices(s, copies, func(t *tx, id int64) error {
		var text string
		if found, err := t.row(columns{&text}, "SELECT "+value+" FROM "+table+" WHERE id = ? AND "+value+" != ''", id); !found {
			return err
		}
		return t.exec("UPDATE "+table+" SET "+assignment+" WHERE id = ?", scrub.Text(text), id)
	})
}

// EraseConversation removes a conversation, its helpers' and the copies of their answers, and leaves no trace of them in
// the files. elsewhere removes what is kept of it outside the database, while no turn can add to that.
func (s *Store) EraseConversation(name string, words func(Passage) string, elsewhere func() error) (found bool, _ error) {
	release, err := s.Claim("conversation " + name)
	if err != nil {
		return false, err
	}
	defer release()
	if _, found, err = s.AudienceOf(name); !found {
		return false, err
	}
	// One that the owner has written in is theirs to delete.
	helpers, err := list(s, textColumn, "SELECT name FROM conversations WHERE name GLOB ?1 AND unattended "+
		"UNION SELECT conversation FROM inbox WHERE result IS NULL AND conversation GLOB ?1", helperPrefix(name)+"*")
	if err != nil {
		return true, err
	}
	for _, helper := range helpers {
		release, err := s.Claim("conversation " + helper)
		if err != nil {
			return true, fmt.Errorf("a helper of it is running, which `baihu jobs` can stop: %w", err)
		}
		defer release()
	}
	names := append(slices.Clip(helpers), name)
	return true, s.erase(words, func(s *Store) error {
		// A helper that waits for the next start would bring the conversation back with its report.
		err := s.exec("UPDATE inbox SET result = '{}', request = '', receipts = '' WHERE result IS NULL AND conversation"+inList, jsonList(helpers))
		for _, name := range names {
			err = errors.Join(err, s.emptyConversation(name, words))
		}
		return err
	}, func(s *Store) error {
		if err := elsewhere(); err != nil {
			return err
		}
		return s.write(func(t *tx) error {
			return t.steps(
				// Or the chat's schedules would take it for a group, and the heartbeat would have no chat.
				step{"REPLACE INTO channel_notes SELECT '', " + erasedChat + ", place, sender FROM conversations WHERE name = ? AND " + directChat, []any{name}},
				step{"DELETE FROM conversations WHERE name" + inList, []any{jsonList(names)}})
		})
	})
}

func (s *Store) emptyConversation(name string, words func(Passage) string) error {
	messages, err := list(s, idColumn, "SELECT id FROM messages WHERE conversation = "+namedConversation+" ORDER BY id", name)
	if err != nil {
		return err
	}
	items, err := list(s, idColumn, "SELECT id FROM inbox WHERE conversation = ? AND result IS NOT NULL", name)
	if err != nil {
		return err
	}
	return errors.Join(
		eachInSlices(s, messages, func(t *tx, id int64) error { return t.deleteMessage(id, words) }),
		// The rows stay, so that a message that is delivered again is still known as a repeat.
		execEach(s, items, "UPDATE outbox SET content = '{}' WHERE state IN ('sent', 'failed') AND id = (SELECT reply FROM inbox WHERE id = ?)"),
		execEach(s, items, "UPDATE inbox SET result = '{}' WHERE id = ?"),
		s.exec("DELETE FROM conversation_grants WHERE conversation = "+namedConversation, name),
		s.exec("UPDATE conversations SET title = ?, summary = '', summarised_to = 0, context_tokens = 0 WHERE name = ?", halfErased, name))
}

func (t *tx) deleteMessage(id int64, words func(Passage) string) error {
	if err := t.withoutMessage(id, words, func() error { return t.exec("DELETE FROM messages WHERE id = ?", id) }); err != nil {
		return err
	}
	return t.rewindIndex()
}

// erase works in short transactions on a connection of its own, so that turns go on meanwhile. empty removes
// the content. The name is only dropped once that is wiped, so that an erasure that was cut short can be run again.
func (s *Store) erase(words func(Passage) string, empty, drop func(*Store) error) error {
	own, err := Open(s.home)
	if err != nil {
		return err
	}
	defer own.Close()
	for _, stage := range []func() error{
		func() error { return own.write(func(t *tx) error { return t.script(wordSchema) }) },
		func() error { return empty(own) },
		func() error { return own.purgeIndex(NoteWords, words) },
		func() error { return own.purgeIndex(MessageWords, words) },
		own.wipe,
		func() error { return drop(own) },
	} {
		if err := stage(); err != nil {
			return hint.With(errors.Join(errors.New("the erasure has not finished"), err), "erase it again")
		}
	}
	// This also gets a page that another writer moved behind the first pass.
	if err := own.wipe(); err != nil {
		return hint.With(errors.Join(errors.New("it is deleted, but traces of it may remain in the database's files"), err), "the next erasure removes them too")
	}
	return nil
}
