package pairing

import (
	"errors"
	"testing"
	"time"

	"baihu/internal/store"
)

func TestG3LockoutLastsFiveMinutes(t *testing.T) {
	for name, clockChange := range map[string]time.Duration{"steady clock": 0, "clock set back": -time.Hour} {
		t.Run(name, func(t *testing.T) {
			db, err := store.Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			now := time.Now()
			code, _ := NewCode(db, now)
			for range 5 {
				if err := UseCode(db, "wrong", now); !errors.Is(err, ErrWrongCode) {
					t.Fatal(err)
				}
			}
			now = now.Add(clockChange)
			for _, later := range []time.Duration{0, 5*time.Minute - time.Second} {
				if _, locked := errors.AsType[LockedError](UseCode(db, code, now.Add(later))); !locked {
					t.Fatalf("it is not locked after %s", later)
				}
			}
			if err := UseCode(db, code, now.Add(5*time.Minute)); err != nil {
				t.Fatal(err)
			}
		})
	}
}
