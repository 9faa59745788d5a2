package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"baihu/internal/hint"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// ErrNoChange says that there is no such turn, or none at all.
var ErrNoChange = errors.New("no turn has changed this workspace that could be taken back")

// Which picks a change: the one of Turn if that is set, else the last undo if Redo is, else the last
// turn. Those that have been taken back are passed over.
type Which struct {
	Turn string
	Redo bool
}

func (w Which) pick(changes []store.Change) (store.Change, error) {
	i := slices.IndexFunc(changes, func(c store.Change) bool {
		if w.Turn != "" {
			return c.Turn == w.Turn && !c.Open
		}
		// An undo of an undo is a redo. The turn that it brought back stands for it.
		isRedo := slices.ContainsFunc(changes, func(other store.Change) bool { return other.Turn == c.Undoes && other.Undoes != "" })
		return !c.Open && !c.Undone && (c.Undoes != "") == w.Redo && !isRedo
	})
	switch {
	case i >= 0:
		return changes[i], nil
	case w.Redo && w.Turn == "":
		return store.Change{}, hint.With(fmt.Errorf("%w: there is no undo to redo", ErrNoChange), "baihu undo --list shows the turns")
	case w.Turn != "":
		return store.Change{}, hint.With(fmt.Errorf("%w under the name %q", ErrNoChange, w.Turn), "baihu undo --list shows the turns")
	}
	return store.Change{}, hint.With(ErrNoChange, "baihu undo --list shows the turns, --redo takes an undo back, and --workspace names another workspace")
}

// FileDiff is what a turn did to one path.
type FileDiff struct {
	Path string `json:"path"`
	// Summary is such as "added", "deleted" or "mode 644 to 755".
	Summary string `json:"summary"`
	// Patch is a unified diff, for text.
	Patch string `json:"patch,omitempty"`
}

// maxPatchFileBytes is the largest file that a patch is worked out for, and maxPatchBytes how much of
// such files in all.
const maxPatchFileBytes, maxPatchBytes = 1 << 20, 32 << 20

// Diff returns what a turn changed. What is inside a .git directory is summed up in one line. redact is
// applied to the content.
func (c *Checkpoints) Diff(which Which, redact func(string) string) (change store.Change, diffs []FileDiff, err error) {
	err = c.with(0, func(db store.Checkpoints) error {
		changes, err := c.settled(db)
		if err != nil {
			return err
		}
		if change, err = which.pick(changes); err != nil {
			return err
		}
		turn, err := storedTurn(db, change.Turn)
		if err != nil {
			return err
		}
		all, err := turn.differences()
		if err != nil {
			return err
		}
		d := differ{db: db, redact: redact, budget: maxPatchBytes}
		diffs, err = d.describeAll(all)
		return err
	})
	return change, diffs, err
}

type differ struct {
	db     store.Checkpoints
	redact func(string) string
	budget int64
}

func (d *differ) describeAll(all []difference) ([]FileDiff, error) {
	diffs := []FileDiff{}
	for len(all) > 0 {
		if gitDir := workspace.GitDirOf(all[0].path); gitDir != "" {
			count := 0
			for ; len(all) > 0 && workspace.GitDirOf(all[0].path) == gitDir; all = all[1:] {
				count++
			}
			diffs = append(diffs, FileDiff{Path: gitDir + "/", Summary: fmt.Sprintf("%d changes inside", count)})
			continue
		}
		diff, err := d.describe(all[0])
		if err != nil {
			return nil, err
		}
		diffs, all = append(diffs, diff), all[1:]
	}
	return diffs, nil
}

func (d *differ) describe(change difference) (FileDiff, error) {
	diff := FileDiff{Path: change.path, Summary: summary(change.before, change.after)}
	var texts [2]string
	for i, e := range []*entry{change.before, change.after} {
		if e == nil || !e.Mode.IsRegular() {
			continue
		}
		if e.Closed || e.Size > min(maxPatchFileBytes, d.budget) {
			return diff, nil
		}
		d.budget -= e.Size
		var content bytes.Buffer
		if err := copyContent(d.db, e, &content); err != nil {
			return diff, err
		}
		if texts[i], _ = workspace.Decode(content.Bytes()); strings.ContainsRune(texts[i], 0) {
			diff.Summary += ", binary"
			return diff, nil
		}
	}
	diff.Patch = udiff.Unified("a/"+change.path, "b/"+change.path, d.redact(texts[0]), d.redact(texts[1]))
	return diff, nil
}

func summary(before, after *entry) string {
	var text string
	switch {
	case before == nil:
		text = "added " + kind(after)
	case after == nil:
		text = "deleted " + kind(before)
	case kind(before) != kind(after):
		text = kind(before) + " replaced by " + kind(after)
	case before.Mode != after.Mode:
		text = fmt.Sprintf("mode %o to %o", before.Mode.Perm(), after.Mode.Perm())
	default:
		text = "changed"
	}
	if !before.kept() || !after.kept() {
		text += ", not covered by undo"
	}
	return text
}

func kind(e *entry) string {
	switch e.Mode.Type() {
	case 0:
		return "file"
	case fs.ModeDir:
		return "folder"
	case fs.ModeSymlink:
		return "symlink to " + e.Target
	}
	return "special file"
}
