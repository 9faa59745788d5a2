package gateway

import (
	"errors"
	"net/http"
	"os"
	"time"

	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/llm/provider"
	"baihu/internal/sandbox"
	"baihu/internal/store"
)

// Status is the settings in force and what has been used, for `baihu status` and the console.
type Status struct {
	Config    string       `json:"config"`
	Workspace string       `json:"workspace"`
	Provider  string       `json:"provider"`
	Model     string       `json:"model"`
	Level     string       `json:"level"`
	Sandbox   sandbox.Tier `json:"sandbox"`
	// Unconfined is why every command needs approval, or "".
	Unconfined         string         `json:"unconfined,omitempty"`
	ActionsLastHour    int            `json:"actions_last_hour"`
	MaxActionsPerHour  int            `json:"max_actions_per_hour"`
	Today              store.Spending `json:"today"`
	MaxCostPerDayCents int            `json:"max_cost_per_day_cents"`
	MaxTokensPerDay    int64          `json:"max_tokens_per_day"`
	DaemonRunning      bool           `json:"daemon_running"`
	Parts              []store.Part   `json:"parts"`
}

// ReadStatus contacts nothing, so it cannot name a model that a local server would be asked for. parts
// is nil if no daemon runs.
func ReadStatus(g *gate.Gate, parts []store.Part) (Status, error) {
	cfg, model, box := g.Config, g.Config.Model, g.Sandbox.Status()
	if model.Provider == "" {
		model.Provider, _ = provider.FromEnvironment(os.Getenv)
	}
	model, _ = provider.Resolve(model, os.Getenv) // Doctor says what is wrong with it.
	actions, actionsErr := g.Store.Actions(time.Now())
	today, spendingErr := g.Store.SpentOn(time.Now())
	return Status{
		Config: config.Path(cfg.Home), Workspace: g.Workspace.Paths.Workspace,
		Provider: g.Redactor.Redact(model.Provider), Model: model.Name, Level: cfg.Autonomy.Level, Sandbox: box.Tier, Unconfined: box.Unconfined,
		ActionsLastHour: actions, MaxActionsPerHour: cfg.Autonomy.MaxActionsPerHour,
		Today: today, MaxCostPerDayCents: cfg.Autonomy.MaxCostPerDayCents, MaxTokensPerDay: cfg.Autonomy.MaxTokensPerDay,
		DaemonRunning: parts != nil, Parts: append([]store.Part{}, parts...),
	}, errors.Join(actionsErr, spendingErr)
}

func getStatus(x *exchange, actions *gate.Gate) error {
	parts, partsErr := actions.Store.Parts()
	status, err := ReadStatus(actions, parts)
	if err := errors.Join(partsErr, err); err != nil {
		return err
	}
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
