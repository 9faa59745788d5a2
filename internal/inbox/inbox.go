// Package inbox holds every message that a front end of the daemon has accepted until it is answered
// (R3). Turns run in order within a conversation and side by side across conversations.
package inbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/store"
)

// How many messages can wait or run, in one conversation and in all.
const (
	MaxPerConversation = 100
	MaxUnfinished      = 5000
)

// The ways in which [Inbox.Submit] turns a message away. It has not been stored.
var (
	ErrConversationFull = fmt.Errorf("%d messages are waiting in this conversation already", MaxPerConversation)
	ErrFull             = fmt.Errorf("%d messages are waiting already", MaxUnfinished)
	ErrKeyReused        = errors.New("the idempotency key was used for a different message")
)

// Request is a message and what is to become of its answer. Its JSON form is stored.
type Request struct {
	agent.Input
	// CanAsk is set if the owner will see a question. Otherwise to ask is to refuse.
	CanAsk bool `json:"can_ask,omitempty"`
	// Steers is set if a person wrote it by hand. It then joins a turn of theirs that is running, and later ones join its own.
	Steers bool `json:"steers,omitempty"`
	// Unsent is set if only questions and notices go to the chat, and the result is for whoever submitted it.
	Unsent bool `json:"unsent,omitempty"`
}

// Key makes a second delivery of a message harmless. The zero Key is none.
type Key struct {
	// Name must be unique among all senders.
	Name string
	// Content, if set, must be the same in a repeat.
	Content []byte
}

// Options are an inbox's links to the rest of the daemon.
type Options struct {
	Store *store.Store
	Log   *slog.Logger
	// Answer runs a turn with the configuration in force.
	Answer func(context.Context, agent.Input) (agent.Answer, error)
	// Redact removes secrets from the text of an error.
	Redact func(string) string
	// Finished hears of each result once it is stored, with the reply that was put in the outbox, if any.
	Finished func(Turn, *store.Delivery)
	// ScheduleAsks, which may be nil, hears that a schedule's run has begun to wait for an answer.
	ScheduleAsks func()
}

// Inbox is safe for concurrent use.
type Inbox struct {
	Options
	workers sync.WaitGroup

	mu     sync.Mutex
	queues map[string]*queue
	// items are the unfinished ones, and arriving counts those being stored, by conversation.
	items       map[int64]*item
	arriving    map[string]arrivals
	subscribers map[string]map[*Subscription]bool
	approvals   map[string]*openApproval
	// draining refuses new messages, and halted starts no more turns.
	draining, halted bool
}

// arrivals are the messages of a conversation that are being stored.
type arrivals struct {
	count int
	// last is closed once the latest of them has been queued or has failed.
	last chan struct{}
}

// queue is a conversation that has unfinished items. The first is running.
type queue struct {
	items []*item
	// partial is the text of the reply that is streaming, which follows the stored message after.
	partial []byte
	after   int64
	output  output
	// quiet, which may be nil, is ended by interrupt when a message comes that steers the running turn.
	quiet     context.Context
	interrupt context.CancelFunc
	// joined are the IDs of those that it has been offered.
	joined []int64
}

type item struct {
	store.InboxItem
	// request is nil if it has to be read from the database.
	request *Request
	origin  authority.Origin
	speaker speaker
	// isReport is set for a background helper's, whose work is done.
	isReport bool
	// isUnattended is set for a helper's or a schedule's, which can last for a day.
	isUnattended bool
	ctx          context.Context
	cancel       context.CancelCauseFunc
	done         chan struct{}
	// end closes done, and may be called again.
	end    func()
	result *Result
	// completion is the result in its stored form, once that has been made.
	completion *store.Completion
}

// Open starts the turns that an earlier run left unfinished.
func Open(options Options) (*Inbox, error) {
	in := &Inbox{
		Options: options, queues: map[string]*queue{}, items: map[int64]*item{}, arriving: map[string]arrivals{},
		subscribers: map[string]map[*Subscription]bool{}, approvals: map[string]*openApproval{},
	}
	unfinished, err := options.Store.RestartInbox()
	in.mu.Lock() // No turn begins before the messages that steer it are there.
	defer in.mu.Unlock()
	for _, stored := range unfinished {
		request := &Request{}
		if options.Store.InboxRequest(stored.ID, request) != nil {
			request = nil // Its turn meets the error, and fails alone.
		}
		in.enqueue(stored, request)
	}
	return in, err
}

// Submit returns the ID of the message's turn once the message is on the disk. For a repeat, that is
// the ID of the first delivery, and nothing new runs.
func (in *Inbox) Submit(request Request, key Key) (id int64, repeat bool, _ error) {
	// No secret may reach the disk, even for the time that the message waits.
	request.Typed, request.Attached = in.Redact(request.Typed), in.Redact(request.Attached)
	for i := range request.Earlier {
		request.Earlier[i].Text = in.Redact(request.Earlier[i].Text)
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return 0, false, err
	}
	stored := store.InboxItem{Conversation: request.Conversation, Key: key.Name}
	if key.Name != "" {
		sum := sha256.Sum256(key.Content)
		stored.Digest = hex.EncodeToString(sum[:16])
	}
	digest := stored.Digest
	repeat, err = in.accept(&stored, encoded, &request)
	if err == nil && stored.Digest != digest {
		err = ErrKeyReused
	}
	return stored.ID, repeat, err
}

