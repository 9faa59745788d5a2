package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/daemon"
	"baihu/internal/gateway"
	"baihu/internal/workspace"
)

type status struct {
	Version string `json:"version"`
	gateway.Status
	Disk workspace.DiskUse `json:"disk"`
}

func (s *session) statusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Show the settings in force and what has been used", Args: cobra.NoArgs}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		a, err := s.openApp()
		if err != nil {
			return err
		}
		st, err := readStatus(a)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(st)
		}
		rows := [][]any{
			{"version", st.Version}, {"config", st.Config}, {"workspace", st.Workspace},
			{"provider", cmp.Or(st.Provider, "not set: a running Ollama is used, or run baihu onboard")},
			{"model", cmp.Or(st.Model, "not set")}, {"level", st.Level}, {"sandbox", st.Sandbox},
			{"actions", fmt.Sprintf("%d of %d in the last hour", st.ActionsLastHour, st.MaxActionsPerHour)},
			{"today", fmt.Sprintf("%s; the cap is $%.2f", st.Today, float64(st.MaxCostPerDayCents)/100)},
			{"disk", fmt.Sprintf("%s of database, %s for undo, %s in commands' homes, %s else",
				megabytes(st.Disk.Database), megabytes(st.Disk.Undo), megabytes(st.Disk.Commands), megabytes(st.Disk.Other))},
			{"daemon", map[bool]string{true: "running", false: "not running"}[st.DaemonRunning]},
		}
		for _, part := range st.Parts {
			state := map[bool]string{true: "healthy", false: "UNHEALTHY"}[part.Healthy]
			rows = append(rows, []any{"  " + part.Name, state + " since " + part.Since.Format(timeLayout) + ": " + part.Detail})
		}
		return printTable("", rows)
	}
	return command
}

func readStatus(a *app.App) (status, error) {
	shared, err := daemon.ReadStatus(a)
	return status{version(), shared, workspace.MeasureState(a.Config.Home)}, err
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
