package cli

import (
	"os"

	"github.com/spf13/cobra"

	"baihu/internal/doctor"
)

func (s *session) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Prove the guards on this machine, and check the set-up", Args: cobra.NoArgs,
		Long: "Prove the guards on this machine with decoy files and a listener of baihu's own, and check the configuration, " +
			"its permissions, the model service, MCP servers, accounts and search. It exits with 1 if a check fails.",
	}
	asJSON := jsonFlag(command)
	offline := command.Flags().Bool("offline", false, "contact no model, MCP server, account or search service")
	appArmor := command.Flags().Bool("apparmor", false, "only print the AppArmor profile that gives Ubuntu the namespaces tier")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *appArmor {
			self, err := os.Executable()
			if err == nil {
				_, err = os.Stdout.WriteString(doctor.AppArmorProfile(self))
			}
			return err
		}
		report := doctor.Examine(command.Context(), s.options, *offline)
		if *asJSON {
			if err := printJSON(report); err != nil {
				return err
			}
		} else if err := s.printReport(report); err != nil {
			return err
		}
		if !report.OK {
			return exitError{status: exitFailure}
		}
		return nil
	}
	return command
}

func (s *session) printReport(report doctor.Report) error {
	rows := make([][]any, len(report.Checks))
	for i, check := range report.Checks {
		rows[i] = []any{check.Result, check.Area, check.What}
	}
	if err := printTable("RESULT AREA CHECK", rows); err != nil {
		return err
	}
	for _, check := range report.Checks {
		if check.Detail != "" {
			s.out.Line("\n%s: %s", check.What, check.Detail)
		}
	}
	if report.Tier != "" {
		s.out.Line("\nThe sandbox tier is %s. It cannot promise these:", report.Tier)
	}
	for _, limit := range report.CannotPromise {
		s.out.Line("  - %s", limit)
	}
	if report.Improve != "" {
		s.out.Line("\n%s", report.Improve)
	}
	return nil
}
