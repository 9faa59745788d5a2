package audit_test

import (
	"testing"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/effect"
	"baihu/internal/lease"
	"baihu/internal/store"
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
	a, err := app.New(cfg, db, new(lease.Pool))
	check(err)
	turn := a.Turn(app.AtTerminal(), nil, nil)
	for b.Loop() {
		check(effect.Use(b.Context(), turn, "file_list", effect.ListFiles{Path: "."}, func(effect.Walk) error { return nil }))
	}
}
