package daemon

import (
	"encoding/json"
	"errors"
	"slices"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/gateway"
	"baihu/internal/store"
)

// configPart is unhealthy while the settings in force are not those of the file.
const configPart = "config"

func keptKey() store.MarkKey { return store.MarkKey{Kind: "kept settings"} }

// publishKept lets other processes see settings that they cannot read from the file.
func (d *Daemon) publishKept(cfg *config.Config) error {
	kept := gateway.SettingsOf(d.settings.Load().app)
	kept.Level = cfg.Autonomy.Level
	text, _ := json.Marshal(kept) // Text and numbers always encode.
	return d.store.SetMark(keptKey(), string(text))
}

// ReadStatus is the status as another process sees it. Where a running daemon has turned the file down,
// the settings are that daemon's and not a's.
func ReadStatus(a *app.App) (gateway.Status, error) {
	parts, partsErr := Parts(a.Store)
	status, err := gateway.ReadStatus(a, parts)
	if err := errors.Join(partsErr, err); err != nil {
		return status, err
	}
	if !slices.ContainsFunc(parts, func(p store.Part) bool { return p.Name == configPart && !p.Healthy }) {
		return status, nil
	}
	kept, err := a.Store.Mark(keptKey())
	if err != nil {
		return status, err
	}
	status.Settings = gateway.Settings{}
	err = json.Unmarshal([]byte(kept), &status.Settings)
	return status, err
}
