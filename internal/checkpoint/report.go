package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"baihu/internal/safetext"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Report says what an undo did, or would do.
type Report struct {
	Undone store.Change `json:"undone"`
	// Restored is how many paths were put back. Paths names them, but a repository only once.
	Restored int      `json:"restored"`
	Paths    []string `json:"paths,omitempty"`
	// Outside are the changes to mail and calendars that were taken back.
	Outside []string `json:"outside,omitempty"`
	Left
}

// Left is what an undo does not put back.
type Left struct {
	// Kept have later edits, and Uncovered were left out of the checkpoint. Both stay as they are.
	Kept      []string `json:"kept,omitempty"`
	Uncovered []string `json:"uncovered,omitempty"`
	// Lost were left out of the checkpoint, and are gone. Spared are additions that may be their last copy.
	Lost   []string `json:"lost,omitempty"`
	Spared []string `json:"spared,omitempty"`
	// Overtaken are changes to mail and calendars that something else has changed again.
	Overtaken []string `json:"overtaken,omitempty"`
}

// Whole reports whether the undo has left nothing that another could take back.
func (l Left) Whole() bool { return len(l.Kept)+len(l.Spared) == 0 }

// summarised puts each repository in place of what is in it.
func summarised(paths []string) []string {
	for i, path := range paths {
		paths[i] = cmp.Or(workspace.GitDirOf(path), path)
	}
	return slices.Compact(paths)
}

// Some names the first few of a list of paths.
func Some(paths []string) string {
	const shown = 10
	names := safetext.Escape(strings.Join(paths[:min(len(paths), shown)], ", "))
	if len(paths) <= shown {
		return names
	}
	return fmt.Sprintf("%s and %d more", names, len(paths)-shown)
}

// Describe names a change for the owner.
func Describe(c store.Change) string {
	what := "the turn"
	if c.Undoes != "" {
		what = "the undo"
	}
	text := fmt.Sprintf("%s %s (%s, from %s)", what, c.Turn, c.Time.Format(time.DateTime), c.From)
	if c.Request != "" {
		text += `, "` + c.Request + `"`
	}
	return safetext.Escape(text)
}

func (r Report) String() string {
	switch {
	case r.Restored == 0 && len(r.Outside) > 0:
		return "Took back " + Describe(r.Undone) + "." + r.outside() + r.Left.String()
	case r.Restored == 0:
		return "Nothing was taken back of " + Describe(r.Undone) + "." + r.Left.String()
	case !r.Whole():
		return fmt.Sprintf("Took back a part of %s: %d path(s) restored: %s.%s", Describe(r.Undone), r.Restored, Some(r.Paths), r.outside()+r.Left.String())
	}
	return fmt.Sprintf("Took back %s: %d path(s) restored: %s.%s", Describe(r.Undone), r.Restored, Some(r.Paths), r.outside()+r.Left.String())
}

func (r Report) outside() (text string) {
	for _, change := range r.Outside {
		text += "\n  reversed: " + safetext.Escape(change)
	}
	return text
}

// Proposal is for a report that is a preview.
func (r Report) Proposal() string {
	return fmt.Sprintf("This takes back %s.\nIt restores: %s.%s", Describe(r.Undone), cmp.Or(Some(r.Paths), "nothing in the workspace"), r.outside()+r.Left.String())
}

// Aside is what the model is told of an undo.
func (r Report) Aside() string {
	what := "undid your changes"
	if r.Undone.Undoes != "" {
		what = "reversed an undo, which again changed"
	} else if !r.Whole() {
		what = "undid a part of your changes"
	}
	return fmt.Sprintf("[baihu: the owner %s: %s. Read those %s again before you rely on them.]\n", what, Some(slices.Concat(r.Paths, r.Outside)),
		map[bool]string{true: "files", false: "things"}[len(r.Outside) == 0])
}

func (l Left) String() (text string) {
	for _, list := range []struct {
		heading string
		paths   []string
	}{
		{"Kept as they are, since they have changed again", l.Kept},
		{"Not covered by undo, and so left as they are", l.Uncovered},
		{"Not covered by undo, and so not brought back", l.Lost},
		{"Not removed, since they may be the last copy of something that undo does not cover", l.Spared},
		{"Left as they are now", l.Overtaken},
	} {
		if len(list.paths) > 0 {
			text += "\n" + list.heading + ": " + Some(list.paths) + "."
		}
	}
	return text
}
