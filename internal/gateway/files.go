package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"time"

	"baihu/internal/app"
	"baihu/internal/authority"
	"baihu/internal/autorun"
	"baihu/internal/policy"
)

// getFile never gives a type under which a browser would run the content.
func getFile(x *exchange, a *app.App) error {
	path := x.r.URL.Query().Get("path")
	data, err := a.Turn(x.origin(authority.API), nil, nil).Download(path)
	if refusal, refused := errors.AsType[policy.Refusal](err); refused {
		return problem{http.StatusForbidden, "refused", refusal.Error()}
	} else if errors.Is(err, fs.ErrNotExist) {
		return problem{http.StatusNotFound, "not_found", fmt.Sprintf("%.300q is not in the workspace now", path)}
	} else if err != nil {
		return badRequest("%v", err)
	}
	x.w.Header().Set("Content-Disposition", "attachment")
	x.w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	return x.sendBytes("application/octet-stream", data)
}

func listHeld(x *exchange, a *app.App) error {
	type described struct {
		ID           int       `json:"id"`
		Path         string    `json:"path"`
		Time         time.Time `json:"time"`
		Conversation string    `json:"conversation"`
		Instruction  bool      `json:"instruction"`
		Link         bool      `json:"link"`
		Diff         string    `json:"diff"`
	}
	skip, limit, err := x.page()
	if err != nil {
		return err
	}
	held, err := a.Changes.Guard.Held()
	slices.Reverse(held)
	var page []described
	for _, h := range held[min(skip, len(held)):min(skip+limit, len(held))] {
		diff, err := a.Changes.Guard.Diff(h, a.Redactor.Redact)
		if err != nil {
			diff = err.Error()
		}
		page = append(page, described{h.ID, h.Path, h.Time, h.Conversation, h.Instruction, h.IsLink(), diff})
	}
	return sendList(x, "held", page, err)
}

func restoreHeld(x *exchange, a *app.App) error { return x.done(release(x, a, true)) }

func discardHeld(x *exchange, a *app.App) error { return x.removed(release(x, a, false)) }

func release(x *exchange, a *app.App, restore bool) error {
	all, err := a.Changes.Guard.Held()
	held := slices.DeleteFunc(all, func(h autorun.Held) bool { return int64(h.ID) != x.id("id") })
	if len(held) == 0 {
		return cmp.Or(err, missing("held file"))
	}
	if err := a.Changes.Guard.Conflict(held[0]); err != nil && restore && x.r.URL.Query().Get("force") != "true" {
		return problem{http.StatusConflict, "changed_since", err.Error()}
	}
	turn := a.Turn(x.origin(authority.API), nil, nil)
	err = turn.Release(context.WithoutCancel(x.r.Context()), held, restore)
	_, endErr := turn.End()
	return errors.Join(err, endErr)
}
