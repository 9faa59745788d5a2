package effect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"baihu/internal/authority"
	"baihu/internal/gate"
	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// Job is a schedule.
type Job = store.Job

// AddSchedule adds a model's job, which reports to the chat that asked. Its handle is the job as added.
type AddSchedule struct {
	changing
	schedule.Request
}

func (e AddSchedule) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Job], error) {
	to, err := t.origin().ReplyTo, error(nil)
	if to.Channel == "" {
		to, err = t.m.People.DefaultChat(t.origin().Acting())
	}
	existing, countErr := t.m.Store.CountJobs(store.ByModel)
	if err := errors.Join(err, countErr); err != nil {
		return gate.Request{}, nil, gate.AsFault(err)
	}
	job, adding, err := t.newJob(e.Request, store.ByModel, to, existing)
	return adding, func(context.Context, gate.Permit) (Job, error) {
		if err := t.m.Schedules.Add(&job, func(job Job) string { return chatNotice("added", job) }); err != nil {
			return job, err
		}
		t.tellOutsideChat("added", job)
		return job, nil
	}, err
}

func (t *Turn) newJob(asked schedule.Request, author store.Author, to store.Address, existing int) (Job, gate.Request, error) {
	asked.Text = t.m.Redactor.Redact(asked.Text)
	job, err := asked.Job(t.m.Zone, time.Now())
	if err != nil {
		return job, gate.Request{}, err
	}
	job.Author, job.From, job.To = author, t.origin().Acting(), to
	effect := policy.AddSchedule{ByOwner: author == store.ByOwner, ShortestGap: schedule.ShortestGap(job), Existing: existing, Acts: job.Kind != store.Reminder}
	if job.Kind == store.Command {
		effect.Command = RunCommand{Line: job.Text}.facts(t)
		job.Workspace, job.Approved = t.m.Workspace.Paths.Workspace, policy.Approval(t.CheckCommand(job.Text))
	}
	// The time of the next run is left out: for "in 5m" it differs between the question and the call.
	when := strings.TrimSpace(schedule.When(job) + " " + asked.At)
	return job, gate.Request{Action: gate.Action{Tool: "schedule", Target: fmt.Sprintf("add a %s, %s: %s", job.Kind, when, job.Text)}, Effect: effect}, nil
}

// AddOwnersSchedule adds a job that the owner has worded in person.
func (t *Turn) AddOwnersSchedule(ctx context.Context, asked schedule.Request, to store.Address) (Job, error) {
	job, adding, err := t.newJob(asked, store.ByOwner, to, 0)
	if err == nil {
		_, err = t.gate.Clear(ctx, adding)
	}
	if err == nil {
		err = t.m.Schedules.Add(&job, nil)
	}
	return job, err
}

func chatNotice(done string, job Job) string {
	return fmt.Sprintf("Schedule %d was %s:\n%s", job.ID, done, schedule.Quoted(safetext.Escape(schedule.Describe(job))))
}

func (t *Turn) tellOutsideChat(done string, job Job) {
	if t.origin().ReplyTo.Channel == "" {
		t.caller.Notify(fmt.Sprintf("schedule %d was %s: %s", job.ID, done, safetext.Escape(schedule.Describe(job))))
	}
}

func (t *Turn) standing(job Job) policy.Standing {
	return policy.Standing{Maker: t.m.People.Person(job.From).Name, ByOwner: job.Author == store.ByOwner, To: job.To}
}

// ListSchedules has for its handle the schedules that the turn may see.
type ListSchedules struct{ changing }

func (ListSchedules) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[[]Job], error) {
	return request("list", policy.SeeSchedules{}), func(context.Context, gate.Permit) ([]Job, error) {
		jobs, err := t.m.Store.Jobs()
		return slices.DeleteFunc(jobs, func(job Job) bool { return !policy.Sees(t.Authority(), t.standing(job)) }), gate.AsFault(err)
	}, nil
}

// RemoveSchedule removes a job, which is its handle.
type RemoveSchedule struct {
	changing
	ID int64
}

func (e RemoveSchedule) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Job], error) {
	job, err := t.m.Schedules.Find(e.ID)
	if err != nil {
		return gate.Request{}, nil, err
	} else if !policy.Sees(t.Authority(), t.standing(job)) {
		return gate.Request{}, nil, schedule.NoSuchJob(e.ID)
	}
	target := fmt.Sprintf("remove %d, a %s, %s: %s", e.ID, job.Kind, schedule.When(job), job.Text)
	return request(target, policy.RemoveSchedule{Standing: t.standing(job)}), func(context.Context, gate.Permit) (Job, error) {
		if err := t.m.Schedules.Remove(job, chatNotice("removed", job)); err != nil {
			return job, err
		}
		t.tellOutsideChat("removed", job)
		return job, nil
	}, nil
}

// RunScheduled runs a job's command, with what was approved when the job was made.
func (t *Turn) RunScheduled(ctx context.Context, job Job, output io.Writer) (status int, _ error) {
	if here := t.m.Workspace.Paths.Workspace; job.Workspace != here {
		return 0, fmt.Errorf("the command was scheduled in %s, and the daemon works in %s", job.Workspace, here)
	}
	return t.Run(ctx, RunCommand{Line: job.Text, Stdout: output, approved: job.Approved})
}

// SentToChat returns what schedules have sent to the turn's chat since a time, which its readers have had already.
func (t *Turn) SentToChat(since time.Time, limit int) ([]store.Run, error) {
	origin := t.origin()
	if origin.ReplyTo.Channel == "" || t.Authority().IsGuest() || origin.From.Route == authority.Schedule {
		return nil, nil
	}
	return t.m.Store.RunsSentTo(origin.ReplyTo, since, limit)
}

// NoteShown keeps runs that the conversation has been shown from later ones, and passes on what they had read (N5).
func (t *Turn) NoteShown(runs []store.Run) error {
	if len(runs) == 0 {
		return nil
	}
	return t.m.Store.ShowRuns(runs, t.caller.Conversation)
}
