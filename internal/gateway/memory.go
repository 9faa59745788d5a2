package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"baihu/internal/app"
	"baihu/internal/memory"
	"baihu/internal/store"
)

// asTyped goes without the embedding model, which would be paid for at each key.
func asTyped(a *app.App) memory.Memory { return memory.Memory{Store: a.Store, AsTyped: true} }

func searchConversations(x *exchange, a *app.App) error {
	limit, err := x.number("limit", usualPage, largestPage)
	if err != nil {
		return err
	}
	passages, err := asTyped(a).SearchConversations(x.r.Context(), x.r.URL.Query().Get("search"), nil, int(limit))
	return sendList(x, "passages", passages, err)
}

func listNotes(x *exchange, a *app.App) error {
	before, beforeErr := x.number("before", math.MaxInt64, math.MaxInt64)
	limit, limitErr := x.number("limit", usualPage, largestPage)
	if err := errors.Join(beforeErr, limitErr); err != nil {
		return err
	}
	if text := x.r.URL.Query().Get("search"); text != "" {
		notes, err := asTyped(a).Search(x.r.Context(), memory.Query{Text: text, Limit: int(limit)})
		return sendList(x, "notes", notes, err)
	}
	state := store.NoteState(cmp.Or(x.r.URL.Query().Get("state"), string(store.Current)))
	if state != store.Current && state != store.Forgotten {
		return badRequest("state is current or forgotten")
	}
	notes, err := a.Store.Notes(state, before, int(limit))
	return sendList(x, "notes", notes, err)
}

// administerNote records what is about to be done to the note that the path names.
func administerNote(x *exchange, a *app.App, format string) error {
	if versions, err := a.Store.NoteHistory(x.id("id")); err != nil {
		return err
	} else if len(versions) == 0 {
		return missing("note")
	}
	return x.administer(a.Store, "memory", fmt.Sprintf(format, x.id("id")))
}

func eraseNote(x *exchange, a *app.App) error {
	if err := administerNote(x, a, "erase notes [%d]"); err != nil {
		return err
	}
	return x.removed(a.Memory.Erase([]int64{x.id("id")}))
}

func restoreNote(x *exchange, a *app.App) error {
	if err := administerNote(x, a, "restore note %d"); err != nil {
		return err
	}
	return x.done(a.Memory.Restore(x.id("id"), 0))
}
