package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"baihu/internal/app"
	"baihu/internal/effect"
	"baihu/internal/mcp"
)

// errOnlyLooking keeps a review from accepting anything.
var errOnlyLooking = errors.New("only looking")

// checkServices uses the MCP servers, the accounts and the search service as a turn would.
func (r *Report) checkServices(ctx context.Context, a *app.App) {
	turn := a.Turn(app.AtTerminal(), nil, nil)
	defer turn.End() //nolint:errcheck // It has changed nothing.
	for _, name := range slices.Sorted(maps.Keys(a.Config.MCP)) {
		err := turn.ReviewServer(ctx, name, func([]mcp.Definition, string) error { return errOnlyLooking })
		if errors.Is(err, errOnlyLooking) {
			err = nil
		}
		r.add("mcp", "the server "+name+" lists its tools", Fine, Failed, err)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Config.Mail)) {
		_, err := a.MailAccount(name).Check(ctx)
		r.add("mail", "the account "+name+" can read and send", Fine, Failed, err)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Config.Calendars)) {
		_, _, err := a.CalendarAccount(name).List(ctx, time.Now(), time.Now())
		r.add("calendar", "the account "+name+" lists its events", Fine, Failed, err)
	}
	if turn.HasSearch() {
		r.add("search", "the search service answers", Fine, Failed, effect.Use(ctx, turn, "web_search", effect.Search{Query: "weather"}, func(effect.Found) error { return nil }))
	}
}
