package gateway

import (
	"errors"
	"math"

	"baihu/internal/gate"
	"baihu/internal/memory"
	"baihu/internal/store"
)

func searchConversations(x *exchange, actions *gate.Gate) error {
	limit, err := x.number("limit", usualPage, largestPage)
	if err != nil {
		return err
	}
	passages, err := actions.Memory.SearchConversations(x.r.Context(), x.r.URL.Query().Get("search"), nil, nil, int(limit))
	return sendList(x, "passages", passages, err)
}

func listNotes(x *exchange, actions *gate.Gate) error {
	before, beforeErr := x.number("before", math.MaxInt64, math.MaxInt64)
	limit, limitErr := x.number("limit", usualPage, largestPage)
	if err := errors.Join(beforeErr, limitErr); err != nil {
		return err
	}
	if text := x.r.URL.Query().Get("search"); text != "" {
		// Without the embedding model, which would be paid for at each key that is typed.
		notes, err := memory.Memory{Store: actions.Store}.Search(x.r.Context(), memory.Query{Text: text, Limit: int(limit)})
		return sendList(x, "notes", notes, err)
	}
	notes, err := actions.Store.Notes(store.Current, before, int(limit))
	return sendList(x, "notes", notes, err)
}

func eraseNote(x *exchange, actions *gate.Gate) error {
	versions, err := actions.Store.NoteHistory(x.id("id"))
	if err != nil {
		return err
	} else if len(versions) == 0 {
		return missing("note")
	}
	return x.removed(actions.Memory.Erase([]int64{versions[0].ID}))
}
