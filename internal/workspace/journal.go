package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"baihu/internal/journal"
)

// A command has a journal beside its turn's witness, and loses both together. The hook guard goes only by those
// of background jobs.

func (w *Workspace) journalPath(turn string) string {
	return filepath.Join(w.StateDir, "journals", turn)
}

// NewJournal makes a job's journal.
func (w *Workspace) NewJournal(turn string) (*os.File, error) {
	if err := os.MkdirAll(w.journalPath(""), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(w.journalPath(turn), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// commandSuffix follows the turn in the name of the journal of a command that is no background job.
const commandSuffix = ".command"

// NewCommandJournal makes that of a turn's command.
func (w *Workspace) NewCommandJournal(turn string) (*os.File, error) {
	return w.NewJournal(turn + commandSuffix)
}

// DropCommandJournal has all changes count as the command's.
func (w *Workspace) DropCommandJournal(turn string) {
	_ = os.Remove(w.journalPath(turn + commandSuffix))
}

// journalOf names that of a turn's job or command.
func (w *Workspace) journalOf(turn string) (name string, exists bool) {
	if w.IsJob(turn) {
		return turn, true
	}
	return turn + commandSuffix, HostFiles{}.Exists(w.journalPath(turn + commandSuffix))
}

// AddToJournal has a change that baihu makes in answer to a turn's job or command count as its own.
func (w *Workspace) AddToJournal(turn, path string) error {
	name, _ := w.journalOf(turn)
	file, err := os.OpenFile(w.journalPath(name), os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Then every change does.
	} else if err != nil {
		return err
	}
	_, err = file.Write(journal.Entry{Time: time.Now(), Path: filepath.ToSlash(path)}.Bytes())
	return errors.Join(err, file.Close())
}

// ChangesOfAction reads the journal of a turn's job or command. It returns nil if there is none.
func (w *Workspace) ChangesOfAction(since time.Time, turn string) *JobChanges {
	name, exists := w.journalOf(turn)
	if !exists {
		return nil
	} else if name != turn {
		since = time.Time{} // A command has one checkpoint.
	}
	return w.ChangesOfJobs(since, name)
}

// ChangesOfAll reads the journals of all actions that are under way. It returns nil if one has none.
func (w *Workspace) ChangesOfAll() *JobChanges {
	var names []string
	for _, turn := range w.Witnessed() {
		name, exists := w.journalOf(turn)
		if !exists {
			return nil
		}
		names = append(names, name)
	}
	if names == nil {
		return nil
	}
	return w.ChangesOfJobs(time.Time{}, names...)
}

// IsJob reports whether a turn is a background job.
func (w *Workspace) IsJob(turn string) bool { return HostFiles{}.Exists(w.journalPath(turn)) }

// JobChanges are what jobs may have changed. Look at a file first and get these afterwards.
type JobChanges struct {
	journal.Changes
	w *Workspace
}

// ChangesOfJobs reads the journals of those turns that have one. One that cannot be read covers everything.
func (w *Workspace) ChangesOfJobs(since time.Time, turns ...string) *JobChanges {
	c := &JobChanges{w: w}
	for _, turn := range turns {
		content, err := os.ReadFile(w.journalPath(turn))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			content = journal.Everything().Bytes()
		}
		c.Add(content, since)
	}
	return c
}

// Cover reports whether a job may have changed the file at a relative path, under that name or another.
func (c *JobChanges) Cover(path string) bool {
	if c.HasPath(filepath.ToSlash(path)) {
		return true
	}
	file, err := c.w.OpenFile(c.w.Absolute(path))
	if err != nil {
		return errors.Is(err, fs.ErrPermission) // It may have been locked by its other name.
	}
	defer file.Close()
	return c.HasFile(journal.FileOf(int(file.Fd())))
}

// StillOpen returns entries for the files that a job can go on changing without the sandbox hearing of it.
func (c *JobChanges) StillOpen() (entries []journal.Entry) {
	for path := range c.Paths {
		if !filepath.IsLocal(path) {
			continue
		}
		if file, err := c.w.OpenFile(c.w.Absolute(path)); err == nil {
			if fd := int(file.Fd()); journal.IsBeingWritten(fd) {
				entries = append(entries, journal.Entry{Path: path, File: journal.FileOf(fd)})
			}
			file.Close()
		}
	}
	return entries
}
