package daemon

import (
	"context"
	"errors"
	"io"
	"time"

	"baihu/internal/agent"
	"baihu/internal/app"
	"baihu/internal/inbox"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// scheduleParts has no identity: a restart would end the commands that are running. Each run takes the
// settings in force instead.
func (d *Daemon) scheduleParts(s *settings) []part {
	scheduler := schedule.Scheduler{Book: s.app.Schedules, Runner: jobRunner{d}, Wake: d.outbox.Wake}
	if err := scheduler.Nudge(); err != nil { // The heartbeat's settings may have changed.
		d.log.Warn("the scheduler cannot be woken", "error", err)
	}
	return []part{{name: "schedules", run: func(ctx context.Context, healthy func(string)) error {
		return scheduler.Run(ctx, func() { healthy("running") })
	}}}
}

// jobRunner implements [schedule.Runner].
type jobRunner struct{ *Daemon }

// app is that of the file as it is now, so that a level that was lowered a moment ago applies.
func (r jobRunner) app() *app.App {
	r.Access()
	return r.settings.Load().app
}

func (r jobRunner) Disowned(job store.Job) bool { return r.app().People.Disowned(job) }

func (r jobRunner) Command(ctx context.Context, job store.Job, output io.Writer) (status int, notices []string, err error) {
	if err = r.catchUp(); err == nil {
		status, notices, err = r.runCommand(ctx, job, output)
	}
	if err != nil {
		err = errors.New(r.redact(err.Error()))
	}
	return status, notices, err
}

func (r jobRunner) runCommand(ctx context.Context, job store.Job, output io.Writer) (status int, notices []string, _ error) {
	a, release := r.App()
	defer release()
	origin, err := a.People.OriginOf(job, job.To)
	if err != nil {
		return 0, nil, err
	}
	turn := a.Turn(origin, nil, func(string) {})
	status, err = turn.RunScheduled(ctx, job, output)
	notices, endErr := turn.End()
	return status, notices, errors.Join(err, endErr)
}

func (r jobRunner) Task(ctx context.Context, task schedule.Task) (schedule.TaskResult, error) {
	origin, err := r.app().People.OriginOf(task.Job, task.Run.To)
	if err != nil {
		return schedule.TaskResult{}, err
	}
	if task.Reply {
		origin.ReplyTo = task.Run.To
	}
	input := agent.Input{Conversation: task.Run.Conversation(), Origin: origin, Typed: task.Typed, Attached: task.Attached}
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
	a := r.app()
	// Beside a background job, the owner's edit counts only once it has been seen not to be the job's.
	if err := a.Turn(app.AtTerminal(), nil, nil).Recover(context.Background()); err != nil {
		r.log.Warn("the workspace's changes could not be looked at", "error", err)
	}
	text, notice := a.Changes.Guard.Instructions().Text(policy.Checklist, a.Redactor.Redact)
	if notice != "" {
		r.log.Warn(notice)
	}
	var err error
	if to = store.ParseAddress(a.Config.Heartbeat.To); text != "" && to.Channel == "" {
		to, err = a.People.DefaultChat(app.AtTerminal().From)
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
