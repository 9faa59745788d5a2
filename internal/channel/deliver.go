package channel

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"baihu/internal/channel/api"
	"baihu/internal/channel/markup"
	"baihu/internal/outbox"
	"baihu/internal/store"
)

// deliver is the channel's [outbox.Sender].
func (b *bot) deliver(ctx context.Context, d store.Delivery, sent func(parts int) error) error {
	defer b.takeFloor(d.To.Chat)()
	b.overtake(d.To.Chat, func(q *question) bool { return q.unprompted && q.shown.Load() })
	err := b.sendParts(ctx, d, sent)
	switch failure := api.FailureOf(err); {
	case err == nil:
		return nil
	case failure.Kind == api.Closed:
		return outbox.Hold(err)
	case failure.Kind == api.Rejected:
		notice := "A message could not be sent: "
		if d.FileName != "" {
			notice = d.FileName + " could not be sent: "
		}
		_, _ = b.Service.Send(ctx, d.To.Chat, Outgoing{Text: b.oneLine("⚠️ " + notice + b.Redact(err.Error()))}) // The chat itself may be gone.
		return outbox.Permanent(err)
	case failure.Kind == api.Unauthorized:
		// A connection can outlive its token. A new one cannot, so the channel shows the cause.
		b.mu.Lock()
		b.hangUp(err)
		b.mu.Unlock()
		return err
	default:
		return outbox.RetryAfter(err, failure.Wait)
	}
}

func (b *bot) sendParts(ctx context.Context, d store.Delivery, sent func(parts int) error) error {
	parts := b.Dialect.Split(markup.Parse(d.Text), b.Limit)
	if d.FileName != "" {
		parts = append([]string{""}, parts...)
	} else if len(parts) == 0 {
		parts = b.Dialect.Split(markup.Plain(d.Text), b.Limit)
	}
	for i := d.PartsSent; i < len(parts); i++ {
		// The time tells it from the same ID in another database.
		ref := fmt.Sprintf("%d.%d.%s", d.ID, i, strconv.FormatInt(d.Time.UnixMilli(), 36))
		var err error
		if i == 0 && d.FileName != "" {
			err = b.sendFile(ctx, d, ref)
		} else {
			_, err = b.Service.Send(ctx, d.To.Chat, Outgoing{Text: parts[i], Ref: ref})
		}
		if err == nil && i+1 < len(parts) {
			err = sent(i + 1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bot) sendFile(ctx context.Context, d store.Delivery, ref string) error {
	data, found, err := b.Store.DeliveryFile(d.ID)
	if err != nil {
		return err
	}
	if !found {
		return &api.Failure{Kind: api.Rejected, Message: "it is no longer kept"}
	}
	return b.Service.SendFile(ctx, d.To.Chat, File{Name: d.FileName, Data: data, Ref: ref})
}

// Bounced implements [Listener].
func (b *bot) Bounced(key, ref string, cause error) error {
	if fresh, err := b.Store.Arrive(b.Name, "", b.Name+" bounced "+key, nil); !fresh || err != nil {
		return err
	}
	state := store.Failed
	if api.FailureOf(cause).Kind == api.Closed {
		state = store.Held
	}
	b.Log.Warn("a message did not arrive", "state", state, "error", cause)
	fields := append(strings.Split(ref, "."), "")
	id, idErr := strconv.ParseInt(fields[0], 10, 64)
	part, partErr := strconv.Atoi(fields[1])
	if errors.Join(idErr, partErr) != nil {
		return nil // It was a question or a notice, which is not kept.
	}
	return b.Store.Undeliver(b.Name, id, part, state, cause.Error())
}

// takeFloor keeps the parts of one message together. Above all, nothing that a model wrote may come
// between a question and its buttons.
func (b *bot) takeFloor(chat string) (release func()) {
	for {
		b.mu.Lock()
		busy := b.speaking[chat]
		if busy == nil {
			break
		}
		b.mu.Unlock()
		<-busy
	}
	defer b.mu.Unlock()
	done := make(chan struct{})
	b.speaking[chat] = done
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.speaking, chat)
		close(done)
	}
}

// oneLine marks up a short text of baihu's own.
func (b *bot) oneLine(text string) string {
	return b.Dialect.Split(markup.Plain(text), b.Limit)[0]
}
