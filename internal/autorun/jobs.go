package autorun

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"baihu/internal/gitrepo"
	"baihu/internal/journal"
	"baihu/internal/policy"
	"baihu/internal/workspace"
)

// The owner goes on working while commands and background jobs run. So where all of those keep a journal, a
// sweep takes a change for the owner's unless one has it.

// WatchJob is [Guard.Watch] for a background job.
func (g *Guard) WatchJob(ctx context.Context, turn string) (*Watch, error) {
	return g.watch(ctx, turn, true)
}

// Patrol holds what background jobs have planted so far, and takes in what the owner has done meanwhile.
// While another command runs, it leaves that to its sweep.
func (g *Guard) Patrol(by Source, record func([]Held) error) (held []Held, err error) {
	err = g.withBaseline(context.Background(), func(b *baseline) (*baseline, error) {
		if b == nil || !b.OnlyJobs && g.commandsRun() {
			return nil, nil
		}
		before, _ := json.Marshal(b)
		s := sweep{Guard: g, b: b, by: by, onlyJobs: b.OnlyJobs}
		if held, err = s.run(record); err != nil {
			return nil, err
		}
		if !b.OnlyJobs {
			b.OnlyJobs, b.CommandsEnded = true, time.Now()
		}
		if after, _ := json.Marshal(b); bytes.Equal(before, after) {
			return nil, nil // Most patrols find nothing, and should not wear the disk.
		}
		return b, nil
	})
	return held, err
}

// Forget drops the witnesses and journals of turns that have died, once their changes have been noted.
func (g *Guard) Forget(dead []string) error {
	return g.withBaseline(context.Background(), func(b *baseline) (*baseline, error) {
		for _, turn := range dead {
			g.DropWitness(turn)
		}
		if b != nil {
			b.Unaccounted = true
		}
		return b.afterModelsChange(), nil
	})
}

// afterModelsChange keeps a change that no job's journal will show from counting as the owner's. b may be nil.
func (b *baseline) afterModelsChange() *baseline {
	if b != nil {
		b.CommandsEnded = time.Now()
	}
	return b
}

// commandsRun reports whether any is running that is no background job.
func (g *Guard) commandsRun() bool {
	watch := g.newWatch()
	defer watch.Close()
	free, _ := watch.foreground.TryLock()
	return !free
}

// journals returns nil unless they name all that the model has changed since CommandsEnded.
func (s *sweep) journals() *workspace.JobChanges {
	switch {
	case s.onlyJobs:
		return s.ChangesOfJobs(time.Time{}, s.Witnessed()...)
	case s.endsWatch && !s.b.Unaccounted:
		return s.ChangesOfAll()
	}
	return nil
}

// isOwnersWork reports whether the owner has made a file what it is. That no job wrote it is not enough: a
// job could make a repository around what an earlier command has left. A command's journal leaves out the
// setting of times, by which it could make such a file look changed, so beside one it must always have been watched.
func (s *sweep) isOwnersWork(jobs *workspace.JobChanges, path string, isAlwaysWatched bool) bool {
	if jobs == nil || !s.onlyJobs && !isAlwaysWatched || jobs.Cover(path) {
		return false
	}
	for at := path; at != "." && (at == path || !jobs.HasWithin(filepath.ToSlash(at))); at = filepath.Dir(at) {
		if s.itselfChangedSince(at, s.b.CommandsEnded) {
			return true
		}
	}
	return false
}

// isWatchedByName reports whether a file is watched whatever is around it.
func isWatchedByName(path string) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	return policy.IsAutorunFile(filepath.Base(dir), name) || filepath.Base(dir) == ".git" && name == "config" ||
		strings.HasSuffix("/"+filepath.ToSlash(dir), "/.git/hooks") && policy.IsHook(dir, name)
}

// itselfChangedSince does not look into a folder, since a job can change a file there by another name.
func (g *Guard) itselfChangedSince(path string, then time.Time) bool {
	info, err := os.Lstat(g.Absolute(path))
	if err != nil {
		return true
	}
	changed, _ := workspace.ChangeTime(info)
	return !changed.Before(then)
}

// jobsMayHaveCommitted reports whether the new commits of a git directory can be a job's.
func (s *sweep) jobsMayHaveCommitted(jobs *workspace.JobChanges, gitDir string) bool {
	common := s.commonDir(gitDir)
	if !s.Paths.Contains(s.Paths.Workspace, common) {
		return jobs.HasPath(journal.OutsideRepository)
	}
	// Git links a work tree in this way alone. Any other may lead through what a job has changed.
	if pointer := filepath.Join(gitDir, "commondir"); common != gitDir && pointerTarget(pointer, s.readItem(pointer)) != "../.." {
		return true
	}
	isTouched := jobs.HasWithin(filepath.ToSlash(s.Paths.Display(common)))
	s.withRepository(gitDir, func(r gitrepo.Repository) { // One may have another name outside the git directory.
		isTouched = isTouched || slices.ContainsFunc(r.TipFiles(), func(name string) bool { return jobs.Cover(s.Paths.Display(filepath.Join(gitDir, name))) })
	})
	return isTouched
}
