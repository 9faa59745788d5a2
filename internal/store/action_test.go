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
	for _, step := range []struct{ at, wait time.Duration }{{0, 0}, {20, 0}, {30, 30}, {59, 1}, {60, 0}, {61, 19}, {80, 0}, {500, 0}, {500, 0}, {100, 60}, {160, 0}} {
		if wait, err := db.TakeAction(start.Add(step.at*time.Minute), 2); err != nil || wait != step.wait*time.Minute {
			t.Errorf("at minute %d the wait is %v (%v), want %d minutes", step.at, wait, err, step.wait)
		}
	}
}
