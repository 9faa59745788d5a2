package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"baihu/internal/workspace"
)

// tracker brings the latest manifest up to date from what the watcher reports, with no scan. It keeps
// nothing for an ordinary file.
type tracker struct {
	outline
	mark    workspace.Mark
	scanned time.Time
	room    room
	// closed are the folders that are not entered.
	closed workspace.Trees
	// doubtful are the files to look at again even if nothing is reported, and linked the inodes that have several names.
	doubtful []string
	linked   map[int64]bool
}

// trustFor is how long reports alone are gone by. They miss what the owner's own programs write through a
// hard link that they have made since the scan, or through a mapping that baihu cannot see.
const trustFor = 10 * time.Minute

// errScan says that only a scan can tell what has changed.
var errScan = errors.New("the workspace has to be scanned")

// follow takes a snapshot of the whole workspace from what has been reported.
func (c *Checkpoints) follow(ctx context.Context, s *snapshot) error {
	t, watcher := c.tracker.Load(), c.workspace.Watcher
	// Another process may have replaced the latest manifest, and then pruned what this one needs.
	if t == nil || !bytes.Equal(t.id, s.latest) || time.Since(t.scanned) > trustFor {
		return errScan
	}
	mapped, isSeen := watcher.Mapped()
	reported, mark, isKnown := watcher.Since(t.mark)
	trees := t.toSurvey(slices.Concat(reported, t.doubtful, mapped))
	// One path costs about as much as four do in a scan.
	if !isSeen || !isKnown || len(trees) > (len(t.cuts)+1)*pieceEntries/4 {
		return errScan
	}
	found, err := c.workspace.SurveyTrees(trees)
	if err != nil || t.lacksLinks(found) {
		return errScan
	}
	r, err := t.revise(s.db, trees)
	if err != nil {
		return err
	}
	s.manifest, s.isPart, s.mark, s.surveyed = unread(found.Nodes), true, mark, time.Now()
	if files := s.manifest.reuse(r.old, t.room.largest); s.putsOff(files) {
		return errScan
	} else if err := c.read(ctx, s, files, s.db.AddBlobs); err != nil {
		return err
	}
	next := &tracker{scanned: t.scanned, room: t.room, closed: slices.DeleteFunc(slices.Clone(t.closed), trees.Has)}
	if next.room.count(r.old, -1); !next.note(s, found, mapped, c.limits) {
		return errScan
	}
	if next.outline = t.outline; !slices.Equal(r.old, s.manifest) {
		next.outline = r.with(s.manifest, s)
	}
	s.id = next.id
	c.tracker.Store(next)
	return nil
}

// toSurvey returns the least trees that have all the nodes which changes to paths can alter.
func (t *tracker) toSurvey(paths []string) workspace.Trees {
	for i, path := range paths {
		if paths[i] = workspace.Decides(path); t.closed.Has(path) {
			paths[i] = t.closed.From(path)[0]
		}
	}
	return workspace.TreesOf(paths)
}

// lacksLinks reports whether a file has got another name, since nothing says which its first one is.
func (t *tracker) lacksLinks(found workspace.Findings) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(found.Linked)), func(inode int64) bool { return !t.linked[inode] })
}

// note takes in what has just been surveyed, and tells the snapshot what it cannot see into. It reports
// whether the limit on a file's size is still the right one.
func (t *tracker) note(s *snapshot, found workspace.Findings, mapped []string, limits Limits) bool {
	t.mark, t.linked, t.doubtful = s.mark, found.Linked, slices.Concat(found.Shared, mapped)
	for i := range s.manifest {
		switch e := &s.manifest[i]; {
		case e.Mode.IsDir() && e.Closed:
			t.closed = append(t.closed, e.Path)
		case e.Mode.IsDir(), e.Mode&fs.ModeSymlink != 0:
		case e.isUnstamped() && !e.kept():
			s.opaque = append(s.opaque, e.Path)
			fallthrough
		case e.isUnstamped(), e.Closed && e.Size <= t.room.largest, e.isLeftover():
			t.doubtful = append(t.doubtful, e.Path)
		}
	}
	t.closed = workspace.TreesOf(t.closed)
	s.opaque = append(s.opaque, t.closed...)
	t.room.count(s.manifest, 1)
	return t.room.holds(limits)
}

// room is the limit on a file's size, with the sums that show whether [Checkpoints.largestKept] would still give it.
type room struct {
	largest int64
	// within is the size of the files up to the limit, and next of those that are one byte larger.
	within, next int64
}

func (r *room) count(m manifest, sign int64) {
	for i := range m {
		if size := m[i].Size; size <= r.largest {
			r.within += sign * size
		} else if size == r.largest+1 {
			r.next += sign * size
		}
	}
}

func (r *room) holds(limits Limits) bool {
	return r.within <= limits.TotalBytes/2 && (r.largest == limits.FileBytes || r.within+r.next > limits.TotalBytes/2)
}
