package channel

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"

	"baihu/internal/agent"
	"baihu/internal/backoff"
)

// albumWait lets the rest of an album arrive.
const albumWait = time.Second

// fetcher takes the arrivals of one line to the inbox, in order.
type fetcher struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (b *bot) wakeFetcher(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fetchers[line] != nil {
		return
	}
	ctx, cancel := context.WithCancel(b.ctx)
	f := &fetcher{cancel, make(chan struct{})}
	b.fetchers[line] = f
	b.tasks.Go(func() {
		defer close(f.done)
		defer cancel()
		for b.hasArrivals(ctx, line) {
			err := backoff.Retry(ctx, func() error { return b.passOnNext(ctx, line) }, func(f backoff.Failure) (time.Duration, bool) {
				if errors.Is(f.Err, agent.ErrShutdown) {
					return 0, false
				}
				b.Log.Error("a message could not be passed on", "error", f.Err)
				return f.Wait, true
			})
			if err != nil {
				<-ctx.Done() // The rest waits for the next start.
			}
		}
	})
}

// hasArrivals retires the line's fetcher if it has no more to do.
func (b *bot) hasArrivals(ctx context.Context, line string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if waiting, err := b.Store.Arrivals(b.Name, line); ctx.Err() == nil && (len(waiting) > 0 || err != nil) {
		return true
	}
	delete(b.fetchers, line)
	return false
}

func (b *bot) dropArrivals(line string) (bool, error) {
	b.mu.Lock()
	f := b.fetchers[line]
	b.mu.Unlock()
	if f == nil {
		return false, nil
	}
	f.cancel()
	<-f.done
	return b.Store.FinishArrivals(b.Name, line, math.MaxInt64)
}

// next returns the first arrival of a line, joined with the rest of its album, and the last one's ID.
func (b *bot) next(line string) (joined arrival, last int64, _ error) {
	waiting, err := b.Store.Arrivals(b.Name, line)
	for i, stored := range waiting {
		var a arrival
		if err := json.Unmarshal(stored.Message, &a); err != nil {
			return joined, 0, err
		}
		switch {
		case i == 0:
			joined = a
		case a.Album == "" || a.Album != joined.Album || a.Sender != joined.Sender || a.Forwarded != joined.Forwarded:
			return joined, last, nil
		default:
			joined.Text, joined.Attachments = paragraphs(joined.Text, a.Text), append(joined.Attachments, a.Attachments...)
		}
		last = stored.ID
	}
	return joined, last, err
}

// passOnNext takes the first arrival of a line to the inbox.
func (b *bot) passOnNext(ctx context.Context, line string) error {
	a, last, err := b.next(line)
	if a.Album != "" && backoff.Sleep(ctx, albumWait) {
		a, last, err = b.next(line)
	}
	if err != nil || last == 0 {
		return err
	}
	if err := b.submitWithFiles(ctx, a); err != nil {
		return err
	}
	_, err = b.Store.FinishArrivals(b.Name, line, last)
	return err
}
