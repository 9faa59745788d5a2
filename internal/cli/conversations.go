package cli

import (
	"github.com/spf13/cobra"

	"baihu/internal/store"
)

const listedConversations = 50

func (s *session) conversationsCommand() *cobra.Command {
	return listCommand("conversations", "List the latest conversations", "NAME UPDATED START",
		fromStore(s, func(db *store.Store) ([]store.ConversationInfo, error) {
			return db.Conversations(0, listedConversations)
		}),
		func(c store.ConversationInfo) []any { return []any{c.Name, c.Updated.Format(timeLayout), c.Title} })
}

// fromStore defers opening the database until load is called.
func fromStore[T any](s *session, load func(*store.Store) ([]T, error)) func() ([]T, error) {
	return func() ([]T, error) {
		db, err := s.openStore()
		if err != nil {
			return nil, err
		}
		return load(db)
	}
}
