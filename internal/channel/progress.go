package channel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"baihu/internal/agent"
	"baihu/internal/backoff"
	"baihu/internal/channel/markup"
	"baihu/internal/inbox"
	"baihu/internal/safetext"
	"baihu/internal/store"
)

const (
	// A quick answer needs no sign, and one that came late would outlast it.
	typingDelay = 300 * time.Millisecond
	// progressInterval keeps within Telegram's twenty messages a minute in a group.
	firstProgress, progressInterval = 1500 * time.Millisecond, 4 * time.Second
	longestSummary                  = 160
)

// activity is a running turn as its chat sees it.
type activity struct {
	end   context.CancelFunc
	steps int
	// progress is what the progress message should say, or nil.
	progress atomic.Pointer[string]
}

// watch follows the turns whose answers go to this channel.
func (b *bot) watch(events *inbox.Subscription) {
	running := map[int64]*activity{}
	for {
		batch, err := events.Next(b.ctx)
		for _, event := range batch {
			if event.ReplyTo.Channel == b.Name {
				b.follow(running, event)
			}
		}
		if err == nil {
			continue
		}
		events.Close()
		for id, a := range running {
			a.end()
			delete(running, id)
		}
		if !errors.Is(err, inbox.ErrFellBehind) {
			return
		}
		events = b.Inbox.Subscribe(inbox.All)
	}
}

func (b *bot) follow(running map[int64]*activity, event inbox.Event) {
	a := running[event.Turn.ID]
	if event.Turn.State == inbox.Done || event.Approval != nil {
		// While the owner is being asked, nothing is being typed.
		if delete(running, event.Turn.ID); a != nil {
			a.end()
		}
		if event.Approval == nil {
			return
		}
		if a = nil; event.Approval.Outcome == "" {
			b.openQuestion(event.ReplyTo.Chat, *event.Approval, event.Unsent)
			return
		}
		b.closeQuestion(*event.Approval)
	}
	if event.Unsent {
		return
	}
	if a == nil {
		a = b.startActivity(event.ReplyTo.Chat)
		running[event.Turn.ID] = a
	}
	switch happened := event.Progress; {
	case happened == nil:
	case happened.Kind == agent.CallEvent:
		a.steps++
		b.setProgress(a, fmt.Sprintf("⏳ Step %d: ", a.steps), fmt.Sprintf("%.40s %s", happened.Tool, happened.Text))
	case happened.ForChat:
		b.setProgress(a, "⏳ ", happened.Text)
	case happened.Posted:
		b.Outbox.Wake(event.ReplyTo)
	}
}

// acknowledge says that a message will steer the running turn, unless that is about to end anyway.
func (b *bot) acknowledge(a arrival, id int64) {
	if !b.Inbox.Steers(a.Conversation, id) {
		return
	}
	b.tasks.Go(func() {
		if !backoff.Sleep(b.ctx, typingDelay) || !b.Inbox.Steers(a.Conversation, id) {
			return
		}
		if err := b.sayOnce(a.Message, "👌 "+agent.SteeringNoted); err != nil {
			b.Log.Warn("a message could not be acknowledged", "error", err)
		}
	})
}

func (b *bot) setProgress(a *activity, label, text string) {
	summary := safetext.Escape(fmt.Sprintf("%.*s", longestSummary, strings.Join(strings.Fields(text), " ")))
	line := markup.Line{{Text: label}, {Text: summary, Marks: markup.Code}}
	a.progress.Store(&b.Dialect.Split([]markup.Line{line}, b.Limit)[0])
}

func (b *bot) startActivity(chat string) *activity {
	ctx, end := context.WithCancel(b.ctx)
	a := &activity{end: end}
	b.tasks.Go(func() {
		if !backoff.Sleep(ctx, typingDelay) {
			return
		}
		if b.editor != nil {
			b.tasks.Go(func() { b.showProgress(ctx, chat, a) })
		}
		b.mu.Lock()
		id := b.latest[chat]
		b.mu.Unlock()
		b.Service.Typing(ctx, chat, id)
	})
	return a
}

const progressNotes = "progress"

// showProgress keeps one message up to date, and removes it at the end.
func (b *bot) showProgress(ctx context.Context, chat string, a *activity) {
	var id string
	var shown *string
	for wait := firstProgress; backoff.Sleep(ctx, wait); {
		text := a.progress.Load()
		if text == shown {
			continue
		}
		var err error
		if wait = progressInterval; id != "" {
			err = b.editor.Edit(ctx, chat, id, *text)
		} else if id, err = b.sendProgress(chat, *text); err != nil {
			id = ""
		}
		if err == nil {
			shown = text
		}
	}
	if id != "" {
		b.removeProgress(chat + " " + id)
	}
}

// sendProgress is not cut short by the end of the turn, which would leave a message with no known ID.
func (b *bot) sendProgress(chat, text string) (string, error) {
	defer b.takeFloor(chat)()
	id, err := b.Service.Send(b.ctx, chat, Outgoing{Text: text})
	if err == nil {
		_ = b.Store.SetMark(store.MarkKey{Channel: b.Name, Kind: progressNotes, Name: chat + " " + id}, "shown") // It matters only after a crash.
	}
	return id, err
}

func (b *bot) removeProgress(note string) {
	chat, id, _ := strings.Cut(note, " ")
	err := b.tidy(func(ctx context.Context) error {
		return persist(ctx, fetchAttempts, func() error { return b.editor.Delete(ctx, chat, id) })
	})
	if err == nil || b.ctx.Err() == nil {
		_ = b.Store.SetMark(store.MarkKey{Channel: b.Name, Kind: progressNotes, Name: note}, "")
	}
}

// removeOldProgress clears up after a crash.
func (b *bot) removeOldProgress() error {
	notes, err := b.Store.MarkNames(b.Name, progressNotes)
	for _, note := range notes {
		b.tasks.Go(func() { b.removeProgress(note) })
	}
	return err
}
