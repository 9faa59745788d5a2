package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"baihu/internal/journal"
)

// journalWriter notes what a job changes in the workspace, before the supervisor does it.
type journalWriter struct {
	file *os.File
	// checkpoint, if set, returns once baihu has saved the workspace as it is now.
	checkpoint func()

	mu           sync.Mutex
	noted        map[journal.Entry]time.Time
	touched      map[string]time.Time
	checkpointed time.Time
	size         int
}

const (
	// maxRemembered bounds the maps, which only save work.
	maxRemembered = 100_000
	// clockLag is more than the clock that dates files is behind the system's.
	clockLag = 20 * time.Millisecond
)

func (s *supervisor) keepJournal(file *os.File, savesEdits bool) {
	var w *journalWriter
	if file != nil {
		// The checkpoint was taken a moment before the job started.
		w = &journalWriter{file: file, checkpointed: time.Now().Add(-time.Second), noted: map[journal.Entry]time.Time{}, touched: map[string]time.Time{}}
		if savesEdits {
			w.checkpoint = s.baihu.awaitCheckpoint
		}
	}
	if old := s.journal.Swap(w); old != nil {
		old.file.Close()
	}
}

// note must precede every change to p. tree is set if what lies below p changes its name too.
func (s *supervisor) note(p *place, tree bool) error {
	return s.noteFile(p, p.file, tree)
}

// noteFile is for a file that has just been made at p, and that the job is yet to be given.
func (s *supervisor) noteFile(p *place, file int, tree bool) error {
	w := s.journal.Load()
	var entry journal.Entry
	switch {
	case w == nil:
		return nil
	case s.inRepository(p):
		entry.Path, file = journal.OutsideRepository, absent
	case below(s.workspace, p.path):
		entry.Path, entry.Tree = p.path[len(s.workspace)+1:], tree
	case p.is(unix.S_IFREG), file != p.file: // It may have a name in the workspace too, or get one while it is open.
		entry.Path = journal.Elsewhere
	default:
		return nil
	}
	if file != absent {
		entry.File = journal.FileOf(file)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.is(unix.S_IFREG) && w.checkpoint != nil && below(s.workspace, p.path) {
		// Somebody else's edit must be saved before the job overwrites it, or undo would go back past it.
		if changed := time.Unix(p.stat.Ctim.Unix()); changed.After(w.checkpointed) && changed.After(w.touched[entry.Path].Add(journal.Window)) {
			w.checkpointed = time.Now().Add(-clockLag)
			w.checkpoint()
		}
	}
	return w.add(entry)
}

// unseen answers a call that the supervisor cannot carry out, such as that of a program which keeps its memory
// to itself. If only the journal depends on that, the kernel does it, and every change counts as the job's.
func (s *supervisor) unseen(refusal error) error {
	w := s.journal.Load()
	if w == nil || s.guarding.Load() || s.lacksCheckpoint() || errors.Is(refusal, unix.ESRCH) {
		return refusal
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.add(journal.Everything()), errProceed)
}

func (w *journalWriter) add(entry journal.Entry) error {
	if len(w.noted) >= maxRemembered {
		clear(w.noted)
		clear(w.touched)
	}
	now, stored := time.Now(), entry
	w.touched[entry.Path] = now
	if stored.Time = now; w.size > journal.MaxBytes || entry == journal.Everything() {
		entry, stored = journal.Everything(), journal.Everything()
	}
	if now.Sub(w.noted[entry]) < journal.Window {
		return nil
	}
	written, err := w.file.Write(stored.Bytes())
	if w.size += written; err != nil {
		return unix.ENOSPC
	}
	w.noted[entry] = now
	return nil
}

func (l *launcher) awaitCheckpoint() {
	ask(context.Background(), func(replyTo int) error { return l.tell(event{Overwrite: true}, replyTo) })
}
