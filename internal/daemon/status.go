package daemon

import (
	"encoding/json"
	"errors"
	"slices"

	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/gateway"
	"baihu/internal/store"
)

// configPart is unhealthy while the settings in force are not those of the file.
const configPart = "config"

func keptKey() store.NoteKey { return store.NoteKey{Kind: "kept settings"} }

// publishKept lets other processes see settings that they cannot read from the file.
func (d *Daemon) publishKept(cfg *config.Config) error {
	kept := gateway.SettingsOf(d.settings.Load().gate)
	kept.Level = cfg.Autonomy.Level
	text, _ := json.Marshal(kept) // Text and numbers always encode.
	return d.store.SetNote(keptKey(), string(text))
}

// ReadStatus is the status as another process sees it. Where a running daemon has turned the file down,
// the settings are that daemon's and not g's.
func ReadStatus(g *gate.Gate) (gateway.Status, error) {
	parts, partsErr := Parts(g.Store)
	status, err := gateway.ReadStatus(g, parts)
	if err := errors.Join(partsErr, err); err != nil {
		return status, err
	}
	if !slices.ContainsFunc(parts, func(p store.Part) bool { return p.Name == configPart && !p.Healthy }) {
		return status, nil
	}
	kept, err := g.Store.Note(keptKey())
	if err != nil {
		return status, err
	}
	status.Settings = gateway.Settings{}
	err = json.Unmarshal([]byte(kept), &status.Settings)
	return status, err
}
