package gateway

import (
	"errors"
	"fmt"
	"math"

	"baihu/internal/app"
	"baihu/internal/memory"
	"baihu/internal/store"
)

func searchConversations(x *exchange, a *app.App) error {
	limit, err := x.number("limit", usualPage, largestPage)
	if err != nil {
		return err
	}
	passages, err := a.Memory.SearchConversations(x.r.Context(), x.r.URL.Query().Get("search"), nil, int(limit))
	return sendList(x, "passages", passages, err)
}

func listNotes(x *exchange, a *app.App) error {
	before, beforeErr := x.number("before", math.MaxInt64, math.MaxInt64)
	limit, limitErr := x.number("limit", usualPage, largestPage)
	if err := errors.Join(beforeErr, limitErr); err != nil {
		return err
	}
	if text := x.r.URL.Query().Get("search"); text != "" {
		// Without the embedding model, which would be paid for at each key that is typed.
		notes, err := memory.Memory{Store: a.Store}.Search(x.r.Context(), memory.Query{Text: text, Limit: int(limit)})
		return sendList(x, "notes", notes, err)
	}
	notes, err := a.Store.Notes(store.Current, before, int(limit))
	return sendList(x, "notes", notes, err)
}

func eraseNote(x *exchange, a *app.App) error {
	versions, err := a.Store.NoteHistory(x.id("id"))
	if err != nil {
		return err
	} else if len(versions) == 0 {
		return missing("note")
	}
	if err := x.administer(a.Store, "memory", fmt.Sprintf("erase notes [%d]", versions[0].ID)); err != nil {
		return err
	}
	return x.removed(a.Memory.Erase([]int64{versions[0].ID}))
}
