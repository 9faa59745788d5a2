package inbox

import (
	"context"
	"slices"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/store"
)

// speaker is the same for two messages if one may be added to the other's turn. The zero value is nobody's.
type speaker struct{ authority.Origin }

func (r *Request) speaker() speaker {
	if !r.Steers || r.Guest {
		return speaker{}
	}
	origin := r.Origin
	if origin.From.Route == authority.API { // Every paired client is the owner.
		origin.From.ID = ""
	}
	return speaker{origin}
}

// steers reports whether a waiting item is for the running one's turn. It needs in.mu.
func (q *queue) steers(it *item) bool {
	return it != q.items[0] && it.speaker != speaker{} && it.speaker == q.items[0].speaker && it.ctx.Err() == nil
}

// Steers reports whether a message is waiting to be added to a turn that is still running, or has been.
func (in *Inbox) Steers(conversation string, id int64) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	q := in.queues[conversation]
	return q != nil && (slices.Contains(q.joined, id) || in.items[id] != nil && q.steers(in.items[id]))
}

// Waiting implements [agent.Steering].
func (p progress) Waiting() context.Context {
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	q := p.queue
	if q.quiet == nil || q.quiet.Err() != nil {
		q.quiet, q.interrupt = context.WithCancel(context.Background())
		if slices.ContainsFunc(q.items, q.steers) {
			q.interrupt()
		}
	}
	return q.quiet
}

// Take implements [agent.Steering].
func (p progress) Take(add func(agent.Input) error) {
	for it := p.nextSteering(); it != nil; it = p.nextSteering() {
		request, result := &Request{}, &Result{Joined: p.event.Turn.ID}
		if p.in.Store.InboxRequest(it.ID, request) != nil {
			continue
		}
		request.Unsent, it.request = true, request
		request.Complete = func(agent.Answer) *store.Completion { return it.complete(result) }
		if add(request.Input) != nil {
			it.request, it.completion = nil, nil // In a turn of its own, its sender hears what is wrong.
			continue
		}
		it.result = result
		p.in.announce(it)
		p.in.mu.Lock()
		p.in.drop(p.queue, it)
		p.in.mu.Unlock()
	}
}

// nextSteering gives each item once.
func (p progress) nextSteering() *item {
	p.in.mu.Lock()
	defer p.in.mu.Unlock()
	i := slices.IndexFunc(p.queue.items, p.queue.steers)
	if i < 0 {
		return nil
	}
	it := p.queue.items[i]
	it.speaker, p.queue.joined = speaker{}, append(p.queue.joined, it.ID)
	return it
}
