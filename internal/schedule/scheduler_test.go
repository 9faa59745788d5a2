package schedule

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"baihu/internal/outbox"
	"baihu/internal/store"
)

var chat = store.Address{Channel: "telegram", Chat: "1"}

// rig is a scheduler with a clock that the test sets, and a real database and outbox.
type rig struct {
	*testing.T
	Book
	outbox  *outbox.Outbox
	stop    func()
	command func(context.Context, io.Writer) (int, error)

	now, alarm, looks, commands, tasks atomic.Int64
	rang                               chan struct{}
	// checklist is HEARTBEAT.md, and also the agent's answer.
	checklist atomic.Pointer[string]
}

func newRig(t *testing.T) *rig {
	home := t.TempDir()
	r := &rig{T: t, Book: Book{must(store.Open(home))}, rang: make(chan struct{}, 1)}
	t.Cleanup(r.Store.Close)
	r.outbox = outbox.New(r.Store, slog.New(slog.DiscardHandler))
	r.now.Store(at("2027-01-01T00:00:00Z").UnixMilli())
	return r
}

func (r *rig) Now() time.Time { return time.UnixMilli(r.now.Load()) }

func (r *rig) Alarm(at time.Time) (<-chan struct{}, error) {
	r.alarm.Store(at.UnixMilli())
	r.looks.Add(1)
	return r.rang, nil
}

func (*rig) Disowned(store.Job) bool { return false }

func (r *rig) Command(ctx context.Context, _ store.Job, output *Output) (Result, error) {
	r.commands.Add(1)
	status, err := r.command(ctx, output)
	return Result{Status: status}, err
}

func (*rig) Abandon(store.Run) {}

func (*rig) Asking() int { return 0 }

func (r *rig) Task(context.Context, Task) (Result, error) {
	r.tasks.Add(1)
	return Result{Text: *r.checklist.Load()}, nil
}

func (r *rig) HeartbeatEvery() time.Duration {
	if r.checklist.Load() == nil {
		return 0
	}
	return time.Hour
}

func (r *rig) Checklist() (string, store.Address) { return *r.checklist.Load(), chat }

func (r *rig) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil && ctx.Err() == nil {
			r.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.Cleanup(stop)
	return stop
}

func (r *rig) start() {
	r.stop = r.background(func(ctx context.Context) error {
		return Scheduler{Book: r.Book, Runner: r, Wake: r.outbox.Wake, Clock: r}.Run(ctx, func() {})
	})
	r.pass(0)
}

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s; the runs are %+v", what, r.runs())
		}
	}
}

// pass moves the clock, and waits until the scheduler has looked at it from start to end.
func (r *rig) pass(span time.Duration) {
	r.now.Add(span.Milliseconds())
	for range 2 {
		before := r.looks.Load()
		r.rang <- struct{}{}
		r.until("the scheduler looks", func() bool { return r.looks.Load() > before })
	}
}

// settle is pass, and waits for the runs to end.
func (r *rig) settle(span time.Duration) {
	r.pass(span)
	r.until("the runs end", func() bool { return len(must(r.Store.UnfinishedRuns())) == 0 })
}

func (r *rig) add(request Request) store.Job {
	request.Text = "text"
	job := must(request.Job(time.UTC, r.Now()))
	job.To, job.Author = chat, store.ByOwner
	if err := r.Add(&job, nil); err != nil {
		r.Fatal(err)
	}
	return job
}

func (r *rig) runs() []store.Run { return must(r.Store.Runs(store.AllJobs, 1000)) }

// wantRuns takes each run's outcome, with a + if it has a message.
func (r *rig) wantRuns(want ...string) {
	r.Helper()
	var got []string
	for _, run := range r.runs() {
		if run.Delivery != "" {
			run.Outcome += "+"
		}
		got = append(got, string(run.Outcome))
	}
	if !slices.Equal(got, want) {
		r.Fatalf("the runs are %q, want %q", got, want)
	}
}

