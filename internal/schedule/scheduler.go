package schedule

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"baihu/internal/store"
	"baihu/internal/wake"
)

const (
	// maxRunning is how many commands and tasks run at once. Reminders never wait for them, and one that is waiting
	// for an answer does not count.
	maxRunning = 8
	// A clock that goes back by more than this was wrong before. After a smaller step, no time of day
	// that has fired fires again.
	clockCorrection = 3 * time.Hour
)

// Scheduler runs the jobs of a book. The daemon's claim makes it the only one.
type Scheduler struct {
	Book
	Runner Runner
	// Wake tells the outbox that a delivery has been stored for a chat.
	Wake func(store.Address)
	// Clock is nil for the machine's.
	Clock Clock
}

// Clock is the time of day, which can jump.
type Clock interface {
	Now() time.Time
	// Alarm gets a value once it is that time or the clock has been set, and perhaps earlier. The zero time
	// never comes. It replaces the alarm before.
	Alarm(time.Time) (<-chan struct{}, error)
}

// session is the state of one call of [Scheduler.Run].
type session struct {
	Scheduler
	workers sync.WaitGroup
	running int
	ended   chan error
}

// Run serves until ctx ends or the database fails. While nothing is due it does nothing at all.
func (s Scheduler) Run(ctx context.Context, ready func()) error {
	ctx, cancel := context.WithCancel(ctx)
	live := &session{Scheduler: s, ended: make(chan error)}
	defer live.workers.Wait()
	defer cancel()
	if live.Clock == nil {
		clock, err := newWallClock(ctx)
		if err != nil {
			return err
		}
		live.Clock = clock
	}
	changed := wake.Watch(ctx, s.wakeDir())
	if err := live.resume(ctx); err != nil {
		return err
	}
	for {
		alarm, err := live.look(ctx)
		if err != nil {
			return err
		}
		ready()
		select {
		case <-ctx.Done():
			return nil
		case <-alarm:
		case <-changed:
		case err := <-live.ended:
			if live.running--; err != nil {
				return err
			}
		}
	}
}

// look starts what is due, and sets the alarm for what comes next.
func (s *session) look(ctx context.Context) (<-chan struct{}, error) {
	if err := errors.Join(s.planHeartbeat(), s.followClock()); err != nil {
		return nil, err
	}
	for ctx.Err() == nil {
		job, found, err := s.Store.NextJob(s.running >= maxRunning && s.running-s.Runner.Asking() >= maxRunning)
		if err != nil {
			return nil, err
		}
		if !found || job.Due.After(s.Clock.Now()) {
			// Other processes post notices too, and the outbox hears of them only here.
			waiting, err := s.Store.WaitingAddresses()
			for _, to := range waiting {
				s.Wake(to)
			}
			if !job.Due.Before(never()) {
				job.Due = time.Time{}
			}
			alarm, alarmErr := s.Clock.Alarm(job.Due)
			return alarm, errors.Join(err, alarmErr)
		}
		if err := s.fire(ctx, job); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// followClock plans jobs anew after the clock has been set back, or they would wait for it to catch up.
func (s *session) followClock() error {
	now := s.Clock.Now()
	jobs, err := s.Store.JobsPlannedAfter(now)
	for _, job := range jobs {
		if err != nil || !job.Repeats() || job.Cron != "" && job.Planned.Sub(now) <= clockCorrection {
			continue
		}
		job.Due = now
		err = s.skip(job, now)
	}
	return err
}

// skip moves a job on to its next time without running it.
func (s *session) skip(job store.Job, now time.Time) error {
	due, err := next(job, now)
	if err != nil {
		return err
	}
	return s.Store.PlanJob(job.ID, due, now)
}

func (s *session) fire(ctx context.Context, job store.Job) error {
	now := s.Clock.Now()
	var end *store.RunEnd
	switch {
	case s.Runner.Disowned(job):
		end = &store.RunEnd{Outcome: store.RunFailed, Output: "It was not run: " + job.From.String() + " made it, and is no longer on the allowlist."}
	case job.Kind == store.Reminder:
		end = new(remind(job, now))
	case job.Kind == store.Heartbeat:
		if job.Text, job.To = s.Runner.Checklist(); !hasTasks(job.Text) {
			return s.skip(job, now)
		}
	}
	if end != nil {
		if err := plan(end, job, now); err != nil {
			return err
		}
	}
	run, begun, err := s.Store.BeginRun(job, now, end)
	if err == nil && begun && end == nil {
		s.start(ctx, job, run)
	}
	return err
}

// A job that keeps failing waits twice as long each time, from its third failure on.
const toleratedFailures, longestBackOff = 2, 6 * time.Hour

func plan(end *store.RunEnd, job store.Job, now time.Time) (err error) {
	if end.Now = now; end.Again {
		end.Next = now.Add(MailGap << min(job.Failures, mailDoublings))
		return nil
	} else if job.Regular.After(now) {
		end.Next = job.Regular
		return nil
	}
	job.Due = cmp.Or(job.Regular, job.Due)
	if doublings := job.Failures + 1 - toleratedFailures; end.Failing && doublings > 0 {
		gap := min(ShortestGap(job), longestBackOff)
		now = now.Add(min(gap<<min(doublings, 15)-gap, longestBackOff))
	}
	end.Next, err = next(job, now)
	return err
}

// resume settles the runs that were under way when baihu last stopped (R3).
func (s *session) resume(ctx context.Context) error {
	runs, err := s.Store.UnfinishedRuns()
	if err != nil {
		return err
	}
	for _, run := range runs {
		job, found, err := s.Store.Job(run.Job)
		switch {
		case err != nil:
			return err
		case run.Kind == store.Command, !found, job.Kind != run.Kind:
			s.Runner.Abandon(run)
			err = s.finish(run, interrupted(run))
		default:
			// The inbox knows the run by its key, so this waits for the turn and starts no second one.
			if job.To = run.To; run.Kind == store.Heartbeat {
				job.Text, _ = s.Runner.Checklist()
			}
			s.start(ctx, job, run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) start(ctx context.Context, job store.Job, run store.Run) {
	s.running++
	s.workers.Go(func() {
		end, err := s.perform(ctx, job, run)
		if err != nil {
			return // baihu is stopping. The next start settles the run.
		}
		err = s.finish(run, end)
		select {
		case s.ended <- err:
		case <-ctx.Done():
		}
	})
}

// finish plans the next run from the end of this one, so that a job that outlasts its interval neither
// overlaps itself nor runs again at once.
func (s *session) finish(run store.Run, end store.RunEnd) error {
	job, _, err := s.Store.Job(run.Job)
	if err == nil {
		err = plan(&end, job, s.Clock.Now())
	}
	if err != nil {
		return err
	}
	return s.Store.EndRun(run, end)
}
