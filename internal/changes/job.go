package changes

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"baihu/internal/autorun"
	"baihu/internal/journal"
	"baihu/internal/workspace"
)

// Job is the action of a turn that is a background job. The owner and other turns go on working meanwhile, so
// only what its journal names counts as its own. It is safe for concurrent use.
type Job struct {
	// Witness and Journal are for the sandbox to write to.
	Witness, Journal *os.File

	mu     sync.Mutex
	action *Action
	// begun is when the present checkpoint was taken, and gap how long it lasts at least.
	begun time.Time
	gap   time.Duration
	// written is when the sandbox was last seen to have added to the journal, which had size then.
	written   time.Time
	size      int64
	nextSweep time.Time
	failure   error
}

const (
	// A job that keeps writing gets checkpoints further and further apart, since each stores what it changed.
	shortestGap, longestGap = 2 * journal.Window, 5 * time.Minute
	// restFactor keeps sweeping to a small share of a processor.
	restFactor = 20
)

// Job starts the turn's one action.
func (t *Turn) Job(ctx context.Context) (*Job, error) {
	begun := time.Now()
	action, err := t.start(ctx, workspace.Whole, t.keeper.Guard.WatchJob)
	if err != nil {
		return nil, err
	}
	return &Job{Witness: action.watch.Witness, Journal: action.watch.Journal, action: action, begun: begun, gap: shortestGap}, nil
}

// Tend is called a few times a second. It returns what it has held. After an error the job must be ended.
func (j *Job) Tend() (held []autorun.Held, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	if j.noticeWrites(); j.size == 0 || now.Before(j.nextSweep) {
		return nil, j.failure
	}
	// Also with no new entry, since a file may have been kept open.
	held, err = j.action.t.patrol()
	j.nextSweep = now.Add(restFactor * time.Since(now))
	switch isClean := j.written.Before(j.begun.Add(-journal.Window)); {
	case isClean:
		j.gap = shortestGap
	case now.Sub(j.begun) > j.gap:
		j.gap = min(2*j.gap, longestGap)
		j.renew()
	}
	return held, errors.Join(err, j.failure)
}

func (j *Job) noticeWrites() {
	if info, err := j.Journal.Stat(); err == nil && info.Size() != j.size {
		j.size, j.written = info.Size(), time.Now()
	}
}

// Checkpoint saves the workspace as it is now, for a job that is about to overwrite somebody's edit.
func (j *Job) Checkpoint() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.renew()
}

func (j *Job) renew() {
	if j.failure != nil {
		return
	}
	t := j.action.t
	if _, j.failure = t.patrol(); j.failure != nil {
		return
	}
	j.noticeWrites()
	open := t.keeper.Guard.ChangesOfJobs(j.begun, t.source.Turn).StillOpen()
	j.begun = time.Now()
	outcome, err := t.recording.Renew()
	t.account(outcome)
	for _, entry := range open {
		entry.Time = time.Now()
		written, writeErr := j.Journal.Write(entry.Bytes())
		j.size, err = j.size+int64(written), errors.Join(err, writeErr)
	}
	j.failure = err
}

// End returns what has been held. Nothing of the job may be alive.
func (j *Job) End() ([]autorun.Held, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.action.End()
}
