package secret

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLockClearsWhatAKilledWriterLeft(t *testing.T) {
	home := t.TempDir()
	kept := map[string]bool{".baihu-ABC.tmp": false, "notes.tmp": true, ".baihu-notes": true, nextKeyName: true}
	for name := range kept {
		if err := os.WriteFile(filepath.Join(home, name), []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	keeper, err := Lock(home)
	if err != nil {
		t.Fatal(err)
	}
	defer keeper.Unlock()
	for name, want := range kept {
		if _, err := os.Stat(filepath.Join(home, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
