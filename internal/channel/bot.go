package channel

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"baihu/internal/authority"
	"baihu/internal/backoff"
	"baihu/internal/channel/api"
	"baihu/internal/config"
	"baihu/internal/effect"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/inbox"
	"baihu/internal/outbox"
	"baihu/internal/store"
)

// Options are a channel's links to the rest of the daemon.
type Options struct {
	Kind
	Service Service
	Store   *store.Store
	Inbox   *inbox.Inbox
	Outbox  *outbox.Outbox
	Relay   *Relay
	Dialer  *egress.Dialer
	Log     *slog.Logger
	Redact  func(string) string
	// Config returns the configuration that is in force at this moment.
	Config func() *config.Config
	// Models returns the model and its fallbacks, unless the day's budget is used up.
	Models func() ([]config.Model, error)
	// Turn starts one that has no model, for what a person does with a command.
	Turn func(authority.Origin) (_ *effect.Turn, release func())
	// FileInForce is false while a fault in config.toml keeps an earlier configuration in force.
	FileInForce func() bool
	// Health hears of a problem or, if that is nil, of what the channel is doing.
	Health func(problem error, detail string)
}

// bot is a running channel.
type bot struct {
	Options
	// editor is nil if the service is none.
	editor Editor
	ctx    context.Context
	tasks  sync.WaitGroup

	mu sync.Mutex
	// hangUp ends the connection of the moment.
	hangUp   context.CancelCauseFunc
	fetchers map[string]*fetcher
	// questions are by their ID.
	questions map[string]*question
	// latest is the ID of the newest message of each chat.
	latest map[string]string
	// speaking holds the chats that a message of several parts is going to.
	speaking map[string]chan struct{}
}

// Run serves a channel until ctx ends. Replies keep going out while the connection is down.
func Run(ctx context.Context, options Options) error {
	ctx, cancel := context.WithCancelCause(ctx)
	b := &bot{
		Options: options, ctx: ctx, hangUp: func(error) {}, fetchers: map[string]*fetcher{},
		questions: map[string]*question{}, latest: map[string]string{}, speaking: map[string]chan struct{}{},
	}
	defer b.tasks.Wait()
	defer cancel(nil)
	b.editor, _ = b.Service.(Editor)
	b.Log = b.Log.With("channel", b.Name)
	for _, flaw := range b.Flaws(b.allowed()) {
		b.Log.Warn(flaw)
	}
	lines, err := b.Store.WaitingLines(b.Name)
	if err = errors.Join(err, b.removeOldProgress()); err != nil {
		return err
	}
	events := b.Inbox.Subscribe(inbox.All)
	b.tasks.Go(func() { b.watch(events) })
	b.tasks.Go(func() { cancel(b.Outbox.Serve(ctx, b.Name, b.deliver)) })
	for _, line := range lines {
		b.wakeFetcher(line)
	}
	b.keepListening()
	return context.Cause(ctx)
}

func (b *bot) keepListening() {
	_ = backoff.Retry(b.ctx, b.listen, func(f backoff.Failure) (time.Duration, bool) { // Only b.ctx ends it.
		if errors.Is(f.Err, ErrReconnect) && f.Streak == 1 {
			return 0, true
		}
		b.Health(Advise(b.Name, f.Err), "")
		return max(f.Wait, api.FailureOf(f.Err).Wait), true
	})
}

// listen returns why one connection ended, which is never nil.
func (b *bot) listen() error {
	ctx, hangUp := context.WithCancelCause(b.ctx)
	b.mu.Lock()
	b.hangUp = hangUp
	b.mu.Unlock()
	hangUp(b.Service.Listen(ctx, b))
	return context.Cause(ctx)
}

// persist tries a call again while its failure may pass.
func persist(ctx context.Context, attempts int, call func() error) error {
	return backoff.Retry(ctx, call, func(f backoff.Failure) (time.Duration, bool) {
		failure := api.FailureOf(f.Err)
		return max(f.Wait, failure.Wait), f.Attempt < attempts && failure.Kind == api.Passing && !errors.Is(f.Err, api.ErrTooLarge)
	})
}

// Advise adds the way out to the refusal of a credential.
func Advise(name string, err error) error {
	if api.FailureOf(err).Kind == api.Unauthorized {
		return hint.With(err, "the token is wrong, expired or revoked; run `baihu channel add %s` with a new one", name)
	}
	return err
}

// Ready implements [Listener].
func (b *bot) Ready(detail string) { b.Health(nil, detail) }

func (b *bot) allowed() []string { return b.Config().Channel(b.Name).Allowed }

func (b *bot) address(chat string) store.Address { return store.Address{Channel: b.Name, Chat: chat} }

// say sends Markdown of baihu's own through the outbox.
func (b *bot) say(chat, text string) error {
	return b.Outbox.Post(&store.Delivery{To: b.address(chat), Content: store.Content{Text: b.Redact(text)}})
}

// tidy runs a last call to the service, even if the channel is stopping.
func (b *bot) tidy(call func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(b.ctx))
	defer cancel()
	defer context.AfterFunc(b.ctx, func() { time.AfterFunc(time.Second, cancel) })()
	return call(ctx)
}
