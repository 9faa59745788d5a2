package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/hint"
	"baihu/internal/pairing"
	"baihu/internal/store"
)

func (s *session) pairCommand() *cobra.Command {
	return group("pair", "Manage the gateway's clients",
		&cobra.Command{
			Use: "new", Short: "Print a new pairing code, good for one client and 15 minutes", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error {
				db, err := s.openStore()
				if err != nil {
					return err
				}
				code, err := pairing.NewCode(db, time.Now())
				if err == nil {
					s.out.Line("pairing code: %s", code)
				}
				return err
			},
		},
		listCommand("list", "List the paired clients", "ID NAME PAIRED",
			fromStore(s, func(db *store.Store) ([]store.Client, error) {
				cfg, err := s.loadConfig()
				if err != nil {
					return nil, err
				}
				return pairing.Clients(db, cfg)
			}),
			func(c store.Client) []any {
				if c.Paired.IsZero() {
					return []any{c.ID, "(from config.toml)", ""}
				}
				return []any{c.ID, c.Name, c.Paired.Format(timeLayout)}
			}),
		&cobra.Command{
			Use: "revoke ID", Short: "Revoke a client's token, with effect at once", Args: cobra.ExactArgs(1),
			RunE: func(command *cobra.Command, args []string) error {
				cfg, err := s.loadConfig()
				if err == nil {
					err = s.administer(command.Context(), "client", fmt.Sprintf("revoke %.12s", args[0]))
				}
				if err != nil {
					return err
				}
				if err := pairing.Revoke(cfg, args[0]); err != nil {
					return hint.With(err, "the token was not revoked; baihu pair list shows the IDs")
				}
				return nil
			},
		})
}
