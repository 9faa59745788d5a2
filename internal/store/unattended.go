package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// helperPrefix starts the names of a conversation's helpers' conversations, by which they are erased with it.
func helperPrefix(parent string) string {
	return fmt.Sprintf("helper-%.6x-", sha256.Sum256([]byte(parent)))
}

// NewHelperConversation names one for a helper.
func NewHelperConversation(parent string) string {
	return helperPrefix(parent) + strings.ToLower(rand.Text()[:10])
}

// Attend makes an unattended conversation one like any other, since somebody is about to write in it. What a helper
// has read was noted for its parent, and must now count here too (N5).
func (s *Store) Attend(c *Conversation) error {
	c.Unattended = false
	return s.write(func(t *tx) error {
		if err := t.exec("UPDATE conversations SET unattended = 0 WHERE id = ?", c.id); err != nil {
			return err
		}
		return t.takeOverReads(c.Name, c.Name)
	})
}

// DropUnattended removes the conversations of schedules and helpers that were last used before a time, or are not
// among the newest kept. It takes one in each transaction, so that no turn waits for long.
func (s *Store) DropUnattended(ctx context.Context, before time.Time, kept int, words func(Passage) string) error {
	aged, err := list(s, idColumn, "SELECT id FROM conversations WHERE unattended = 1 AND name NOT IN (SELECT conversation FROM inbox WHERE result IS NULL) AND "+
		"updated < max(?, ifnull((SELECT updated FROM conversations WHERE unattended = 1 ORDER BY updated DESC LIMIT 1 OFFSET ?), 0))", before.UnixMilli(), kept)
	for i := 0; i < len(aged) && err == nil && ctx.Err() == nil; i++ {
		err = s.write(func(t *tx) error {
			if err := t.script(wordSchema); err != nil {
				return err
			}
			messages, err := rows(t, idColumn, "SELECT m.id FROM messages m JOIN conversations c ON c.id = conversation WHERE c.id = ? AND unattended ORDER BY m.id", aged[i])
			for _, id := range messages {
				if err == nil {
					err = t.deleteMessage(id, words)
				}
			}
			if err != nil {
				return err
			}
			return t.exec("DELETE FROM conversations WHERE id = ? AND unattended", aged[i])
		})
	}
	return err
}
