package store

import "encoding/json"

// ConversationsNamed describes those of the named conversations that exist.
func (s *Store) ConversationsNamed(names []string) ([]ConversationInfo, error) {
	encoded, _ := json.Marshal(names)
	return list(s, func(c *ConversationInfo) columns {
		return append(c.columns(), &c.Name, &c.Title, timeColumn{&c.Updated})
	}, "SELECT "+spendingColumns+", name, title, updated FROM conversations WHERE name IN (SELECT value FROM json_each(?))", string(encoded))
}
