package store

import (
	"strconv"
	"strings"
	"time"

	"baihu/internal/authority"
	"baihu/internal/llm"
)

// wordSchema is run on first need, since every process pays for each table that exists.
// Package memory splits and folds the words, so the tokenizer has only English endings to take off.
const wordSchema = `
CREATE VIRTUAL TABLE IF NOT EXISTS note_words USING fts5 (words, tokenize = 'porter ascii', detail = none, columnsize = 0);
CREATE VIRTUAL TABLE IF NOT EXISTS message_words USING fts5 (words, tokenize = 'porter ascii', detail = none, columnsize = 0, content = '');
-- The last message that message_words has seen. It catches up when it is searched, so a chat pays nothing.
CREATE TABLE IF NOT EXISTS indexed AS SELECT 0 AS message;
`

// WordIndex is a full-text index.
type WordIndex string

// The indexes, of versions of notes and of messages.
const (
	NoteWords    WordIndex = "note_words"
	MessageWords WordIndex = "message_words"
)

// Match returns the newest rows that match an FTS5 expression, newest first.
func (s *Store) Match(index WordIndex, expression string, limit int) (ids []int64, err error) {
	_, err = s.get(columns{joinedIDs{&ids}}, "SELECT group_concat(rowid) FROM (SELECT rowid FROM "+string(index)+
		" WHERE "+string(index)+" MATCH ? ORDER BY rowid DESC LIMIT "+strconv.Itoa(limit)+")", expression)
	return ids, err
}

// joinedIDs scans a group_concat of IDs. One such row costs a fraction of what database/sql takes for many.
type joinedIDs struct{ into *[]int64 }

func (c joinedIDs) Scan(value any) error {
	joined, _ := value.(string)
	for number := range strings.FieldsFuncSeq(joined, func(r rune) bool { return r == ',' }) {
		id, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return err
		}
		*c.into = append(*c.into, id)
	}
	return nil
}

// Passage is something that was said in a conversation.
type Passage struct {
	ID           int64              `json:"id"`
	Conversation string             `json:"conversation"`
	Audience     authority.Audience `json:"-"`
	Place        Place              `json:"-"`
	Unattended   bool               `json:"-"`
	Time         time.Time          `json:"time"`
	Role         llm.Role           `json:"role"`
	Text         string             `json:"text"`
}

const selectPassages = "SELECT m.id, name, audience, place, unattended, time, body ->> 'role', ifnull(body ->> 'text', '') " +
	"FROM messages m JOIN conversations c ON c.id = conversation "

func (p *Passage) columns() columns {
	return columns{&p.ID, &p.Conversation, &p.Audience, &p.Place, &p.Unattended, timeColumn{&p.Time}, &p.Role, &p.Text}
}

// Passages returns messages by their IDs.
func (s *Store) Passages(ids []int64) ([]Passage, error) {
	return list(s, (*Passage).columns, selectPassages+"WHERE m.id"+inList, jsonList(ids))
}

// messagesPerBatch is how many messages are gone through before others get their turn at the database.
const messagesPerBatch = 500

// IndexMessages adds a batch of new messages to the index, but for tool results. It returns the ID of
// the newest message, and whether the index has come that far.
func (s *Store) IndexMessages(words func(Passage) string) (newest int64, done bool, err error) {
	const progress = "SELECT message, (SELECT ifnull(max(id), 0) FROM messages) FROM indexed"
	var last int64
	err = s.read(func(t *tx) error {
		if err := t.script(wordSchema); err != nil {
			return err
		}
		_, err := t.row(columns{&last, &newest}, progress)
		return err
	})
	if err != nil || last >= newest {
		return newest, true, err
	}
	err = s.write(func(t *tx) error {
		if _, err := t.row(columns{&last, &newest}, progress); err != nil {
			return err
		}
		from := last
		last = min(last+messagesPerBatch, newest)
		if err := t.indexMessages(addWords, from, last, words); err != nil {
			return err
		}
		return t.exec("UPDATE indexed SET message = ?", last)
	})
	return newest, last >= newest, err
}

// The index keeps no text, so it must be told a message's words to remove them.
const (
	addWords    = "INSERT INTO message_words (rowid, words) VALUES (?, ?)"
	removeWords = "INSERT INTO message_words (message_words, rowid, words) VALUES ('delete', ?, ?)"
)

// indexMessages runs one of those statements for the messages after one ID, up to another.
func (t *tx) indexMessages(statement string, after, last int64, words func(Passage) string) error {
	passages, err := rows(t, (*Passage).columns, selectPassages+`WHERE m.id > ? AND m.id <= ? AND body NOT LIKE '{"role":"tool"%'`, after, last)
	for _, p := range passages {
		if err == nil && p.Text != "" {
			err = t.exec(statement, p.ID, words(p))
		}
	}
	return err
}
