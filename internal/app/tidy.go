package app

import (
	"context"
	"errors"
	"time"

	"baihu/internal/store"
	"baihu/internal/workspace"
)

// How long baihu keeps what it has made itself. Nothing that a person wrote ages out.
const (
	day                = 24 * time.Hour
	keptRuns           = 30 * day
	keptRunCount       = 2000
	keptOutput         = 30 * day
	keptHeld, keptGone = 90 * day, 90 * day
)

// Tidy drops what has aged out, unless that has been done today.
func (a *App) Tidy(ctx context.Context, now time.Time) error {
	key, today := store.MarkKey{Kind: "tidied", Name: workspace.Name(a.Workspace.Paths.Workspace)}, now.UTC().Format(time.DateOnly)
	if last, err := a.Store.Mark(key); err != nil || last == today {
		return err
	}
	return errors.Join(
		a.Store.SetMark(key, today),
		a.Memory.DropUnattended(ctx, now.Add(-keptRuns), keptRunCount),
		workspace.DropOutputs(a.Config.Home, now.Add(-keptOutput)),
		a.Turn(AtTerminal(), nil, nil).DropHeld(now.Add(-keptHeld)),
		workspace.DropGone(a.Config.Home, now.Add(-keptGone)),
	)
}
