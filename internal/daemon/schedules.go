package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"baihu/internal/agent"
	"baihu/internal/app"
	"baihu/internal/authority"
	"baihu/internal/effect"
	"baihu/internal/gate"
	"baihu/internal/inbox"
	"baihu/internal/job"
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

func (r jobRunner) Disowned(j store.Job) bool { return r.app().People.Disowned(j) }

func (r jobRunner) Abandon(run store.Run) { r.inbox.Stop(run.Conversation(), 0) }

func (r jobRunner) Asking() int {
	return len(slices.DeleteFunc(r.inbox.Approvals(), func(a inbox.Approval) bool { return a.Schedule == "" }))
}

// track puts a run on the board, where it can be seen and stopped. Its text may be private, and is left out.
func (r jobRunner) track(ctx context.Context, j store.Job, conversation string) (context.Context, func(), error) {
	a, name := r.app(), fmt.Sprintf("schedule %d, a %s", j.ID, j.Kind)
	if j.Kind == store.Heartbeat {
		name = "the heartbeat"
	}
	return a.Board.Track(ctx, job.Info{
		Kind: job.Schedule, Command: name, Conversation: conversation, Chat: j.To, From: j.From.String(),
		Workspace: a.Workspace.Paths.Workspace, Started: time.Now(),
	})
}

func (r jobRunner) Command(ctx context.Context, j store.Job, output *schedule.Output) (result schedule.Result, err error) {
	if err := r.catchUp(); err != nil {
		return result, errors.New(r.redact(err.Error()))
	}
	ctx, end, err := r.track(ctx, j, "")
	if err != nil {
		return result, err
	}
	defer end()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a, release := r.App()
	defer release()
	origin, err := a.People.OriginOf(j, j.To)
	if err != nil {
		return result, err
	}
	var approver gate.Approver
	if j.To.Channel != "" {
		approver = r.inbox.Approver(j.To, cancel)
	}
	turn := a.Turn(origin, approver, func(string) {})
	result.Status, err = turn.RunScheduled(ctx, j, output)
	notices, endErr := turn.End()
	result.Notices, result.Refused = notices, turn.Refused()
	switch err, cause := errors.Join(err, endErr), context.Cause(ctx); {
	case errors.Is(cause, job.ErrStopped):
		return result, schedule.ErrStopped
	case errors.Is(cause, agent.ErrShutdown):
		return result, schedule.ErrStopping
	case err != nil:
		return result, errors.New(r.redact(err.Error()))
	}
	return result, nil
}

func (r jobRunner) Task(ctx context.Context, task schedule.Task) (schedule.Result, error) {
	origin, err := r.app().People.OriginOf(task.Job, task.Run.To)
	if err != nil {
		return schedule.Result{}, err
	}
	if origin.IsScheduled() {
		origin.ReplyTo = task.Run.To
	}
	input := agent.Input{Conversation: task.Run.Conversation(), Origin: origin, Typed: task.Typed, Attached: task.Attached}
	if task.Job.Kind == store.Research {
		input.Helper = &effect.Helper{Limits: []authority.Limit{{Helper: true, Reader: true}}}
	}
	tracked, end, err := r.track(ctx, task.Job, input.Conversation)
	if err != nil {
		return schedule.Result{}, err
	}
	defer end()
	id, _, err := r.inbox.Submit(inbox.Request{Input: input, CanAsk: origin.ReplyTo.Channel != "", Unsent: true}, inbox.Key{Name: "schedule run " + input.Conversation})
	var result *inbox.Result
	if err == nil {
		if result, err = r.inbox.Wait(tracked, id); errors.Is(err, job.ErrStopped) {
			r.inbox.Stop(input.Conversation, id)
			result, err = r.inbox.Wait(ctx, id)
		}
	}
	switch {
	case errors.Is(err, agent.ErrShutdown):
		return schedule.Result{}, schedule.ErrStopping
	case err != nil:
		return schedule.Result{}, err
	case result.Failure != nil && result.Failure.Code == inbox.Stopped:
		err = schedule.ErrStopped
	case result.Failure != nil:
		err = result.Failure
	}
	return schedule.Result{Text: result.Response, Notices: result.Notices, Refused: result.Refused, Repeatable: result.Repeatable}, err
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
