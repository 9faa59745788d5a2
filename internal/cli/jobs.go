package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"baihu/internal/job"
	"baihu/internal/store"
)

func (s *session) jobsCommand() *cobra.Command {
	return group("jobs", "List and stop background commands, helpers and scheduled runs",
		listCommand("list", "List the running jobs", "ID STARTED FROM CONVERSATION COMMAND",
			fromStore(s, func(db *store.Store) ([]job.Info, error) { return job.Board{Store: db}.List() }),
			func(j job.Info) []any {
				return []any{j.ID, j.Started.Format(timeLayout), j.From, j.Conversation, j.Command}
			}),
		&cobra.Command{
			Use: "stop ID...", Short: "Stop jobs, with all that they have started", Args: cobra.MinimumNArgs(1),
			RunE: func(command *cobra.Command, args []string) error {
				for _, arg := range args {
					id, err := strconv.Atoi(arg)
					if err != nil {
						return fmt.Errorf("%q is not the ID of a job", arg)
					} else if err := s.administer(command.Context(), "job", "stop "+arg); err != nil {
						return err
					} else if err := (job.Board{Store: s.store}).Stop(id); err != nil {
						return err
					}
				}
				return nil
			},
		})
}

// tellOfJobsThatEnd is for a baihu that is about to exit.
func (s *session) tellOfJobsThatEnd() {
	if s.app != nil && s.app.RunningJobs() > 0 {
		s.notify(fmt.Sprintf("%d background job(s) end now, since none outlives baihu", s.app.RunningJobs()))
	}
}