func TestMissedRunsAreMadeUpForOnce(t *testing.T) {
	r := newRig(t)
	for _, request := range []Request{{At: "1h"}, {Every: "1h"}, {Cron: "0 * * * *"}} {
		request.Kind = store.Reminder
		r.add(request)
	}
	r.now.Add((72*time.Hour + 30*time.Minute).Milliseconds())
	r.start()
	r.stop()
	r.start()
	r.wantRuns("ok+", "ok+", "ok+")
	if d, _, _ := r.Store.NextDelivery(chat); !strings.Contains(d.Text, "due at Fri 2027-01-01 01:00") {
		t.Errorf("a late reminder says %q", d.Text)
	}
	r.pass(30 * time.Minute)
	r.wantRuns("ok+", "ok+", "ok+", "ok+", "ok+")
}

func TestR3ALongCommandNeitherOverlapsNorRepeatsAfterAStop(t *testing.T) {
	r := newRig(t)
	r.command = func(ctx context.Context, _ io.Writer) (int, error) { <-ctx.Done(); return 0, ctx.Err() }
	for range maxRunning + 1 {
		r.add(Request{Kind: store.Command, Every: "1m"})
	}
	r.add(Request{Kind: store.Reminder, At: "5m"})
	r.start()
	r.pass(time.Minute)
	r.pass(10 * time.Minute)
	r.wantRuns(append(slices.Repeat([]string{"running"}, maxRunning), "ok+")...)
	r.stop()
	r.start()
	r.wantRuns(append(slices.Repeat([]string{"interrupted+"}, maxRunning), "ok+", "running")...)
}

func TestACommandReportsOnlyChanges(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 2*maxOutputBytes)
	outputs := []string{"", "up", "up", "", long + "a", long + "b", "refused", "refused"}
	r.command = func(_ context.Context, output io.Writer) (int, error) {
		text := outputs[r.commands.Load()-1]
		if text == "refused" {
			return 0, errors.New(text)
		}
		_, err := io.WriteString(output, text)
		return 0, err
	}
	r.add(Request{Kind: store.Command, Every: "1m", OnChange: new(true)})
	r.start()
	for range outputs {
		r.settle(time.Minute)
	}
	r.wantRuns("quiet", "ok+", "quiet", "ok+", "ok+", "ok+", "failed+", "failed")
}

func TestAnUnsentMessageIsRetriedAndNeverShownAsDelivered(t *testing.T) {
	r := newRig(t)
	var up atomic.Bool
	r.background(func(ctx context.Context) error {
		return r.outbox.Serve(ctx, chat.Channel, func(context.Context, store.Delivery, func(int) error) error {
			if !up.Load() {
				return errors.New("the service is down")
			}
			return nil
		})
	})
	r.start()
	r.add(Request{Kind: store.Reminder, At: "1m"})
	r.pass(time.Minute)
	r.until("sending fails", func() bool { return r.runs()[0].DeliveryError == "the service is down" })
	if state := r.runs()[0].Delivery; state != store.Waiting {
		t.Fatalf("the message is shown as %s", state)
	}
	up.Store(true)
	r.until("it is sent", func() bool { return r.runs()[0].Delivery == store.Sent })
	r.wantRuns("ok+")
}

func TestTheClockIsSetBack(t *testing.T) {
	r := newRig(t)
	daily, hourly := r.add(Request{Kind: store.Reminder, Cron: "1 0 * * *"}), r.add(Request{Kind: store.Reminder, Every: "1h"})
	r.start()
	r.pass(2 * time.Minute)
	r.pass(-10 * time.Minute)
	r.pass(10 * time.Minute)
	r.wantRuns("ok+")
	r.pass(-365 * 24 * time.Hour)
	for _, job := range []store.Job{daily, hourly} {
		if wait := must(r.Find(job.ID)).Due.Sub(r.Now()); wait <= 0 || wait > 24*time.Hour {
			t.Errorf("%s is next due in %s", When(job), wait)
		}
	}
}

func TestHeartbeatCostsNothingWhileEmptyAndIsQuietWhenAllIsWell(t *testing.T) {
	r := newRig(t)
	r.checklist.Store(new("# Nothing yet\n"))
	r.start()
	r.settle(time.Hour)
	if r.wantRuns(); r.tasks.Load() != 0 {
		t.Fatal("the agent was asked")
	}
	for _, answer := range []string{"All fine. **" + allWell + "**", "The disk is full."} {
		r.checklist.Store(&answer)
		r.settle(time.Hour)
	}
	r.wantRuns("quiet", "ok+")
}

