package channel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"baihu/internal/agent"
	"baihu/internal/backoff"
)

// pieceWait lets the next piece of an album or of a long text arrive.
const pieceWait = time.Second

// fetcher takes the arrivals of one line to the inbox, in order.
type fetcher struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (b *bot) isFetching(line string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fetchers[line] != nil
}

func (b *bot) queue(a arrival) error {
	encoded, _ := json.Marshal(a)
	fresh, err := b.Store.Arrive(b.Name, b.line(a), a.Key, encoded)
	if fresh && err == nil {
		b.wakeFetcher(b.line(a))
	}
	return err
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

// cutIn reports whether a text is long enough to be a piece of a longer one. An app cuts at a break in the
// second half of a message, which it drops, or else at the limit.
func (k Kind) cutIn(text string) (cut bool, glue string) {
	if k.PasteLimit == 0 || len(text) < k.PasteLimit/2 {
		return false, ""
	}
	length := len(utf16.Encode([]rune(text)))
	if length < k.PasteLimit {
		glue = "\n"
	}
	return length >= k.PasteLimit/2, glue
}

// join adds the next piece of an album or of a long text, if that is what next is.
func (a *arrival) join(next arrival) bool {
	switch {
	case next.Sender != a.Sender || next.Forwarded != a.Forwarded || a.Edited || next.Edited:
		return false
	case a.Album != "" && next.Album == a.Album:
		a.Text, a.Attachments = paragraphs(a.Text, next.Text), append(a.Attachments, next.Attachments...)
	case a.Cut && len(next.Attachments) == 0 && next.Shared == "":
		a.Text += a.Glue + next.Text
	default:
		return false
	}
	a.Cut, a.Glue, a.Overheard = next.Cut, next.Glue, a.Overheard && next.Overheard
	return true
}

// next returns the first message of a line with its pieces, and the last one's ID. whole is set if no more can follow.
func (b *bot) next(line string) (joined arrival, last int64, whole bool, _ error) {
	waiting, err := b.Store.Arrivals(b.Name, line)
	for i, stored := range waiting {
		var a arrival
		if err := json.Unmarshal(stored.Message, &a); err != nil {
			return joined, 0, true, err
		}
		switch {
		case i == 0:
			joined, last = a, stored.ID
		case a.Overheard && a.Sender != joined.Sender: // Others talk in between.
		case joined.join(a):
			last = stored.ID
		default:
			return joined, last, true, nil
		}
	}
	return joined, last, joined.Edited || joined.Album == "" && !joined.Cut, err
}

// passOnNext takes the first message of a line to the inbox.
func (b *bot) passOnNext(ctx context.Context, line string) error {
	a, last, whole, err := b.next(line)
	for before := int64(0); !whole && last != before && backoff.Sleep(ctx, pieceWait); {
		before = last
		a, last, whole, err = b.next(line)
	}
	switch {
	case err != nil || last == 0:
		return err
	case a.Edited:
		err = b.tellOfEdit(ctx, a)
	case a.Overheard:
		err = ctx.Err() // The piece that addresses the bot may be yet to come.
	default:
		err = b.submitWithFiles(ctx, a)
	}
	if err == nil {
		_, err = b.Store.FinishArrivals(b.Name, line, last)
	}
	return err
}

// longestEdit leaves room for whatever else the model is to be told with the next message.
const longestEdit = 2000

// tellOfEdit runs nothing, and the new text is not the sender's word for where data may go (N6).
func (b *bot) tellOfEdit(ctx context.Context, a arrival) error {
	// The message itself may be the first of its conversation, and not be stored yet.
	for ctx.Err() == nil {
		turns, turnsErr := b.unfinished(a.Conversation)
		_, stored, err := b.Store.AudienceOf(a.Conversation)
		if err = errors.Join(err, turnsErr); err != nil {
			return err
		} else if stored || turns == 0 {
			text := strconv.Quote(a.Text)
			if utf8.RuneCountInString(text) > longestEdit {
				text = fmt.Sprintf("%.*s… (and more, which is left out)", longestEdit, text)
			}
			return b.Store.AddAside(a.Conversation, "[baihu: a message in this chat has been edited, and now reads "+text+"]\n")
		}
		backoff.Sleep(ctx, 50*time.Millisecond)
	}
	return ctx.Err()
}
