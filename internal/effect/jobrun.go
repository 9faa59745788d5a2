package effect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/autorun"
	"baihu/internal/backoff"
	"baihu/internal/changes"
	"baihu/internal/gate"
	"baihu/internal/job"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/sandbox"
)

// passingApprover lets a job ask only while the call that started it lasts, since nobody may be there afterwards.
type passingApprover struct {
	gate.Approver
	passed atomic.Bool
	asking sync.RWMutex
}

func (p *passingApprover) Approve(ctx context.Context, q gate.Question) (gate.Reply, error) {
	p.asking.RLock()
	defer p.asking.RUnlock()
	if p.passed.Load() {
		return gate.Reply{}, errors.New("a background job can ask only as it starts; reach the host once from a command in the foreground")
	}
	return p.Approver.Approve(ctx, q)
}

// pass waits for the question that is open.
func (p *passingApprover) pass() {
	p.passed.Store(true)
	p.asking.Lock()
	defer p.asking.Unlock()
}

// jobRun is a job with the turn that it has to itself, which is a change of its own for undo.
type jobRun struct {
	t       *Turn
	job     *job.Job
	changes atomic.Pointer[changes.Job]
	// planted counts how often each file has been held.
	planted map[string]int
}

func (r *jobRun) run(ctx context.Context, decision policy.Decision, command policy.RunCommand, timeout time.Duration) {
	line := r.t.line(decision, command, timeout, "its limit in the background")
	line.Started, line.BeforeChange = r.job.Runs, r.beforeChange
	running, stopTending := context.WithCancel(ctx)
	var tending sync.WaitGroup
	tending.Go(func() { r.tend(running) })
	status, err := line.Run(ctx, r.job, nil)
	stopTending()
	if tending.Wait(); r.changes.Load() != nil {
		held, endErr := r.changes.Load().End()
		r.announce(held)
		err = errors.Join(err, endErr)
	}
	if explanation := line.Explain(status); explanation != "" {
		r.job.Note(explanation)
	}
	for _, receipt := range r.t.gate.Receipts() { // There is no answer for them to go under (N5).
		r.tell(fmt.Sprintf("in the background job %d: %s", r.job.ID, receipt))
	}
	_, endErr := r.t.End()
	if outcome, heard := r.job.End(status, errors.Join(err, endErr)); !heard {
		r.tell(fmt.Sprintf("the background job %d (%.80s) has ended: %s", r.job.ID, r.job.Command, outcome))
	}
}

func (r *jobRun) beforeChange(ctx context.Context, pipeline *sandbox.Job) error {
	if r.changes.Load() == nil {
		begun, err := r.t.changes.Job(ctx)
		if err != nil {
			return err
		}
		r.changes.Store(begun)
	}
	c := r.changes.Load()
	pipeline.Witness, pipeline.Journal, pipeline.BeforeOverwrite = c.Witness, c.Journal, c.Checkpoint
	return nil
}

func (r *jobRun) tend(ctx context.Context) {
	for backoff.Sleep(ctx, tendInterval) {
		if !r.t.m.Board.IsPosted(r.job.ID) {
			r.job.Cancel(job.ErrStopped)
		} else if c := r.changes.Load(); c != nil {
			held, err := c.Tend()
			if r.announce(held); err != nil {
				r.job.Cancel(fmt.Errorf("it was ended, since its changes could not be watched: %w", err))
			}
		}
	}
}

// maxPlantings allows for a file that is caught while it is being written.
const maxPlantings = 3

// announce leaves what is held untold in the book, so that the owner's next turn asks about it.
func (r *jobRun) announce(held []autorun.Held) {
	for _, h := range held {
		if r.planted[h.Path]++; r.planted[h.Path] > maxPlantings {
			r.job.Cancel(fmt.Errorf("it was ended, since it keeps changing %s (C7)", h.Path))
		}
	}
	for _, notice := range autorun.Notices(held) {
		r.tell(fmt.Sprintf("in the background job %d: %s", r.job.ID, notice))
	}
}

// tell reaches the job's output, its chat if it has one, and the model with the conversation's next message.
func (r *jobRun) tell(text string) {
	r.t.tell([]string{text})
	if to := r.t.origin().ReplyTo; to.Channel != "" && r.t.m.Posted != nil {
		r.t.m.Posted(to)
	}
	if r.job.Conversation != "" {
		_ = r.t.m.Store.AddAside(r.job.Conversation, "[baihu: "+safetext.Escape(text)+"]\n") // The job tool still shows it.
	}
}
