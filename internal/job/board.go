package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// Info says what a job is.
type Info struct {
	ID           int       `json:"id"`
	Command      string    `json:"command"`
	Conversation string    `json:"conversation"`
	From         string    `json:"from"`
	Workspace    string    `json:"workspace"`
	Started      time.Time `json:"started"`
}

// Board shows the running jobs of every baihu process to the others. A job is a file there and a claim, which
// the kernel drops if its process dies. To remove the file is to ask the job to stop.
type Board struct {
	Store *store.Store
	Home  string
}

func (b Board) dir() string        { return filepath.Join(b.Home, policy.StateFolder, "jobs") }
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
	slices.SortFunc(jobs, func(a, b Info) int { return a.Started.Compare(b.Started) })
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
	if err := os.Remove(b.path(id)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for deadline := time.Now().Add(stopPatience); time.Now().Before(deadline); time.Sleep(portInterval) {
		if running, err := b.Store.Claimed(claimName(id)); !running || b.IsPosted(id) {
			return err
		}
	}
	return fmt.Errorf("job %d has been told to stop, but its baihu does not answer", id)
}
