// Package job keeps the commands that run in the background: their output, their ports and their end.
package job

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"baihu/internal/authority"
	"baihu/internal/sandbox"
)

// Lifetime is how long a job runs at most.
const Lifetime = 12 * time.Hour

// maxKeptBytes is how much of the end of its output a job keeps.
const maxKeptBytes = 1 << 20

// ErrStopped is the cause when somebody has stopped a job.
var ErrStopped = errors.New("it was stopped")

// Job is one command line. It is safe for concurrent use.
type Job struct {
	Info
	// Authority is that of the turn which started it.
	Authority authority.Authority
	cancel    context.CancelCauseFunc
	done      chan struct{}

	mu      sync.Mutex
	output  []byte
	dropped int64
	running *sandbox.Background
	// outcome is "" until it has ended.
	outcome string
	failed  bool
	// awaited counts the calls that will report its end, so that nothing else has to.
	awaited int
	shared  map[uint16]string
}

// New returns a job, and the context to run it in. The caller must call [Job.End] and then [Job.Close].
func New(info Info, a authority.Authority) (*Job, context.Context) {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &Job{Info: info, Authority: a, cancel: cancel, done: make(chan struct{}), shared: map[uint16]string{}}, ctx
}

func (j *Job) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.output = append(j.output, p...); len(j.output) > 2*maxKeptBytes {
		j.dropped += int64(len(j.output) - maxKeptBytes)
		j.output = j.output[:copy(j.output, j.output[len(j.output)-maxKeptBytes:])]
	}
	return len(p), nil
}

// Note adds a line of baihu's own to the output.
func (j *Job) Note(text string) { fmt.Fprintf(j, "\n[baihu: %s]\n", text) }

// Runs tells the job which of its pipelines is in the sandbox now.
func (j *Job) Runs(pipeline *sandbox.Background) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.running = pipeline
}

// End notes how it ended. heard is set if a call is waiting to report that.
func (j *Job) End(status int, err error) (outcome string, heard bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.outcome = fmt.Sprintf("exit status %d", status); err != nil {
		j.outcome = err.Error()
	}
	j.running, j.failed = nil, status != 0 || err != nil && !errors.Is(err, ErrStopped)
	return j.outcome, j.awaited > 0
}

// Close lets go of those who wait for it.
func (j *Job) Close() {
	j.cancel(nil)
	close(j.done)
}

// Cancel ends it for a reason, without waiting.
func (j *Job) Cancel(why error) { j.cancel(why) }

// Stop returns once it has ended. It is for the pool of leases.
func (j *Job) Stop() {
	j.cancel(errors.New("it was ended because baihu stopped, or its settings changed"))
	<-j.done
}

// State is a job at one moment.
type State struct {
	Info
	// Outcome is "" while it runs.
	Outcome string
	Failed  bool
	Ports   []uint16
	// Output is the end of what it has printed, which followed Dropped bytes.
	Output  string
	Dropped int64
}

// IsRunning reports whether it is yet to end.
func (j *Job) IsRunning() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.outcome == ""
}

func (j *Job) ports(ctx context.Context) []uint16 {
	if running := j.pipeline(); running != nil {
		return running.Ports(ctx)
	}
	return nil
}

func (j *Job) pipeline() *sandbox.Background {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.running
}

// portInterval is how often a job that is awaited is looked at for a port.
const portInterval = 25 * time.Millisecond

// Await calls begin, and returns the state once the job has ended, or patience has, or it listens if that is enough.
func (j *Job) Await(ctx context.Context, begin func(), patience time.Duration, listeningIsEnough bool) State {
	j.mu.Lock()
	j.awaited++
	j.mu.Unlock()
	begin()
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for waiting.Err() == nil && (!listeningIsEnough || len(j.ports(waiting)) == 0) {
		select {
		case <-j.done:
			cancel()
		case <-waiting.Done():
		case <-time.After(portInterval):
		}
	}
	return j.state(ctx, 1)
}

// Peek returns the state for somebody who will not report it to the model.
func (j *Job) Peek(ctx context.Context) State { return j.state(ctx, 0) }

func (j *Job) state(ctx context.Context, doneWaiting int) State {
	ports := j.ports(ctx)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.awaited -= doneWaiting
	return State{Info: j.Info, Outcome: j.outcome, Failed: j.failed, Ports: ports, Output: string(j.output), Dropped: j.dropped}
}
