package checkpoint

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"baihu/internal/safetext"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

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
func (c *Checkpoints) Diff(ctx context.Context, which Which, redact func(string) string) (change store.Change, diffs []FileDiff, err error) {
	err = c.with(ctx, 0, func(db store.Checkpoints) error {
		if _, change, err = c.pick(db, which); err != nil {
			return err
		}
		all, err := editsOf(db, change.Turn)
		if err != nil {
			return err
		}
		d := differ{db: db, redact: redact, budget: maxPatchBytes}
		diffs, err = d.describeAll(all.sorted())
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
	if change.after.isUnknown() {
		return diff, nil
	}
	var texts [2]string
	for i, e := range []*entry{change.before, change.after} {
		if e == nil || !e.Mode.IsRegular() {
			continue
		}
		if why := d.whyNoPatch(e); why != "" {
			diff.Summary += ", " + why
			return diff, nil
		}
		d.budget -= e.Size
		var content bytes.Buffer
		if err := copyContent(d.db, e, &content); err != nil {
			return diff, err
		}
		if texts[i], _ = safetext.Decode(content.Bytes()); strings.ContainsRune(texts[i], 0) {
			diff.Summary += ", binary"
			return diff, nil
		}
	}
	diff.Patch = udiff.Unified("a/"+change.path, "b/"+change.path, d.redact(texts[0]), d.redact(texts[1]))
	return diff, nil
}

func (d *differ) whyNoPatch(e *entry) string {
	switch {
	case e.Size > maxPatchFileBytes:
		return fmt.Sprintf("no diff of a file over %d MiB", maxPatchFileBytes>>20)
	case e.Closed:
		return "no diff, since no copy was kept"
	case e.Size > d.budget:
		return fmt.Sprintf("no diff after the turn's first %d MiB", maxPatchBytes>>20)
	}
	return ""
}

func summary(before, after *entry) string {
	var text string
	switch {
	case after.isUnknown():
		return "changed after baihu was stopped, and perhaps before"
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
