package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"baihu/internal/journal"
)

// A turn that is a background job has a journal beside its witness, and loses both together.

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

// IsJob reports whether a turn has a journal.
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
		return false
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
