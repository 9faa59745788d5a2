package gateway

import (
	"errors"
	"net/http"
	"os"
	"time"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/llm/provider"
	"baihu/internal/sandbox"
	"baihu/internal/store"
)

// Settings are the chief of those in force.
type Settings struct {
	Workspace string       `json:"workspace"`
	Provider  string       `json:"provider"`
	Model     string       `json:"model"`
	Level     string       `json:"level"`
	Sandbox   sandbox.Tier `json:"sandbox"`
	// Unconfined is why every command needs approval, or "".
	Unconfined         string `json:"unconfined,omitempty"`
	MaxActionsPerHour  int    `json:"max_actions_per_hour"`
	MaxCostPerDayCents int    `json:"max_cost_per_day_cents"`
	MaxTokensPerDay    int64  `json:"max_tokens_per_day"`
}

// SettingsOf contacts nothing, so it cannot name a model that a local server would be asked for.
func SettingsOf(a *app.App) Settings {
	autonomy, model, box := a.Config.Autonomy, a.Config.Model, a.Sandbox.Status()
	if model.Provider == "" {
		model.Provider, _ = provider.FromEnvironment(os.Getenv)
	}
	model, _ = provider.Resolve(model, os.Getenv) // Doctor says what is wrong with it.
	return Settings{
		Workspace: a.Workspace.Paths.Workspace, Provider: a.Redactor.Redact(model.Provider), Model: model.Name,
		Level: autonomy.Level, Sandbox: box.Tier, Unconfined: box.Unconfined,
		MaxActionsPerHour: autonomy.MaxActionsPerHour, MaxCostPerDayCents: autonomy.MaxCostPerDayCents, MaxTokensPerDay: autonomy.MaxTokensPerDay,
	}
}

// Status is the settings in force and what has been used, for `baihu status` and the console.
type Status struct {
	Config string `json:"config"`
	Settings
	ActionsLastHour int            `json:"actions_last_hour"`
	Today           store.Spending `json:"today"`
	DaemonRunning   bool           `json:"daemon_running"`
	Parts           []store.Part   `json:"parts"`
}

// ReadStatus takes nil for parts if no daemon runs.
func ReadStatus(a *app.App, parts []store.Part) (Status, error) {
	actions, actionsErr := a.Store.Actions(time.Now())
	today, spendingErr := a.Store.SpentOn(time.Now())
	return Status{
		Config: config.Path(a.Config.Home), Settings: SettingsOf(a), ActionsLastHour: actions, Today: today,
		DaemonRunning: parts != nil, Parts: append([]store.Part{}, parts...),
	}, errors.Join(actionsErr, spendingErr)
}

func getStatus(x *exchange, a *app.App) error {
	parts, partsErr := a.Store.Parts()
	status, err := ReadStatus(a, parts)
	if err := errors.Join(partsErr, err); err != nil {
		return err
	}
	// Where no app could be built for a lower level, the one from before runs nothing.
	status.Level = a.Config.AtMost(x.access.Config.Autonomy.Level).Autonomy.Level
	return x.send(http.StatusOK, status)
}

func (g *Gateway) listSpending(x *exchange) error {
	count, err := x.number("days", 30, 366)
	if err != nil {
		return err
	}
	days, err := g.store.SpentByDay(time.Now(), int(count))
	return sendList(x, "days", days, err)
}
