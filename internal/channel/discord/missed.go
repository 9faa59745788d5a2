package discord

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/channel/api"
	"baihu/internal/sorting"
)

// A new session gets nothing that was sent before it, so this much is fetched.
const (
	missedChats, missedPages, pageLength = 50, 10, 100
	oldestMissed                         = 7 * 24 * time.Hour
)

// fetch tries again while a failure may pass.
func (s *Service) fetch(ctx context.Context, path string, result any) error {
	return backoff.Retry(ctx, func() error { return s.call(ctx, http.MethodGet, path, api.Request{}, result) }, func(f backoff.Failure) (time.Duration, bool) {
		return f.Wait, f.Attempt < 3 && api.FailureOf(f.Err).Kind == api.Passing
	})
}

// compareIDs puts the older first.
func compareIDs(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// position is the last message that was taken from a chat. guild is "" for a direct one.
type position struct{ chat, last, guild string }

// noteMissed adds the chats that were used last to those that are behind. One that still is keeps its older position.
func (c *connection) noteMissed() error {
	stored, err := c.listener.Positions()
	for _, p := range c.behind {
		stored[p.chat] = p.last + " " + p.guild
	}
	c.behind = nil
	for chat, text := range stored {
		last, guild, _ := strings.Cut(text, " ")
		c.behind = append(c.behind, position{chat, last, guild})
	}
	sorting.By(c.behind, func(a, b position) int { return compareIDs(b.last, a.last) })
	c.behind = c.behind[:min(len(c.behind), missedChats)]
	return err
}

// catchUp leaves the chats that cannot be read now for the next connection.
func (c *connection) catchUp(ctx context.Context) error {
	for _, p := range slices.Clone(c.behind) {
		missed, err := c.missedIn(ctx, p)
		if err != nil && api.FailureOf(err).Kind != api.Rejected {
			continue
		}
		for _, m := range slices.Backward(missed) {
			// Only an event says which server a message is from, and without one it would pass for private (H5).
			m.Guild = p.guild
			if err := c.receive(ctx, m, false); err != nil {
				return err
			}
		}
		c.behind = slices.DeleteFunc(c.behind, func(other position) bool { return other == p })
	}
	return nil
}

// missedIn returns the newest first.
func (c *connection) missedIn(ctx context.Context, p position) (missed []message, _ error) {
	query := url.Values{"limit": {strconv.Itoa(pageLength)}}
	for range missedPages {
		var page []message
		if err := c.fetch(ctx, messagesIn(p.chat)+"?"+query.Encode(), &page); err != nil {
			return nil, err
		}
		for _, m := range page {
			if compareIDs(m.ID, p.last) <= 0 || !m.Sent.IsZero() && time.Since(m.Sent) > oldestMissed {
				return missed, nil
			}
			missed = append(missed, m)
			query.Set("before", m.ID)
		}
		if len(page) < pageLength {
			break
		}
	}
	return missed, nil
}
