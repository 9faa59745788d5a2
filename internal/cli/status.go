package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/config"
	"baihu/internal/daemon"
	"baihu/internal/gate"
	"baihu/internal/llm/provider"
	"baihu/internal/sandbox"
	"baihu/internal/store"
)

type status struct {
	Version            string         `json:"version"`
	Config             string         `json:"config"`
	Workspace          string         `json:"workspace"`
	Provider           string         `json:"provider"`
	Model              string         `json:"model"`
	Level              string         `json:"level"`
	Sandbox            sandbox.Tier   `json:"sandbox"`
	ActionsLastHour    int            `json:"actions_last_hour"`
	MaxActionsPerHour  int            `json:"max_actions_per_hour"`
	Today              store.Spending `json:"today"`
	MaxCostPerDayCents int            `json:"max_cost_per_day_cents"`
	DaemonRunning      bool           `json:"daemon_running"`
	Parts              []store.Part   `json:"parts"`
}

func (s *session) statusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Show the settings in force and what has been used", Args: cobra.NoArgs}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		g, err := s.openGate()
		if err != nil {
			return err
		}
		st, err := readStatus(g)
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

// readStatus contacts nothing, so it cannot name a model that a local server would be asked for.
func readStatus(g *gate.Gate) (status, error) {
	cfg, model := g.Config, g.Config.Model
	if model.Provider == "" {
		model.Provider, _ = provider.FromEnvironment(os.Getenv)
	}
	model, _ = provider.Resolve(model, os.Getenv) // Doctor says what is wrong with it.
	actions, actionsErr := g.Store.Actions(time.Now())
	today, spendingErr := g.Store.SpentOn(time.Now())
	parts, partsErr := daemon.Parts(g.Store)
	return status{
		Version: version(), Config: config.Path(cfg.Home), Workspace: g.Workspace.Paths.Workspace,
		Provider: model.Provider, Model: model.Name, Level: cfg.Autonomy.Level, Sandbox: g.Sandbox.Status().Tier,
		ActionsLastHour: actions, MaxActionsPerHour: cfg.Autonomy.MaxActionsPerHour,
		Today: today, MaxCostPerDayCents: cfg.Autonomy.MaxCostPerDayCents,
		DaemonRunning: parts != nil, Parts: append([]store.Part{}, parts...),
	}, errors.Join(actionsErr, spendingErr, partsErr)
}
