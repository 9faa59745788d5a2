package store

import (
	"crypto/sha256"

	"baihu/internal/policy"
)

const namedConversation = "(SELECT id FROM conversations WHERE name = ?)"

const selectTyped = "SELECT substr(CAST(coalesce(body ->> 'text', '') AS BLOB), 1, typed) FROM "

func textColumn(text *string) columns { return columns{text} }

// OwnersWords returns the last things that the owner typed in a conversation, summarised or not (N6), newest
// first. A limit of -1 is none.
func (s *Store) OwnersWords(conversation string, limit int) ([]string, error) {
	return list(s, textColumn, selectTyped+"messages INDEXED BY messages_typed WHERE typed > 0 AND conversation = "+namedConversation+
		" ORDER BY id DESC LIMIT ?", conversation, limit)
}

// OwnersWordsMatching is [Store.OwnersWords] for the messages that an FTS5 expression finds in [MessageWords].
func (s *Store) OwnersWordsMatching(conversation, expression string) ([]string, error) {
	return list(s, textColumn, selectTyped+"message_words CROSS JOIN messages ON id = message_words.rowid WHERE message_words MATCH ? "+
		"AND typed > 0 AND conversation = "+namedConversation, expression, conversation)
}

func urlKey(url string) []byte {
	sum := sha256.Sum256([]byte(url))
	return sum[:16]
}

// AddSightings notes URLs that a conversation has come by.
func (s *Store) AddSightings(conversation string, kind policy.Sighting, urls []string) error {
	if len(urls) == 0 {
		return nil
	}
	return s.write(func(t *tx) error {
		for _, url := range urls {
			err := t.exec("INSERT INTO sightings SELECT id, ?, ? FROM conversations WHERE name = ? ON CONFLICT DO UPDATE SET kind = max(kind, excluded.kind)",
				urlKey(url), int(kind), conversation)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Sighting says how a conversation came by a URL.
func (s *Store) Sighting(conversation, url string) (kind policy.Sighting, err error) {
	_, err = s.get(columns{&kind}, "SELECT kind FROM sightings WHERE url = ? AND conversation = "+namedConversation, urlKey(url), conversation)
	return kind, err
}

// MarkSensitive notes that a conversation has called a tool with that mark.
func (s *Store) MarkSensitive(conversation string) error {
	return s.exec("INSERT OR IGNORE INTO sensitive SELECT id FROM conversations WHERE name = ?", conversation)
}

// Sensitive reports whether [Store.MarkSensitive] was called for a conversation.
func (s *Store) Sensitive(conversation string) (bool, error) {
	return s.get(columns{new(int64)}, "SELECT conversation FROM sensitive WHERE conversation = "+namedConversation, conversation)
}
