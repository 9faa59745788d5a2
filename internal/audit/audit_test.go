package audit_test

import (
	"testing"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// BenchmarkAction lists an empty folder, so nearly all of it is deciding, budgeting and recording.
func BenchmarkAction(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	home := b.TempDir()
	cfg, _, err := config.Load(config.Options{Getenv: func(name string) string { return map[string]string{"BAIHU_HOME": home}[name] }})
	check(err)
	cfg.Autonomy.MaxActionsPerHour = 1 << 30
	db, err := store.Open(home)
	check(err)
	defer db.Close()
	g, err := app.NewGate(cfg, db)
	check(err)
	turn := g.Begin(gate.Caller{})
	for b.Loop() {
		check(turn.Walk(b.Context(), "file_list", ".", false, func(workspace.Entry) error { return nil }))
	}
}
