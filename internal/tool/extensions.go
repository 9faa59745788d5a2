package tool

import (
	"context"
	"slices"

	"baihu/internal/gate"
)

func extensionTools(ctx context.Context, turn *gate.Turn) []Tool {
	return slices.Concat(webTools(turn.Config.Web), skillTools(turn), outsideTools(ctx, turn))
}

// NewWorkspaceSet returns the shell and file tools alone, for a client that brings its own model.
// readOnly names those that change nothing.
func NewWorkspaceSet(g *gate.Gate) (_ Set, readOnly []string) {
	set := newSet(g, workspaceTools(g))
	for _, t := range set.all {
		if !t.Acts {
			readOnly = append(readOnly, t.Name)
		}
	}
	return set, readOnly
}
