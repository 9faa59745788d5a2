package workspace

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// LockRetry is how often a lock that another holds is tried again.
const LockRetry = 3 * time.Millisecond

// Lock takes one of the locks in the workspace's state, across processes. It gives up when ctx ends.
func (w *Workspace) Lock(ctx context.Context, name string) (unlock func(), _ error) {
	if err := w.makeState(); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(w.StateDir, name))
	if _, err := lock.TryLockContext(ctx, LockRetry); ctx.Err() != nil {
		lock.Close()
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

// A witness is an empty file that stands for a turn's running command. If baihu dies, the sandbox ends the
// command and then writes to the file, whose time so tells the command's changes from later ones.

func (w *Workspace) witnessPath(turn string) string {
	return filepath.Join(w.StateDir, "running", turn)
}

// NewWitness makes a turn's witness. The caller drops it once the command's changes have been noted.
func (w *Workspace) NewWitness(turn string) (*os.File, error) {
	if err := os.MkdirAll(w.witnessPath(""), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(w.witnessPath(turn), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// DropWitness removes a turn's witness and journal.
func (w *Workspace) DropWitness(turn string) {
	w.DropCommandJournal(turn)
	_, _ = os.Remove(w.journalPath(turn)), os.Remove(w.witnessPath(turn))
}

// Witnessed lists the turns that have a witness.
func (w *Workspace) Witnessed() (turns []string) {
	entries, _ := os.ReadDir(w.witnessPath(""))
	for _, entry := range entries {
		turns = append(turns, entry.Name())
	}
	return turns
}

// CommandDied returns when a turn's command ended after baihu had died, or zero if that is not known.
func (w *Workspace) CommandDied(turn string) time.Time {
	if info, err := os.Stat(w.witnessPath(turn)); err == nil && info.Size() > 0 {
		return info.ModTime()
	}
	return time.Time{}
}

// LastCommandDied is the latest such time, or zero if any is not known.
func (w *Workspace) LastCommandDied() (last time.Time) {
	for _, turn := range w.Witnessed() {
		died := w.CommandDied(turn)
		if died.IsZero() {
			return died
		} else if died.After(last) {
			last = died
		}
	}
	return last
}
