//go:build linux

package reliability

import (
	"path/filepath"
	"slices"
	"strings"

	"baihu/internal/store"
)

func (s site) database() string { return store.Path(s.State) }

// workspaceFile names a file in the state folder of the only workspace.
func (s site) workspaceFile(name string) string {
	s.T.Helper()
	dirs, _ := filepath.Glob(filepath.Join(s.State, "state", "workspaces", "*"))
	if len(dirs) != 1 {
		s.T.Fatalf("the workspaces' folders are %q", dirs)
	}
	return filepath.Join(dirs[0], name)
}

// actions counts how often each action has run.
func (s site) actions() map[string]int { return tally(strings.Fields(s.Read(ledger))) }

func tally(items []string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[item]++
	}
	return counts
}

// wantSound checks both databases and the audit chain, and that no action has run twice.
func (s site) wantSound() {
	s.T.Helper()
	for _, path := range []string{s.database(), s.workspaceFile("checkpoints.db")} {
		if found := query(s.T, path, "PRAGMA integrity_check"); !slices.Equal(found, []string{"ok"}) {
			s.T.Errorf("%s: %q", path, found)
		}
	}
	s.Run("audit", "verify").Want(0)
	for id, times := range s.actions() {
		if times > 1 {
			s.T.Errorf("the action %s ran %d times", id, times)
		}
	}
}
