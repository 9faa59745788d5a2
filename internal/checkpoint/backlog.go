package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// A long copy is made in portions, before the checkpoint that needs it. Each is added to the latest manifest,
// which only ever spares work. So other turns get theirs in between, and a copy that is stopped is not lost.

const (
	portionBytes = 128 << 20
	// A workspace is watched if its manifest has largeManifest pieces. For a process's first command, which may
	// be its last, that pays only from hugeManifest.
	largeManifest, hugeManifest = 4, 16
	// staleAfter is how long copying may take before the owner could well have edited something meanwhile.
	staleAfter = 500 * time.Millisecond
)

// backlog is the error of a scan that has found too much to copy at once.
type backlog struct {
	latest outline
	files  []difference
}

func (backlog) Error() string { return "much has to be copied first" }

// withSnapshot is [Checkpoints.with] for what starts from a new snapshot.
func (c *Checkpoints) withSnapshot(ctx context.Context, held int, scope workspace.Scope, first func(store.Checkpoints) error, use func(*snapshot) error) error {
	attempt := func(mayPutOff bool) error {
		return c.with(ctx, held, func(db store.Checkpoints) error {
			if err := first(db); err != nil {
				return err
			}
			s, err := c.takeFresh(ctx, blank(db, scope), mayPutOff)
			if err != nil {
				return err
			}
			return use(s)
		})
	}
	if scope != nil {
		return attempt(false)
	}
	select {
	case c.copying <- struct{}{}:
		defer func() { <-c.copying }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	err := attempt(true)
	if b, isBehind := errors.AsType[backlog](err); isBehind {
		if err = c.catchUp(ctx, b); err == nil {
			err = attempt(false)
		}
	}
	return err
}

// takeFresh looks again after a slow copy, which then costs little.
func (c *Checkpoints) takeFresh(ctx context.Context, blank snapshot, mayPutOff bool) (*snapshot, error) {
	if blank.mayPutOff = mayPutOff; blank.scope != nil {
		return c.take(ctx, blank)
	}
	least := hugeManifest
	if c.isLasting.Swap(true) {
		least = largeManifest
	}
	if latest, _ := blank.db.Latest(); len(latest) >= least*sha256.Size {
		c.workspace.Watcher.Start()
	}
	s, err := c.take(ctx, blank)
	if err != nil || time.Since(s.surveyed) < staleAfter {
		return s, err
	}
	if err := s.db.Save(s.stored()); err != nil {
		return nil, err
	}
	return c.take(ctx, blank)
}

func (c *Checkpoints) catchUp(ctx context.Context, b backlog) error {
	if err := c.with(ctx, 1, func(store.Checkpoints) error { return nil }); err != nil {
		return err
	}
	defer c.letGo()
	c.copied.Store(0)
	c.toCopy.Store(costOf(b.files))
	defer c.toCopy.Store(0)
	for len(b.files) > 0 {
		count := 0
		for cost := int64(0); count < len(b.files) && cost < portionBytes; count++ {
			cost += costOf(b.files[count : count+1])
		}
		portion := b.files[:count]
		err := c.with(ctx, 0, func(db store.Checkpoints) (err error) {
			b.latest, err = c.copyPortion(ctx, db, b.latest, portion)
			return err
		})
		if err != nil {
			return err
		}
		b.files = b.files[count:]
		backoff.Sleep(ctx, 2*workspace.LockRetry) // For other processes.
	}
	return nil
}

func (c *Checkpoints) copyPortion(ctx context.Context, db store.Checkpoints, latest outline, files []difference) (_ outline, err error) {
	s := new(blank(db, workspace.Whole))
	if s.latest, err = db.Latest(); err != nil {
		return latest, err
	}
	if !bytes.Equal(s.latest, latest.id) {
		m, err := load(db, s.latest, workspace.Whole)
		if err != nil {
			return latest, err
		}
		latest = outline{s.latest, m.cuts()}
	}
	r, err := latest.revise(db, pathsOf(files))
	if err != nil {
		return latest, err
	}
	// Only what the latest manifest has now is sure not to have been pruned.
	for i, d := range files {
		files[i].before = r.old.find(d.path)
	}
	err = db.SaveInBulk(func(add func([]store.Blob) error) (store.Manifest, error) {
		if err := c.read(ctx, s, files, add); err != nil {
			return store.Manifest{}, err
		}
		for _, d := range files {
			s.manifest = append(s.manifest, *d.after)
		}
		latest = r.with(s.manifest, s)
		s.id = latest.id
		return s.stored(), nil
	})
	return latest, err
}

// Progress returns how much of a long copy is done, as a percentage, if one is being made.
func (c *Checkpoints) Progress() (percent int, isCopying bool) {
	total := c.toCopy.Load()
	return int(min(100*c.copied.Load()/max(total, 1), 99)), total > 0
}

// Prepare does now what the next checkpoint of the whole workspace would wait for.
func (c *Checkpoints) Prepare(ctx context.Context) error {
	c.isLasting.Store(true)
	c.tracker.Store(nil)
	return c.withSnapshot(ctx, 0, workspace.Whole, func(store.Checkpoints) error { return nil }, func(s *snapshot) error { return s.db.Save(s.stored()) })
}

// ScanIsDue reports whether the workspace is watched, and one of the next checkpoints will scan it all the same.
func (c *Checkpoints) ScanIsDue() bool {
	t := c.tracker.Load()
	return t != nil && time.Since(t.scanned) > trustFor/2
}
