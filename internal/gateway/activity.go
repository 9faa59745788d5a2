package gateway

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"baihu/internal/app"
	"baihu/internal/authority"
	"baihu/internal/checkpoint"
	"baihu/internal/effect"
	"baihu/internal/store"
)

func (g *Gateway) listRecords(x *exchange) error {
	query := x.r.URL.Query()
	before, beforeErr := x.number("before", 0, math.MaxInt64)
	limit, limitErr := x.number("limit", usualPage, largestPage)
	if err := errors.Join(beforeErr, limitErr); err != nil {
		return err
	}
	filter := store.RecordFilter{
		Turn: query.Get("turn"), Conversation: query.Get("conversation"), Tool: query.Get("tool"),
		Outcome: store.Outcome(query.Get("outcome")), From: query.Get("from"), Text: query.Get("search"), Before: before,
	}
	if !slices.Contains([]store.Outcome{"", store.Allowed, store.Approved, store.Refused, store.Noted}, filter.Outcome) {
		return badRequest("outcome is allowed, approved, refused or noted")
	}
	if since := query.Get("since"); since != "" && filter.Since.UnmarshalText([]byte(since)) != nil {
		return badRequest("since must be a time such as %s", time.Now().UTC().Format(time.RFC3339))
	}
	records, err := g.store.Records(filter, int(limit))
	return sendList(x, "records", records, err)
}

func listChanges(x *exchange, a *app.App) error {
	changes, err := a.Undoable(x.r.Context())
	return sendList(x, "changes", changes, err)
}

// diffPageBytes ends a page of a diff early, after the file that passes it.
const diffPageBytes = 1 << 20

func getDiff(x *exchange, a *app.App) error {
	skip, limit, err := x.page()
	if err != nil {
		return err
	}
	change, diffs, err := a.Diff(x.r.Context(), checkpoint.Which{Turn: x.r.PathValue("turn")})
	if err != nil {
		return err
	}
	page, count := diffs[min(skip, len(diffs)):], 0
	for size := 0; count < min(limit, len(page)) && size < diffPageBytes; count++ {
		size += len(page[count].Patch)
	}
	return x.send(http.StatusOK, struct {
		Change store.Change          `json:"change"`
		Diffs  []checkpoint.FileDiff `json:"diffs"`
		Total  int                   `json:"total"`
	}{change, page[:count], len(diffs)})
}

func (g *Gateway) undo(x *exchange) error {
	var request struct {
		OnConflict checkpoint.OnConflict `json:"on_conflict"`
	}
	if _, err := g.readJSON(x, &request); err != nil {
		return err
	}
	if !slices.Contains([]checkpoint.OnConflict{checkpoint.Stop, checkpoint.Keep, checkpoint.Overwrite}, request.OnConflict) {
		return badRequest(`"on_conflict" is "keep" or "overwrite"`)
	}
	a, release := g.daemon.App()
	defer release()
	// A connection that drops must not leave the workspace half restored.
	report, err := a.Turn(x.origin(authority.API), nil, nil).Undo(context.WithoutCancel(x.r.Context()),
		checkpoint.Request{Which: checkpoint.Which{Turn: x.r.PathValue("turn")}, OnConflict: request.OnConflict})
	if _, conflict := errors.AsType[checkpoint.ConflictError](err); conflict {
		return problem{http.StatusConflict, "changed_since", err.Error()}
	} else if errors.Is(err, effect.ErrNotTakenBack) {
		return problem{http.StatusBadGateway, "not_all_undone",
			fmt.Sprintf("%d change(s) undone, and %s; undo again for what is left", report.Restored+len(report.Outside), a.Redactor.Redact(err.Error()))}
	} else if err != nil {
		return err
	}
	return x.send(http.StatusOK, report)
}
