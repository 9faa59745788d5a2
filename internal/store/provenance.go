package store

import (
	"crypto/sha256"
	"slices"
	"strings"

	"baihu/internal/policy"
)

const namedConversation = "(SELECT id FROM conversations WHERE name = ?)"

const selectTyped = "SELECT substr(CAST(coalesce(body ->> 'text', '') AS BLOB), 1, typed) FROM "

func textColumn(text *string) columns { return columns{text} }

// typedBy takes a conversation and an actor. Outside a group, only one person can have typed.
const typedBy = "typed > 0 AND conversation = (SELECT id FROM conversations WHERE name = ?1) " +
	"AND (typist = ?2 OR (SELECT audience FROM conversations WHERE name = ?1) != 'group')"

// OwnersWords returns the last things that an actor typed in a conversation, summarised or not (N6), newest
// first. A limit of -1 is none.
func (s *Store) OwnersWords(conversation, actor string, limit int) ([]string, error) {
	return list(s, textColumn, selectTyped+"messages INDEXED BY messages_typed WHERE "+typedBy+" ORDER BY id DESC LIMIT ?3", conversation, actor, limit)
}

// OwnersWordsMatching is [Store.OwnersWords] for the messages that an FTS5 expression finds in [MessageWords].
func (s *Store) OwnersWordsMatching(conversation, actor, expression string) ([]string, error) {
	return list(s, textColumn, selectTyped+"message_words CROSS JOIN messages ON id = message_words.rowid WHERE message_words MATCH ?3 AND "+typedBy,
		conversation, actor, expression)
}

// FirstResultWith names the tool whose result first brought a value into a conversation, or is "". A failed
// call does not count, since a refusal repeats the value.
func (s *Store) FirstResultWith(conversation, value string) (tool string, err error) {
	_, err = s.get(columns{&tool}, `SELECT made.value ->> 'name' FROM
		(SELECT id, conversation, body ->> 'call_id' AS call FROM messages WHERE conversation = `+namedConversation+`
			AND body LIKE '{"role":"tool"%' AND instr(body ->> 'text', ?) AND body ->> 'failed' IS NULL ORDER BY id LIMIT 1) result,
		json_each((SELECT body FROM messages WHERE conversation = result.conversation AND id < result.id
			AND body LIKE '{"role":"assistant"%' ORDER BY id DESC LIMIT 1), '$.calls') made
		WHERE made.value ->> 'id' = result.call`, conversation, value)
	return tool, err
}

// ApproveFor stores approvals that hold for an actor until a conversation ends.
func (s *Store) ApproveFor(conversation, actor string, grants []policy.Grant) error {
	return s.write(func(t *tx) error {
		for _, grant := range grants {
			err := t.exec("INSERT OR IGNORE INTO conversation_grants SELECT id, ?, ?, ? FROM conversations WHERE name = ?",
				actor, string(grant.Kind), grant.Subject, conversation)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// ApprovedFor reports whether [Store.ApproveFor] has stored an approval.
func (s *Store) ApprovedFor(conversation, actor string, grant policy.Grant) (bool, error) {
	return s.get(columns{new(int64)}, "SELECT conversation FROM conversation_grants WHERE conversation = "+namedConversation+
		" AND actor = ? AND kind = ? AND subject = ?", conversation, actor, string(grant.Kind), grant.Subject)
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

// passOnReads makes a conversation sensitive if another is, and a reader of whose mail that has read.
func passOnReads(from, to string) []step {
	return []step{
		{"INSERT OR IGNORE INTO sensitive SELECT " + namedConversation + " FROM sensitive WHERE conversation = " + namedConversation, []any{to, from}},
		{"INSERT OR IGNORE INTO sightings SELECT " + namedConversation + ", url, kind FROM sightings WHERE conversation = " + namedConversation + " AND kind = ?",
			[]any{to, from, int(policy.AsAuthor)}},
	}
}

// takeOverReads is [passOnReads] from any conversation. What a helper has read was noted for its parent.
func (t *tx) takeOverReads(from, to string) error {
	names, err := rows(t, textColumn, "SELECT name FROM conversations WHERE ? GLOB 'helper-*'", from)
	if err != nil {
		return err
	}
	steps := passOnReads(from, to)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(from, helperPrefix(name)) }); i >= 0 {
		steps = append(steps, passOnReads(names[i], to)...)
	}
	return t.steps(steps...)
}

// TakeOverReads notes that a conversation has been shown what the model said in others, and so what it had read there (N5).
func (s *Store) TakeOverReads(c *Conversation, others []string) error {
	if len(others) == 0 || !c.IsStored() {
		return nil
	}
	return s.write(func(t *tx) error {
		for _, other := range others {
			if err := t.takeOverReads(other, c.Name); err != nil {
				return err
			}
		}
		return nil
	})
}

// MarkedSourcesOf names the conversations of a route that have reads to pass on, and a reply that begins a line of some answers.
func (s *Store) MarkedSourcesOf(route string, answers []string) ([]string, error) {
	return list(s, textColumn, `SELECT name FROM conversations c WHERE sender GLOB ?1 || '*'
		AND (id IN sensitive OR EXISTS (SELECT 1 FROM sightings WHERE conversation = c.id AND kind = ?2))
		AND EXISTS (SELECT 1 FROM messages WHERE conversation = c.id AND body LIKE '{"role":"assistant"%'
			AND instr(?3, char(10) || nullif(trim(body ->> 'text', char(9, 10, 13, 32)), '')))`,
		route, int(policy.AsAuthor), "\n"+strings.Join(answers, "\n"))
}

// Sensitive reports whether [Store.MarkSensitive] was called for a conversation.
func (s *Store) Sensitive(conversation string) (bool, error) {
	return s.get(columns{new(int64)}, "SELECT conversation FROM sensitive WHERE conversation = "+namedConversation, conversation)
}
