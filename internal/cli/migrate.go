package cli

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"baihu/internal/migrate"
	"baihu/internal/store"
)

func (s *session) migrateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "openclaw [FOLDER]", Short: "Copy OpenClaw's memory, instruction files and skills", Args: cobra.MaximumNArgs(1),
		Long: "Copy OpenClaw's memory, instruction files and skills. The source is only read, and nothing of baihu's is replaced.\n" +
			"FOLDER is ~/.openclaw unless given. It may also be one agent's workspace.",
	}
	dryRun := command.Flags().Bool("dry-run", false, "only show what would be done")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		ownerHome, _ := os.UserHomeDir() // Only the default FOLDER needs it.
		source, err := migrate.FindOpenClaw(strings.Join(args, ""), ownerHome, os.Getenv)
		if err != nil {
			return err
		}
		target, err := s.migrationTarget(*dryRun)
		if err != nil {
			return err
		}
		s.progress.Line("From %s to %s", source.Workspace, target.Workspace)
		items, err := source.Migrate(command.Context(), target)
		if err == nil && slices.ContainsFunc(items, func(item migrate.Item) bool { return item.Outcome == migrate.Failed }) {
			err = errors.New("some items failed; mend them and run this again")
		}
		if printErr := printMigration(items, *asJSON); printErr != nil {
			return printErr
		}
		if *dryRun {
			s.progress.Line("This was a dry run: nothing was changed.")
		}
		return err
	}
	return group("migrate", "Move here from another agent", command)
}

// migrationTarget creates nothing for a dry run.
func (s *session) migrationTarget(dryRun bool) (migrate.Target, error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return migrate.Target{}, err
	}
	if !dryRun {
		_, err = s.openApp()
	} else if _, missing := os.Stat(store.Path(cfg.Home)); missing == nil {
		_, err = s.openStore()
	}
	return migrate.Target{Home: cfg.Home, Workspace: cfg.WorkspaceDir, Store: s.store, Redact: s.redactor.Redact, DryRun: dryRun}, err
}

func printMigration(items []migrate.Item, asJSON bool) error {
	if asJSON {
		return printJSON(append([]migrate.Item{}, items...))
	}
	rows := make([][]any, len(items))
	for i, item := range items {
		rows[i] = []any{item.Outcome, item.Kind, item.Name, item.Detail}
	}
	return printTable("OUTCOME KIND NAME DETAIL", rows)
}
