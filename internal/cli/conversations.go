package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/hint"
	"baihu/internal/safetext"
	"baihu/internal/store"
)

func (s *session) conversationsCommand() *cobra.Command {
	var page, count uint16
	command := listCommand("conversations", "List, rename and delete conversations", "NAME UPDATED TITLE",
		fromStore(s, func(db *store.Store) ([]store.ConversationInfo, error) {
			if page == 0 || count == 0 {
				return nil, errors.New("--page and --limit start at 1")
			}
			found, err := db.Conversations(int(page-1)*int(count), int(count)+1)
			if len(found) > int(count) {
				found = found[:count]
				fmt.Fprintf(os.Stderr, "Older ones are on --page %d.\n", int(page)+1)
			}
			return found, err
		}),
		func(c store.ConversationInfo) []any { return []any{c.Name, c.Updated.Format(timeLayout), c.Title} })
	command.Flags().Uint16Var(&page, "page", 1, "which page to show, the latest first")
	command.Flags().Uint16VarP(&count, "limit", "n", 50, "how many are on a page")
	command.AddCommand(&cobra.Command{
		Use: "rename NAME TITLE", Short: "Change a conversation's title", Args: cobra.MinimumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			db, err := s.openStore()
			if err != nil {
				return err
			}
			found, err := db.Retitle(args[0], strings.Join(args[1:], " "))
			return conversationError(args[0], found, err)
		},
	}, &cobra.Command{
		Use: "delete NAME...", Short: "Erase conversations for good", Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			for _, name := range names {
				if err := s.eraseConversation(command.Context(), name); err != nil {
					return err
				}
				s.out.Line("Deleted %s.", safetext.Escape(name))
			}
			return nil
		},
	})
	return command
}

func (s *session) eraseConversation(ctx context.Context, name string) error {
	if err := s.administer(ctx, "conversation", fmt.Sprintf("delete %.255s", name)); err != nil {
		return err
	}
	found, err := app.EraseConversation(s.store, s.store.Home(), name)
	return conversationError(name, found, err)
}

func conversationError(name string, found bool, err error) error {
	if err == nil && !found {
		return hint.With(fmt.Errorf("there is no conversation %q", name), "baihu conversations shows the names")
	}
	return err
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
