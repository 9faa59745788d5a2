package store_test

import (
	"testing"
	"time"

	"baihu/internal/store"
)

func TestA5WindowSlides(t *testing.T) {
	db, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	start := time.Date(2026, 1, 1, 0, 30, 0, 0, time.UTC)
	// In minutes, with two actions an hour. At the end the clock is set back.
	for i, step := range []struct{ at, wait time.Duration }{{0, 0}, {20, 0}, {30, 30}, {59, 1}, {60, 0}, {61, 19}, {80, 0}, {500, 0}, {500, 0}, {100, 60}, {160, 0}} {
		var wait time.Duration
		err := db.AddRecord(&store.Record{ID: int64(i + 1), MAC: []byte{0}}, func(ledger store.Ledger) (err error) {
			wait, err = ledger.TakeAction(start.Add(step.at*time.Minute), 2)
			return err
		})
		if err != nil || wait != step.wait*time.Minute {
			t.Errorf("at minute %d the wait is %v (%v), want %d minutes", step.at, wait, err, step.wait)
		}
	}
}
