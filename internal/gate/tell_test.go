package gate_test

import (
	"errors"
	"strings"
	"testing"

	"baihu/internal/app"
	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

func TestR2AChatIsToldWhatUndoDoesNotCover(t *testing.T) {
	home, chat := t.TempDir(), store.Address{Channel: "telegram", Chat: "1"}
	cfg, _, err := config.Load(config.Options{Getenv: func(name string) string { return map[string]string{"BAIHU_HOME": home}[name] }})
	db, openErr := store.Open(home)
	if err = errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	g, err := app.NewGate(cfg, db)
	if err != nil {
		t.Fatal(err)
	}
	turn := g.Begin(gate.Caller{Origin: gate.Origin{ReplyTo: chat}})
	_, err = turn.Change(t.Context(), "file_write", "node_modules/x", func(workspace.Version) ([]byte, error) { return nil, nil })
	if err = errors.Join(err, turn.End()); err != nil {
		t.Fatal(err)
	}
	if told, _, _ := db.NextDelivery(chat); !strings.Contains(told.Text, "undo does not cover what this turn did to node_modules") {
		t.Errorf("the chat gets %q", told.Text)
	}
}
