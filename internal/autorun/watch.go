// Package autorun keeps commands from leaving anything new that the owner's own tools would run unasked, or
// that baihu would read as the owner's instructions (C7). It compares the workspace before and after each
// command, so what the owner does between commands is never in question.
package autorun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"baihu/internal/gitrepo"
	"baihu/internal/hint"
	"baihu/internal/workspace"
)

const baselineFile = "autorun.json"

// Guard watches one workspace. It is safe for concurrent use, also by several processes.
type Guard struct {
	*workspace.Workspace
	git gitrepo.Git
	// outside is the repository that the workspace is a subfolder or a linked work tree of.
	outside func() gitrepo.WorkTree
	scanner scanner
}

// New returns a workspace's guard. It does no I/O.
func New(w *workspace.Workspace, git gitrepo.Git, outside func() gitrepo.WorkTree) *Guard {
	return &Guard{Workspace: w, git: git, outside: outside, scanner: scanner{root: w.Paths.Workspace, watcher: w.Watcher, saved: filepath.Join(w.StateDir, "folders.cache")}}
}

// Watch is one command that is running. Those that overlap share one baseline, so that none takes what
// another has planted for the owner's.
type Watch struct {
	g *Guard
	// inUse is held, shared, by every watch that relies on the stored baseline.
	inUse *flock.Flock
	// foreground is held, shared, by every watch but those of background jobs.
	foreground *flock.Flock
	// Journal is nil but for a background job.
	Journal *os.File
	// Witness is to be written to if baihu dies, as soon as the command has died too. It may be nil.
	Witness *os.File
}

func (g *Guard) newWatch() *Watch {
	return &Watch{g: g, inUse: flock.New(filepath.Join(g.StateDir, "autorun.turns")), foreground: flock.New(filepath.Join(g.StateDir, "autorun.commands"))}
}

// Watch notes what the owner has now. Call it right before a command of a turn starts.
func (g *Guard) Watch(ctx context.Context, turn string) (*Watch, error) {
	return g.watch(ctx, turn, false)
}

func (g *Guard) watch(ctx context.Context, turn string, isJob bool) (*Watch, error) {
	watch := g.newWatch()
	err := g.withBaseline(ctx, func(b *baseline) (_ *baseline, err error) {
		if err := watch.inUse.RLock(); err != nil {
			return nil, err
		}
		if watch.Witness, err = g.NewWitness(turn); err != nil {
			return nil, err
		} else if isJob {
			watch.Journal, err = g.NewJournal(turn)
		} else {
			err = watch.foreground.RLock()
		}
		if err != nil || b != nil && (isJob || !b.OnlyJobs) {
			return nil, err
		} else if b != nil {
			b.OnlyJobs = false
			return b, nil
		}
		g.scanner.watchIfLarge()
		started := time.Now().Add(-workspace.ClockTick)
		found := g.scanner.all(started)
		b = g.takeBaseline(found, started)
		b.Instructions, b.OnlyJobs, b.CommandsEnded = g.readInstructions(), isJob, time.Now()
		if b.Reach = (byPath[bool]{g.Paths.Workspace: true}); g.outside().CommonDir != "" {
			b.Reach[g.outside().CommonDir] = true
		}
		g.noteFolders(b)
		return b, errors.Join(g.noteTips(found, func(string) bool { return false }), g.keepOutOfCommits())
	})
	if err != nil {
		watch.Close()
		return nil, fmt.Errorf("cannot note the workspace's hooks before changing it: %w", err)
	}
	return watch, nil
}

// Close gives a watch up. Unless [Watch.End] has succeeded, the baseline stays for [Guard.Recover].
func (watch *Watch) Close() {
	watch.Witness.Close()
	watch.Journal.Close()
	watch.inUse.Close()
	watch.foreground.Close()
}

// End holds what has been planted. record is told first, but the files are taken out even if it fails.
func (watch *Watch) End(by Source, record func([]Held) error) ([]Held, error) {
	return watch.end(sweep{by: by, onlyJobs: true, endsWatch: true}, record)
}

// end completes s with the baseline.
func (watch *Watch) end(s sweep, record func([]Held) error) (held []Held, err error) {
	defer watch.Close()
	g := watch.g
	err = g.withBaseline(context.Background(), func(b *baseline) (*baseline, error) {
		if b == nil {
			return nil, errors.New("the record of the workspace's hooks has been removed")
		}
		s.Guard, s.b, s.onlyJobs = g, b, s.onlyJobs && b.OnlyJobs
		if held, err = s.run(record); err != nil {
			return nil, err
		}
		if err := errors.Join(watch.inUse.Unlock(), watch.foreground.Unlock()); err != nil {
			return nil, err
		}
		if last, err := watch.inUse.TryLock(); err != nil || !last {
			b.OnlyJobs, b.CommandsEnded = b.OnlyJobs || !g.commandsRun(), time.Now() // A job's journal goes with it.
			return b, err
		}
		return nil, errors.Join(os.Remove(filepath.Join(g.StateDir, baselineFile)), watch.inUse.Unlock())
	})
	return held, err
}

// Unswept reports whether a command's watch was given up, by a crash or a failure, before its sweep.
func (g *Guard) Unswept() (unswept bool) {
	if !(workspace.HostFiles{}).Exists(filepath.Join(g.StateDir, baselineFile)) {
		return false
	}
	watch := g.newWatch()
	defer watch.Close()
	_ = g.withBaseline(context.Background(), func(b *baseline) (*baseline, error) {
		if b != nil {
			unswept, _ = watch.inUse.TryLock()
		}
		return nil, watch.inUse.Unlock()
	})
	return unswept
}

// Recover does the sweep that is owed.
func (g *Guard) Recover(by Source, record func([]Held) error) ([]Held, error) {
	// With no time of death the power may have failed, and a journal may have lost its end.
	died := g.LastCommandDied()
	return g.newWatch().end(sweep{by: by, died: died, onlyJobs: !died.IsZero()}, record)
}

// withBaseline runs use on the stored baseline, or nil, while nothing else can. It stores the baseline
// that use returns, if any.
func (g *Guard) withBaseline(ctx context.Context, use func(*baseline) (*baseline, error)) error {
	unlock, err := g.Lock(ctx, "autorun.lock")
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := g.storedBaseline()
	if err != nil {
		return err
	}
	changed, err := use(stored)
	if changed == nil || err != nil {
		return err
	}
	return g.writeState(baselineFile, changed)
}

func (g *Guard) storedBaseline() (*baseline, error) {
	var b *baseline
	found, err := g.readState(baselineFile, &b)
	if found && (err != nil || b == nil || b.Items == nil || b.Files == nil) {
		return nil, hint.With(fmt.Errorf("%s is damaged", filepath.Join(g.StateDir, baselineFile)),
			"a turn may have left git hooks or other files that run unasked in the workspace; look for those, and then move it away")
	}
	return b, err
}
