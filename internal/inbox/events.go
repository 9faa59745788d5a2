package inbox

import (
	"context"
	"errors"
	"io"

	"baihu/internal/agent"
	"baihu/internal/store"
)

// Event is something that happened in a turn. If none of its pointers is set, it is the turn's state.
type Event struct {
	Turn Turn
	// ReplyTo is the request's. It is not known while a turn is waiting.
	ReplyTo store.Address
	// Unsent is the request's, likewise.
	Unsent   bool
	Progress *agent.Event
	Message  *store.Message
	Approval *Approval
	// After is the ID of the last stored message when Progress happened.
	After int64
}

func (e Event) conversation() string {
	if e.Approval != nil {
		return e.Approval.Conversation
	}
	return e.Turn.Conversation
}

// All subscribes to every conversation, in place of the name of one.
const All = ""

// everyState lists the wide subscriptions. No conversation's name has a control character.
const everyState = "\x00"

// maxBacklogBytes is how far a subscriber can fall behind before it is dropped.
const maxBacklogBytes = 16 << 20

// ErrFellBehind ends a subscription that is not read.
var ErrFellBehind = errors.New("the events were not read in time")

// Subscription is a stream of events. No turn ever waits for its reader.
type Subscription struct {
	in *Inbox
	// list is where it is among the subscribers.
	list, conversation string
	// Ready has a value when Take has something to give.
	Ready   chan struct{}
	backlog []Event
	bytes   int
	ended   error
}

// Subscribe starts with what the database does not have: the reply that is streaming, and open
// approvals. The caller closes it.
func (in *Inbox) Subscribe(conversation string) *Subscription {
	return in.subscribe(conversation, conversation)
}

// SubscribeWidely adds the approvals and turn states of every other conversation. With "" for a name
// it gives only those.
func (in *Inbox) SubscribeWidely(conversation string) *Subscription {
	return in.subscribe(everyState, conversation)
}

func (in *Inbox) subscribe(list, conversation string) *Subscription {
	s := &Subscription{in: in, list: list, conversation: conversation, Ready: make(chan struct{}, 1)}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.subscribers[list] == nil {
		in.subscribers[list] = map[*Subscription]bool{}
	}
	in.subscribers[list][s] = true
	if q := in.queues[conversation]; q != nil && len(q.partial) > 0 {
		turn := Turn{ID: q.items[0].ID, Conversation: conversation, State: Running}
		s.add(Event{Turn: turn, After: q.after, Progress: &agent.Event{Kind: agent.TextEvent, Text: string(q.partial)}})
	}
	if q := in.queues[conversation]; q != nil && q.output.shown.Progress != nil {
		s.add(q.output.shown)
	}
	for _, open := range in.approvals {
		if s.wants(open.event) {
			s.add(open.event)
		}
	}
	if in.halted {
		s.end(io.EOF)
	}
	return s
}

// Take returns the events since it was last called, and an error once there will be no more.
func (s *Subscription) Take() ([]Event, error) {
	s.in.mu.Lock()
	defer s.in.mu.Unlock()
	events := s.backlog
	s.backlog, s.bytes = nil, 0
	return events, s.ended
}

// Next waits for events.
func (s *Subscription) Next(ctx context.Context) ([]Event, error) {
	select {
	case <-s.Ready:
		return s.Take()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.in.mu.Lock()
	defer s.in.mu.Unlock()
	if delete(s.in.subscribers[s.list], s); len(s.in.subscribers[s.list]) == 0 {
		delete(s.in.subscribers, s.list)
	}
}

func (s *Subscription) wants(event Event) bool {
	return s.list == All || s.conversation == event.conversation() || s.list == everyState && event.Progress == nil && event.Message == nil
}

func (s *Subscription) add(event Event) {
	if s.ended != nil {
		return
	}
	if s.bytes > maxBacklogBytes {
		s.end(ErrFellBehind)
		return
	}
	if s.backlog, s.bytes = append(s.backlog, event), s.bytes+16; event.Progress != nil {
		s.bytes += len(event.Progress.Text) + len(event.Progress.Diff)
	}
	s.end(nil)
}

// end wakes the reader, for the last time unless err is nil.
func (s *Subscription) end(err error) {
	s.ended = err
	select {
	case s.Ready <- struct{}{}:
	default:
	}
}

// publish needs in.mu.
func (in *Inbox) publish(event Event) {
	for _, name := range [...]string{event.conversation(), All, everyState} {
		for s := range in.subscribers[name] {
			if s.wants(event) {
				s.add(event)
			}
		}
	}
}

func (in *Inbox) endSubscriptions() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, subscriptions := range in.subscribers {
		for s := range subscriptions {
			s.end(io.EOF)
		}
	}
}

// progress turns what one running turn does into events.
type progress struct {
	in    *Inbox
	queue *queue
	// cancel ends the turn.
	cancel context.CancelCauseFunc
	// event has the fields that all of the turn's events share.
	event Event
	// helps is the conversation that a helper works for, which is where its questions are put.
	helps string
}

func (p progress) started(stored []store.Message) {
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	for _, message := range stored {
		p.queue.after = message.ID
	}
	p.in.publish(p.event)
}

func (p progress) observe(happened agent.Event) {
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	if happened.Kind == agent.TextEvent {
		p.queue.partial = append(p.queue.partial, happened.Text...)
	}
	if happened.Kind == agent.ResultEvent {
		p.queue.output.reset()
	}
	p.event.Progress, p.event.After = &happened, p.queue.after
	p.in.publish(p.event)
}

func (p progress) stored(message store.Message) {
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	p.queue.partial, p.queue.after = p.queue.partial[:0], message.ID
	p.event.Message = &message
	p.in.publish(p.event)
}
