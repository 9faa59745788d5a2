package terminal

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func hideKey(message string) string { return strings.ReplaceAll(message, "sk-123", "[redacted]") }

func TestS6HistoryIsRedactedAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	h := NewHistory(path, hideKey)
	for _, message := range []string{"use sk-123", "two\nlines", "two\nlines", " ", strings.Repeat("x", maxEntryBytes+1)} {
		if err := h.add(message); err != nil {
			t.Fatal(err)
		}
	}
	if got := NewHistory(path, hideKey).entries(); !slices.Equal(got, []string{"use [redacted]", "two\nlines"}) {
		t.Errorf("got %.40q", got)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
}

func TestHistoryIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	h := NewHistory(path, hideKey)
	for i := range 100 {
		if err := h.add(fmt.Sprintf("%10000d", i)); err != nil {
			t.Fatal(err)
		}
	}
	kept := NewHistory(path, hideKey).entries()
	if info, _ := os.Stat(path); info.Size() > maxHistoryBytes || len(kept) < 25 || !strings.HasSuffix(kept[len(kept)-1], " 99") {
		t.Errorf("%d bytes, %d entries", info.Size(), len(kept))
	}
}
