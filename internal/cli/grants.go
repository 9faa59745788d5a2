package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"baihu/internal/hint"
	"baihu/internal/store"
)

func (s *session) grantsCommand() *cobra.Command {
	return group("grants", `List and revoke what was approved with "always"`,
		listCommand("list", "List the standing approvals", "ID ALLOWS WORKSPACE SINCE", fromStore(s, (*store.Store).Grants),
			func(g store.Grant) []any { return []any{g.ID, g, g.Workspace, g.Time.Format(timeLayout)} }),
		&cobra.Command{
			Use: "revoke ID...", Short: "Revoke standing approvals, with effect at once", Args: cobra.MinimumNArgs(1),
			RunE: func(command *cobra.Command, args []string) error {
				db, err := s.openStore()
				if err != nil {
					return err
				}
				for _, arg := range args {
					id, _ := strconv.ParseInt(arg, 10, 64)
					if err := s.administer(command.Context(), "grant", fmt.Sprint("revoke ", id)); err != nil {
						return err
					}
					if found, err := db.RevokeGrant(id); err != nil {
						return err
					} else if !found {
						return hint.With(fmt.Errorf("there is no grant %q", arg), "baihu grants list shows the IDs")
					}
				}
				return nil
			},
		})
}
