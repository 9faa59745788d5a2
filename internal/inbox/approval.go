package inbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"baihu/internal/agent"
	"baihu/internal/authority"
	"baihu/internal/gate"
	"baihu/internal/sorting"
	"baihu/internal/store"
)

// Approval is a question that a turn is waiting on. The daemon holds the action; a front end has only
// the ID to answer by, so it can approve nothing else, and nothing twice (A4).
type Approval struct {
	ID           string `json:"id"`
	Conversation string `json:"conversation"`
	gate.Question
	// Outcome is "" while it is open, and then "once", "conversation", "always", "bash", "no" or "expired".
	Outcome string `json:"outcome,omitempty"`
}

// The ways in which an answer can fail.
var (
	ErrNoApproval = errors.New("that question has been answered or has expired")
	ErrBadAnswer  = errors.New(`the answer must be "once", "no", or "conversation", "always" or "bash" where that is offered`)
)

// answerWords are the names of the gate's answers.
var answerWords = [...]string{gate.No: "no", gate.Once: "once", gate.Always: "always", gate.Bash: "bash", gate.Conversation: "conversation"}

type openApproval struct {
	event  Event
	answer chan gate.Reply
	// withdraw ends the turn, which asks again after the next start if it can.
	withdraw func()
}

// Approve implements [gate.Approver].
func (p progress) Approve(ctx context.Context, question gate.Question) (gate.Reply, error) {
	approval := Approval{ID: rand.Text(), Conversation: cmp.Or(p.helps, p.event.Turn.Conversation), Question: question}
	open := &openApproval{event: p.event, answer: make(chan gate.Reply, 1), withdraw: func() { p.cancel(agent.ErrShutdown) }}
	open.event.Approval = new(approval)
	in := p.in
	in.mu.Lock()
	if in.draining {
		in.mu.Unlock()
		open.withdraw()
		return gate.Reply{}, agent.ErrShutdown
	}
	in.approvals[approval.ID] = open
	in.publish(open.event)
	in.mu.Unlock()
	if question.Schedule != "" && in.ScheduleAsks != nil {
		in.ScheduleAsks()
	}

	select {
	case answer := <-open.answer:
		open.answer <- answer
	case <-ctx.Done():
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.approvals, approval.ID)
	answer, err := gate.Reply{}, context.Cause(ctx)
	if approval.Outcome = "expired"; len(open.answer) > 0 {
		answer, err = <-open.answer, nil
		approval.Outcome = answerWords[answer.Answer]
	}
	p.event.Approval = &approval
	in.publish(p.event)
	return answer, err
}

// Approver asks in a chat for work that is no message, and calls cancel if baihu stops first.
func (in *Inbox) Approver(chat store.Address, cancel context.CancelCauseFunc) gate.Approver {
	return progress{in: in, cancel: cancel, event: Event{Turn: Turn{Conversation: noConversation, State: Running}, ReplyTo: chat, Unsent: true}}
}

// noConversation stands where a question belongs to none.
const noConversation = "schedules"

// Approvals lists the open questions, oldest first.
func (in *Inbox) Approvals() []Approval {
	in.mu.Lock()
	defer in.mu.Unlock()
	approvals := []Approval{}
	for _, open := range in.approvals {
		approvals = append(approvals, *open.event.Approval)
	}
	sorting.By(approvals, func(a, b Approval) int { return a.Expires.Compare(b.Expires) })
	return approvals
}

// Decide answers a question. The caller has made sure that the answer is the owner's.
func (in *Inbox) Decide(id, word string, by authority.Sender) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	open, answer := in.approvals[id], gate.Answer(slices.Index(answerWords[:], word))
	switch {
	case open == nil:
		return ErrNoApproval
	case !open.event.Approval.Offers(answer):
		return ErrBadAnswer
	}
	delete(in.approvals, id)
	open.answer <- gate.Reply{Answer: answer, By: by}
	return nil
}
