package checkpoint

import (
	"fmt"
	"time"

	"baihu/internal/store"
)

// Describe names a change for the owner.
func Describe(c store.Change) string {
	what := "the turn"
	if c.Undoes != "" {
		what = "the undo"
	}
	return fmt.Sprintf("%s %s (%s, from %s)", what, c.Turn, c.Time.Format(time.DateTime), c.From)
}

func (r Report) String() string {
	text := fmt.Sprintf("Took back %s: %d path(s) restored.", Describe(r.Undone), r.Restored)
	if len(r.Kept) > 0 {
		text += "\nKept as they are, since they have changed again: " + Some(r.Kept) + "."
	}
	if len(r.Uncovered) > 0 {
		text += "\nNot covered by undo, and so left as they are: " + Some(r.Uncovered) + "."
	}
	return text
}
