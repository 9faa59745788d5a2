package store

// Ending is what baihu had to say of a turn. It is kept with the turn's last message, since the inbox forgets.
type Ending struct {
	Message int64 `json:"message"`
	// Notices has one on each line.
	Notices string `json:"notices,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// end keeps nothing for an item whose message the conversation never took.
func (t *tx) end(item int64, e Ending) error {
	if e == (Ending{}) {
		return nil
	}
	return t.exec("UPDATE messages SET notices = ?, failure = ? WHERE id = (SELECT max(id) FROM messages WHERE conversation = "+
		"(SELECT conversation FROM messages WHERE id = (SELECT message FROM inbox WHERE id = ?)))", e.Notices, e.Failure, item)
}

// Endings returns those of a conversation's messages from first to last.
func (s *Store) Endings(conversation string, first, last int64) ([]Ending, error) {
	return list(s, func(e *Ending) columns { return columns{&e.Message, &e.Notices, &e.Failure} },
		"SELECT id, notices, failure FROM messages WHERE conversation = "+namedConversation+" AND id BETWEEN ? AND ? AND notices || failure != ''",
		conversation, first, last)
}

// SentKey is the key under which a stored message was accepted.
type SentKey struct {
	Message int64
	Key     string
}

// SentKeys returns those of a conversation's messages from first to last that the inbox still knows.
func (s *Store) SentKeys(conversation string, first, last int64) ([]SentKey, error) {
	return list(s, func(k *SentKey) columns { return columns{&k.Message, &k.Key} },
		"SELECT message, key FROM inbox WHERE conversation = ? AND message BETWEEN ? AND ? AND key IS NOT NULL", conversation, first, last)
}