func TestAThousandIdleSchedulesAreNotPolled(t *testing.T) {
	r := newRig(t)
	var adding sync.WaitGroup
	for range 1000 {
		adding.Go(func() { r.add(Request{Kind: store.Reminder, Cron: "0 9 * * *"}) })
	}
	adding.Wait()
	r.start()
	r.until("the scheduler rests", func() bool {
		before := r.looks.Load()
		time.Sleep(1200 * time.Millisecond)
		return r.looks.Load() == before
	})
	if alarm := time.UnixMilli(r.alarm.Load()); !alarm.Equal(at("2027-01-01T09:00:00Z")) {
		t.Errorf("the alarm is set for %s", alarm)
	}
}

func TestTheMachinesClockRingsOnTime(t *testing.T) {
	clock := must(newWallClock(t.Context()))
	must(clock.Alarm(at("9999-01-01T00:00:00Z")))
	due := time.UnixMilli(clock.Now().UnixMilli() + 20)
	if <-must(clock.Alarm(due)); clock.Now().Before(due) {
		t.Error("it rang early")
	}
}

// BenchmarkLook is what the scheduler does each time that it is woken.
func BenchmarkLook(b *testing.B) {
	home := b.TempDir()
	r := &rig{Book: Book{must(store.Open(home))}}
	defer r.Store.Close()
	for range 1000 {
		job := must(Request{Kind: store.Reminder, Text: "text", Every: "1h"}.Job(time.UTC, r.Now()))
		job.Author = store.ByOwner
		if err := r.Add(&job, nil); err != nil {
			b.Fatal(err)
		}
	}
	live := &session{Scheduler: Scheduler{Book: r.Book, Runner: r, Clock: r}}
	for b.Loop() {
		must(live.look(b.Context()))
	}
}

func TestAFailingJobBacksOffUntilItWorks(t *testing.T) {
	r, fails := newRig(t), atomic.Bool{}
	fails.Store(true)
	r.command = func(context.Context, io.Writer) (int, error) {
		if fails.Load() {
			return 0, errors.New("no good")
		}
		return 0, nil
	}
	r.add(Request{Kind: store.Command, Every: "1m"})
	r.start()
	for range 16 { // It runs after 1, 2, 3, 5, 9 and 17 minutes.
		r.settle(time.Minute)
	}
	r.wantRuns("failed+", "failed", "failed", "failed", "failed")
	fails.Store(false)
	r.settle(time.Minute)
	r.settle(time.Minute)
	r.wantRuns("failed+", "failed", "failed", "failed", "failed", "quiet", "quiet")
}

func (r *rig) change(job store.Job, verb Verb, at string) {
	r.Helper()
	must(r.Change(job.ID, func(job *store.Job) error { return Change{verb, Request{At: at}}.Apply(job, r.Now()) }, nil))
}

func TestPausingSnoozingAndAnExtraRunKeepTheUsualTimes(t *testing.T) {
	r := newRig(t)
	job := r.add(Request{Kind: store.Reminder, Every: "1h"})
	r.start()
	r.change(job, Pause, "")
	r.pass(150 * time.Minute)
	r.wantRuns()
	r.change(job, RunNow, "")
	r.pass(0)
	r.change(job, Resume, "")
	r.pass(29 * time.Minute)
	r.wantRuns("ok+")
	r.change(job, RunNow, "")
	r.pass(0)
	r.pass(time.Minute)
	r.wantRuns("ok+", "ok+", "ok+")
	r.change(job, Snooze, "3 hours")
	r.pass(179 * time.Minute)
	r.wantRuns("ok+", "ok+", "ok+")
	r.pass(time.Minute)
	r.wantRuns("ok+", "ok+", "ok+", "ok+")
}

func TestAOneOffThatIsSnoozedWhileItRunsComesAgain(t *testing.T) {
	r, release := newRig(t), make(chan struct{})
	r.command = func(context.Context, io.Writer) (int, error) { <-release; return 0, nil }
	job := r.add(Request{Kind: store.Command, At: "1m"})
	r.start()
	r.pass(time.Minute)
	r.change(job, Snooze, "1h")
	close(release)
	r.settle(time.Minute)
	r.settle(time.Hour)
	r.wantRuns("quiet", "quiet")
}
