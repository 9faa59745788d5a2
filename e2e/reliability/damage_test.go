//go:build linux

package reliability

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/audit"
)

var damages = map[string]func([]byte) []byte{
	"cut short":   func(data []byte) []byte { return data[:len(data)/2] },
	"overwritten": func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)+1) },
	"zeroed after the start": func(data []byte) []byte {
		clear(data[min(4096, len(data)/4):])
		return data
	},
}

// A damaged file is named with advice, stops every action, and is left as it is. Following the advice mends it.
func TestDamagedState(t *testing.T) {
	for name, path := range map[string]func(site) string{
		"baihu.db":       site.database,
		"audit.key":      func(s site) string { return audit.AnchorPath(s.State) },
		"checkpoints.db": func(s site) string { return s.workspaceFile("checkpoints.db") },
		"autorun.json":   func(s site) string { return s.workspaceFile("autorun.json") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Run("agent", "-m", "do write kept0").Want(0)
			s.wantSound() // It also closes the database, which folds its log in.
			file := path(s)
			original, err := os.ReadFile(file)
			if err != nil {
				original = []byte(`{"items":{},"files":{}}`) // autorun.json is there only during a turn, or after a crash.
			}
			for how, damage := range damages {
				damaged := damage(bytes.Clone(original))
				harness.WriteFile(t, file, string(damaged), 0o600)
				r := s.Run("exec", "sh act.sh refused")
				harness.WantText(t, r.Stderr, name, "damaged", "move it away")
				if now, _ := os.ReadFile(file); r.Status == 0 || s.Read(ledger) != "" || !bytes.Equal(now, damaged) {
					t.Fatalf("%s: the status is %d, or the action ran, or the file was changed", how, r.Status)
				}
			}
			harness.WriteFile(t, file, string(original), 0o600)
			s.Run("agent", "-m", "do act restored").Want(0)
			s.wantSound()
			_ = os.Rename(file, filepath.Join(s.Home, name))
			s.Run("exec", "sh act.sh afresh").Want(0)
			if s.Read(ledger) != "restored\nafresh\n" || s.Read("files/0") != contentOf("kept0") {
				t.Errorf("the ledger has %q, or the workspace has suffered", s.Read(ledger))
			}
		})
	}
}

func TestDamagedContentOfACheckpoint(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Run("exec", "sh act.sh first").Want(0)
	s.Run("agent", "-m", "do write kept0").Want(0)
	query(t, s.workspaceFile("checkpoints.db"), "UPDATE blobs SET content = x'00'")
	s.Run("undo").Want(1, "damaged", "checkpoints.db", "move it away")
	harness.WantText(t, s.Run("exec", "sh act.sh refused").Stderr, "damaged", "checkpoints.db", "move it away")
	if s.Read(ledger) != "first\n" || s.Read("files/0") != contentOf("kept0") {
		t.Error("the workspace has changed")
	}
}
