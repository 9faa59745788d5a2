package effect_test

import (
	"errors"
	"strings"
	"testing"

	"baihu/internal/app"
	"baihu/internal/authority"
	"baihu/internal/config"
	"baihu/internal/effect"
	"baihu/internal/lease"
	"baihu/internal/store"
)

func TestR2AChatIsToldWhatUndoDoesNotCover(t *testing.T) {
	home, chat := t.TempDir(), store.Address{Channel: "telegram", Chat: "1"}
	cfg, _, err := config.Load(config.Options{Getenv: func(name string) string { return map[string]string{"BAIHU_HOME": home}[name] }})
	db, openErr := store.Open(home)
	if err = errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	a, err := app.New(cfg, db, new(lease.Pool))
	if err != nil {
		t.Fatal(err)
	}
	turn := a.Turn(authority.Origin{From: app.AtTerminal().From, ReplyTo: chat}, nil, func(string) {})
	write := effect.WriteFile{Path: "node_modules/x", Edit: func(effect.Version) (effect.Edited, error) { return effect.Edited{}, nil }}
	err = effect.Use(t.Context(), turn, "file_write", write, func(effect.Written) error { return nil })
	_, endErr := turn.End()
	if err = errors.Join(err, endErr); err != nil {
		t.Fatal(err)
	}
	if told, _, _ := db.NextDelivery(chat); !strings.Contains(told.Text, "undo does not cover what this turn did to node_modules") {
		t.Errorf("the chat gets %q", told.Text)
	}
}
