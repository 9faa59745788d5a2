package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/sorting"
	"baihu/internal/store"
)

// Kind says what is running.
type Kind string

// The kinds of job.
const (
	Command  Kind = "command"
	Helper   Kind = "helper"
	Schedule Kind = "schedule"
)

// Info says what a job is.
type Info struct {
	ID   int  `json:"id"`
	Kind Kind `json:"kind"`
	// Chat is where it reports to.
	Chat         store.Address `json:"chat,omitzero"`
	Command      string        `json:"command"`
	Conversation string        `json:"conversation"`
	From         string        `json:"from"`
	Workspace    string        `json:"workspace"`
	Started      time.Time     `json:"started"`
}

// Board shows the running jobs of every baihu process to the others. A job is a file there and a claim, which
// the kernel drops if its process dies. To remove the file is to ask the job to stop.
type Board struct{ Store *store.Store }

func (b Board) dir() string        { return filepath.Join(b.Store.Home(), policy.StateFolder, "jobs") }
func (b Board) path(id int) string { return filepath.Join(b.dir(), fmt.Sprint(id, ".json")) }
func claimName(id int) string      { return fmt.Sprint("job ", id) }

// Post gives a job the first free ID above after. The caller withdraws it when the job has ended.
func (b Board) Post(info *Info, after int) (withdraw func(), _ error) {
	if err := os.MkdirAll(b.dir(), 0o700); err != nil {
		return nil, err
	}
	for info.ID = after + 1; ; info.ID++ {
		release, err := b.Store.Claim(claimName(info.ID))
		if errors.Is(err, store.ErrClaimed) {
			continue
		} else if err != nil {
			return nil, err
		}
		path := b.path(info.ID)
		withdraw = func() { _ = os.Remove(path); release() } // One that stays is known by its lapsed claim.
		encoded, _ := json.Marshal(info)
		if err := os.WriteFile(path, encoded, 0o600); err != nil {
			withdraw()
			return nil, err
		}
		return withdraw, nil
	}
}

// watchInterval is how soon a helper or a schedule's run notices that it is to stop.
const watchInterval = 250 * time.Millisecond

// Track posts work that ends with the context that it returns, whose cause is then [ErrStopped]. The caller ends it.
func (b Board) Track(ctx context.Context, info Info) (_ context.Context, end func(), _ error) {
	withdraw, err := b.Post(&info, 0)
	if err != nil {
		return nil, nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	go func() {
		for backoff.Sleep(ctx, watchInterval) {
			if !b.IsPosted(info.ID) {
				stop(ErrStopped)
			}
		}
	}()
	return ctx, func() { stop(nil); withdraw() }, nil
}

// Cancel asks a job to stop, and does not wait.
func (b Board) Cancel(id int) error {
	if err := os.Remove(b.path(id)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// IsPosted is false once somebody wants a job stopped.
func (b Board) IsPosted(id int) bool {
	_, err := os.Stat(b.path(id))
	return !errors.Is(err, os.ErrNotExist)
}

// List returns the running jobs, the oldest first.
func (b Board) List() (jobs []Info, _ error) {
	entries, _ := os.ReadDir(b.dir()) // There may never have been one.
	for _, entry := range entries {
		id, _ := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".json"))
		release, err := b.Store.Claim(claimName(id))
		if err == nil {
			_ = os.Remove(b.path(id))
			release()
			continue
		} else if !errors.Is(err, store.ErrClaimed) {
			return nil, err
		}
		var info Info
		if encoded, err := os.ReadFile(b.path(id)); err == nil && json.Unmarshal(encoded, &info) == nil {
			jobs = append(jobs, info)
		}
	}
	sorting.By(jobs, func(a, b Info) int { return a.Started.Compare(b.Started) })
	return jobs, nil
}

// stopPatience is longer than the sandbox takes to end a job, and the checkpoint after it.
const stopPatience = time.Minute

// Stop returns once a job has ended.
func (b Board) Stop(id int) error {
	if running, err := b.Store.Claimed(claimName(id)); err != nil {
		return err
	} else if !running {
		return hint.With(fmt.Errorf("no job %d is running", id), "baihu jobs list shows the IDs")
	}
	if err := b.Cancel(id); err != nil {
		return err
	}
	for deadline := time.Now().Add(stopPatience); time.Now().Before(deadline); time.Sleep(portInterval) {
		if running, err := b.Store.Claimed(claimName(id)); !running || b.IsPosted(id) {
			return err
		}
	}
	return fmt.Errorf("job %d has been told to stop, but its baihu does not answer", id)
}
