package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/store"
)

func (s *session) grantsCommand() *cobra.Command {
	return group("grants", "Add, list and revoke standing approvals",
		s.whereChatted(&cobra.Command{
			Use: "add PROGRAM...", Short: "Approve programs in this workspace; bash stands for any command in its sandbox", Args: cobra.MinimumNArgs(1),
			RunE: func(_ *cobra.Command, args []string) error {
				a, err := s.openApp()
				for i := 0; i < len(args) && err == nil; i++ {
					var grant policy.Grant
					if grant, err = a.Turn(app.AtTerminal(), nil, nil).GrantProgram(args[i]); err == nil {
						s.out.Line("In %s, baihu may now %s.", a.Workspace.Paths.Workspace, grant)
					}
				}
				return err
			},
		}),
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
