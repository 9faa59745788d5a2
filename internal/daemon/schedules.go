package daemon

import (
	"context"
	"errors"
	"io"
	"time"

	"baihu/internal/agent"
	"baihu/internal/gate"
	"baihu/internal/inbox"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// scheduleParts has no identity: a restart would end the commands that are running. Each run takes the
// settings in force instead.
func (d *Daemon) scheduleParts(s *settings) []part {
	scheduler := schedule.Scheduler{Book: s.gate.Schedules, Runner: jobRunner{d}, Wake: d.outbox.Wake}
	if err := scheduler.Nudge(); err != nil { // The heartbeat's settings may have changed.
		d.log.Warn("the scheduler cannot be woken", "error", err)
	}
	return []part{{name: "schedules", run: func(ctx context.Context, healthy func(string)) error {
		return scheduler.Run(ctx, func() { healthy("running") })
	}}}
}

// jobRunner implements [schedule.Runner].
type jobRunner struct{ *Daemon }

// gate is that of the file as it is now, so that a level that was lowered a moment ago applies.
func (r jobRunner) gate() *gate.Gate {
	r.Access()
	return r.settings.Load().gate
}

func (r jobRunner) Disowned(job store.Job) bool { return r.gate().Disowned(job) }

func (r jobRunner) Command(ctx context.Context, job store.Job, output io.Writer) (status int, notices []string, err error) {
	if err = r.catchUp(); err == nil {
		status, notices, err = r.gate().RunJob(ctx, job, output)
	}
	if err != nil {
		err = errors.New(r.redact(err.Error()))
	}
	return status, notices, err
}

func (r jobRunner) Task(ctx context.Context, task schedule.Task) (schedule.TaskResult, error) {
	input := agent.Input{Conversation: task.Run.Conversation(), Origin: gate.ScheduleOrigin(task.Run.Job), Typed: task.Typed, Attached: task.Attached}
	if to := task.Run.To; to.Channel != "" {
		// Any other chat may be a group.
		direct, err := r.gate().IsDirectChat(to)
		if err != nil {
			return schedule.TaskResult{}, err
		}
		if input.Shared = !direct; task.Reply {
			input.ReplyTo = to
		}
	}
	id, _, err := r.inbox.Submit(inbox.Request{Input: input}, inbox.Key{Name: "schedule run " + input.Conversation})
	var result *inbox.Result
	if err == nil {
		result, err = r.inbox.Wait(ctx, id)
	}
	if errors.Is(err, agent.ErrShutdown) {
		err = schedule.ErrStopping
	}
	if err != nil {
		return schedule.TaskResult{}, err
	}
	item, _, err := r.store.InboxItem(id)
	if result.Failure != nil {
		err = result.Failure
	}
	return schedule.TaskResult{Text: result.Response, Postscript: result.Postscript(), Delivery: item.Reply}, err
}

func (r jobRunner) HeartbeatEvery() time.Duration {
	if heartbeat := r.settings.Load().config.Heartbeat; heartbeat.Enabled {
		return time.Duration(heartbeat.IntervalMinutes) * time.Minute
	}
	return 0
}

// maxChecklistBytes bounds what every beat pays for.
const maxChecklistBytes = 16 << 10

func (r jobRunner) Checklist() (text string, to store.Address) {
	g := r.gate()
	text, notice := g.Changes.Guard.Instructions().Text(policy.Checklist, g.Redactor.Redact)
	if notice != "" {
		r.log.Warn(notice)
	}
	var err error
	if to = store.ParseAddress(g.Config.Heartbeat.To); text != "" && to.Channel == "" {
		to, err = g.DefaultChat()
	}
	if err != nil {
		r.log.Warn("the heartbeat is left out", "error", err)
		return "", to
	}
	if len(text) > maxChecklistBytes {
		text = safetext.Clip(text, maxChecklistBytes) + "\n[cut short: file_read gives the rest]"
	}
	return text, to
}
