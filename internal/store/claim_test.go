package store_test

import (
	"sync"
	"testing"

	"baihu/internal/store"
)

func TestClaimedSaysWhetherANameIsHeld(t *testing.T) {
	db, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	want := func(held bool) {
		var askers sync.WaitGroup
		for range 200 {
			askers.Go(func() {
				if got, err := db.Claimed("a"); got != held || err != nil {
					t.Errorf("Claimed gives %v, %v; want %v", got, err, held)
				}
			})
		}
		askers.Wait()
	}
	want(false)
	release, err := db.Claim("a")
	if err != nil {
		t.Fatal(err)
	}
	want(true)
	release()
	want(false)
}
