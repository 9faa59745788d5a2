package sandbox

import (
	"context"
	"fmt"
	"net"
	"slices"
)

// maxBackground is how many background jobs a sandbox runs at once.
const maxBackground = 16

// Background is a job that runs beside others, for as long as its context lasts. It has the limits of
// any other job, but for time, and dies with baihu.
type Background struct {
	helper *helper
	done   chan struct{}
	status int
	err    error
}

// Start is like [Sandbox.Run], but returns at once and keeps no other job waiting. Ending ctx stops the job.
func (s *Sandbox) Start(ctx context.Context, job Job) (*Background, error) {
	select {
	case s.backgroundSlots <- struct{}{}:
	default:
		return nil, fmt.Errorf("%d background jobs are running, which is the most; stop one first", maxBackground)
	}
	h, err := s.acquire(ctx)
	if err != nil {
		<-s.backgroundSlots
		return nil, err
	}
	b := &Background{helper: h, done: make(chan struct{})}
	job.lasting = true
	go func() {
		b.status, b.err = s.runWith(ctx, h, job)
		// Never reused, so that a port which was approved for this job cannot lead to a later one.
		h.stop()
		<-s.backgroundSlots
		close(b.done)
	}()
	return b, nil
}

// Wait returns what [Sandbox.Run] would, once nothing that the job started is alive.
func (b *Background) Wait() (status int, _ error) {
	<-b.done
	return b.status, b.err
}

// Ports lists the TCP ports that the job listens on now. It is empty with no Linux tier.
func (b *Background) Ports(ctx context.Context) []uint16 { return b.helper.ports(ctx) }

// Dial connects to one of the job's ports, and can reach nothing else.
func (b *Background) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	file := b.helper.dialPort(ctx, port)
	if file == nil {
		return nil, fmt.Errorf("the job does not listen on port %d", port)
	}
	defer file.Close()
	return net.FileConn(file)
}

// runningJob is a job that others may connect to.
type runningJob struct {
	helper *helper
	hidden []string
}

func (s *Sandbox) enlist(job *runningJob) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, job)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running = slices.DeleteFunc(s.running, func(other *runningJob) bool { return other == job })
	}
}

// neighbours lists the jobs that a job may connect to, newest first. One that can read what is hidden
// from it is not among them, since a development server would hand that out.
func (s *Sandbox) neighbours(of *runningJob) (helpers []*helper) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range slices.Backward(s.running) {
		seesMore := slices.ContainsFunc(of.hidden, func(path string) bool { return !slices.Contains(other.hidden, path) })
		if other != of && !seesMore {
			helpers = append(helpers, other.helper)
		}
	}
	return helpers
}