// accept queues a conversation's messages in the order of their IDs, which is that of a restart too.
func (in *Inbox) accept(stored *store.InboxItem, encoded []byte, request *Request) (repeat bool, _ error) {
	name, done := stored.Conversation, make(chan struct{})
	in.mu.Lock()
	if err := in.room(name); err != nil {
		in.mu.Unlock()
		return false, err
	}
	before := in.arriving[name]
	in.arriving[name] = arrivals{before.count + 1, done}
	finish := in.Store.Accept(stored, encoded)
	in.mu.Unlock()

	repeat, err := finish()
	if before.last != nil {
		<-before.last
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if err == nil && !repeat {
		in.enqueue(*stored, request)
	}
	close(done)
	if now := in.arriving[name]; now.count > 1 {
		in.arriving[name] = arrivals{now.count - 1, now.last}
	} else {
		delete(in.arriving, name)
	}
	return repeat, err
}

// room needs in.mu.
func (in *Inbox) room(conversation string) error {
	waiting := in.arriving[conversation].count
	if q := in.queues[conversation]; q != nil {
		waiting += len(q.items)
	}
	switch {
	case in.draining:
		return agent.ErrShutdown
	case waiting >= MaxPerConversation:
		return ErrConversationFull
	case len(in.items)+len(in.arriving) >= MaxUnfinished:
		return ErrFull
	}
	return nil
}

// enqueue needs in.mu.
func (in *Inbox) enqueue(stored store.InboxItem, request *Request) {
	it := &item{InboxItem: stored, done: make(chan struct{})}
	if request != nil {
		it.origin, it.speaker, it.isReport = request.Origin, request.speaker(), request.Report != ""
		it.isUnattended = request.Helper != nil || request.From.Route == authority.Schedule
	}
	it.end = sync.OnceFunc(func() { close(it.done) })
	it.ctx, it.cancel = context.WithCancelCause(context.Background())
	if in.halted {
		return
	}
	q := in.queues[it.Conversation]
	if q == nil {
		// Only a request that runs at once is kept in memory.
		q, it.request = &queue{}, request
		in.queues[it.Conversation] = q
		in.workers.Go(func() { in.work(q, it) })
	}
	q.items, in.items[it.ID] = append(q.items, it), it
	if q.quiet != nil && q.steers(it) {
		q.interrupt()
	}
	in.publish(Event{Turn: Turn{ID: it.ID, Conversation: it.Conversation, State: Waiting}})
}

// Turn returns the state of a turn.
func (in *Inbox) Turn(id int64) (_ Turn, found bool, _ error) {
	stored, found, err := in.Store.InboxItem(id)
	if !found {
		return Turn{}, false, err
	}
	turn, err := turnOf(stored)
	return turn, true, err
}

// LatestTurns returns a conversation's unfinished turns and the last one that finished, oldest first.
func (in *Inbox) LatestTurns(conversation string) ([]Turn, error) {
	items, err := in.Store.LatestInboxItems(conversation)
	var turns []Turn
	for _, stored := range items {
		turn, err := turnOf(stored)
		if err != nil {
			return nil, err
		}
		turns = append(turns, turn)
	}
	return turns, err
}

// Wait returns a turn's result. If the daemon stops first, the error is [agent.ErrShutdown], and the
// turn runs after the next start.
func (in *Inbox) Wait(ctx context.Context, id int64) (*Result, error) {
	in.mu.Lock()
	it := in.items[id]
	in.mu.Unlock()
	if it != nil {
		select {
		case <-it.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if it.result != nil {
			return it.result, nil
		}
	}
	turn, _, err := in.Turn(id)
	if err == nil && turn.Result == nil {
		err = agent.ErrShutdown
	}
	return turn.Result, err
}

// Stop ends a conversation's running turn and drops those that wait, or with a non-zero only, just
// that turn. It returns how many there were. A helper's report is never dropped.
func (in *Inbox) Stop(conversation string, only int64) int {
	var stopped []*item
	in.mu.Lock()
	if q := in.queues[conversation]; q != nil {
		for _, it := range q.items {
			if (only == 0 || it.ID == only) && !it.isReport {
				stopped = append(stopped, it)
			}
		}
	}
	in.mu.Unlock()
	if len(stopped) == 0 {
		return 0
	}
	if err := in.Store.StopInbox(conversation, stopped[0].ID, stopped[len(stopped)-1].ID); err != nil {
		in.Log.Error("a stop could not be recorded", "error", err)
	}
	// The last first, so that none starts when the one before it ends.
	for i := range stopped {
		stopped[len(stopped)-1-i].cancel(ErrStopped)
	}
	return len(stopped)
}

// StopFrom stops every turn whose origin matches, running or waiting.
func (in *Inbox) StopFrom(matches func(origin authority.Origin, isUnattended bool) bool) {
	var stopped []*item
	in.mu.Lock()
	for _, q := range in.queues {
		stopped = append(stopped, q.items...)
	}
	in.mu.Unlock()
	for _, it := range slices.Backward(stopped) {
		if matches(it.origin, it.isUnattended) {
			in.Stop(it.Conversation, it.ID)
		}
	}
}

// Load returns how many turns are running, and how many wait behind them.
func (in *Inbox) Load() (running, waiting int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.queues), len(in.items) - len(in.queues)
}

// Drain refuses new messages and lets the accepted ones finish until ctx ends. What is left then runs
// after the next start. Every subscription has ended when it returns.
func (in *Inbox) Drain(ctx context.Context) {
	in.mu.Lock()
	in.draining = true
	var unfinished []*item
	for _, it := range in.items {
		unfinished = append(unfinished, it)
	}
	for _, open := range in.approvals {
		open.withdraw()
	}
	in.mu.Unlock()
	for _, it := range unfinished {
		select {
		case <-it.done:
		case <-ctx.Done():
		}
	}
	in.mu.Lock()
	in.halted = true
	for _, it := range in.items {
		it.cancel(agent.ErrShutdown)
	}
	in.mu.Unlock()
	in.workers.Wait()
	in.endSubscriptions()
}
