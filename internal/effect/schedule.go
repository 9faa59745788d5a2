package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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

func (e AddSchedule) prepare(ctx context.Context, t *Turn, _ string) (gate.Request, opener[Job], error) {
	to, err := t.origin().ReplyTo, error(nil)
	if to.Channel == "" {
		if to, err = t.m.People.DefaultChat(t.origin().Acting()); err != nil {
			return gate.Request{}, nil, gate.AsFault(err)
		}
	}
	return t.adding(ctx, e.Request, store.ByModel, to)
}

// AddOwnersSchedule adds a job that the owner has worded in person.
func (t *Turn) AddOwnersSchedule(ctx context.Context, asked schedule.Request, to store.Address) (Job, error) {
	adding, add, err := t.adding(ctx, asked, store.ByOwner, to)
	if err != nil {
		return Job{}, err
	}
	return t.inPerson(ctx, adding, add)
}

func (t *Turn) inPerson(ctx context.Context, request gate.Request, open opener[Job]) (Job, error) {
	request.Tool, request.Conversation = "schedule", t.seen.Facts(ctx)
	permit, err := t.gate.Clear(ctx, request)
	if err != nil {
		return Job{}, err
	}
	return open(ctx, permit)
}

func (t *Turn) adding(ctx context.Context, asked schedule.Request, author store.Author, to store.Address) (gate.Request, opener[Job], error) {
	asked.Text = t.m.Redactor.Redact(asked.Text)
	job, err := asked.Job(t.m.Zone, time.Now())
	if err = cmp.Or(err, t.mayWatch(asked.OnMail)); err != nil {
		return gate.Request{}, nil, err
	}
	job.From, job.To = t.origin().Acting(), to
	effect, err := t.word(ctx, &job, author)
	// The time of the next run is left out: for "in 5m" it differs between the question and the call.
	target := fmt.Sprintf("add a %s, %s: %s", job.Kind, strings.TrimSpace(schedule.When(job)+" "+asked.At), job.Text)
	return request(target, effect), func(_ context.Context, permit gate.Permit) (Job, error) {
		job.Granted = permit.Decision().Keeps
		notice, tell := t.announcing("added", author)
		if err := t.m.Schedules.Add(&job, notice); err != nil {
			return job, err
		}
		tell(job)
		return job, nil
	}, err
}

// word fills in what a job has from whoever wrote its text, and returns what the policy must allow for that.
func (t *Turn) word(ctx context.Context, job *Job, author store.Author) (effect policy.AddSchedule, err error) {
	effect = policy.AddSchedule{
		ByOwner: author == store.ByOwner, ShortestGap: schedule.ShortestGap(*job), Acts: job.Kind != store.Reminder, Researches: job.Kind == store.Research,
		Reachable: func(hostport string) (bool, bool) {
			return t.m.Dialer.Check(hostport) == nil, t.m.Dialer.Exempts(hostport)
		},
	}
	if job.Author != store.ByModel {
		effect.Existing, err = t.m.Store.CountJobs(store.ByModel)
	}
	job.Author, job.Workspace, job.Approved, job.Digest = author, "", "", ""
	switch {
	case job.Kind == store.Command:
		effect.Command = new(RunCommand{Line: job.Text}.facts(t))
		job.Workspace, job.Approved = t.m.Workspace.Paths.Workspace, policy.Approval(t.CheckCommand(job.Text))
	case job.Kind == store.Task && author == store.ByModel:
		seen := t.seen.Facts(ctx)
		effect.Task, job.Sensitive = job.Text, job.Sensitive || seen.Sensitive()
		for _, address := range seen.TypedIn(job.Text + "\n" + t.seen.LatestWords()) {
			if !slices.Contains(job.Addresses, address) {
				job.Addresses = append(job.Addresses, address)
			}
		}
		// Their mail could have dictated the task, so a run asks before it writes to them (N5).
		job.Addresses = slices.DeleteFunc(slices.Clone(job.Addresses), seen.HasReadFrom)
		effect.Addresses = job.Addresses
		return effect, gate.AsFault(err)
	}
	job.Addresses = nil // It stays sensitive, since the next run is still shown the last report.
	return effect, gate.AsFault(err)
}

// announcing returns how a model's change is told to the schedule's chat, and to a front end that is none.
func (t *Turn) announcing(done string, by store.Author) (notice func(Job) string, tell func(Job)) {
	if by == store.ByOwner {
		return nil, func(Job) {}
	}
	describe := func(job Job) string { return safetext.Escape(schedule.Describe(job, t.m.Zone)) }
	notice = func(job Job) string {
		return fmt.Sprintf("Schedule %d was %s:\n%s", job.ID, done, schedule.Quoted(describe(job)))
	}
	return notice, func(job Job) {
		if t.origin().ReplyTo.Channel == "" {
			t.caller.Notify(fmt.Sprintf("schedule %d was %s: %s", job.ID, done, describe(job)))
		}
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

func (t *Turn) findSchedule(id int64) (Job, error) {
	job, err := t.m.Schedules.Find(id)
	if err == nil && !policy.Sees(t.Authority(), t.standing(job)) {
		err = schedule.NoSuchJob(id)
	}
	return job, err
}

// RemoveSchedule removes a job, which is its handle.
type RemoveSchedule struct {
	changing
	ID int64
}

func (e RemoveSchedule) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Job], error) {
	job, err := t.findSchedule(e.ID)
	if err != nil {
		return gate.Request{}, nil, err
	}
	target := fmt.Sprintf("remove %d, a %s, %s: %s", e.ID, job.Kind, schedule.When(job), job.Text)
	return request(target, policy.RemoveSchedule{Standing: t.standing(job)}), func(context.Context, gate.Permit) (Job, error) {
		notice, tell := t.announcing("removed", store.ByModel)
		if err := t.m.Schedules.Remove(job, notice(job)); err != nil {
			return job, err
		}
		tell(job)
		return job, nil
	}, nil
}

// ChangeSchedule edits, pauses, resumes, snoozes or starts a job. Its handle is the job afterwards.
type ChangeSchedule struct {
	changing
	ID int64
	schedule.Change
}

func (e ChangeSchedule) prepare(ctx context.Context, t *Turn, _ string) (gate.Request, opener[Job], error) {
	job, err := t.findSchedule(e.ID)
	if err != nil {
		return gate.Request{}, nil, err
	}
	return t.changing(ctx, job, e.Change, store.ByModel)
}

// ChangeOwnersSchedule is for what the owner does in person, to anybody's.
func (t *Turn) ChangeOwnersSchedule(ctx context.Context, id int64, change schedule.Change) (Job, error) {
	job, err := t.m.Schedules.Find(id)
	if err != nil {
		return job, err
	}
	changing, apply, err := t.changing(ctx, job, change, store.ByOwner)
	if err != nil {
		return job, err
	}
	return t.inPerson(ctx, changing, apply)
}

func (t *Turn) changing(ctx context.Context, old Job, change schedule.Change, by store.Author) (gate.Request, opener[Job], error) {
	change.Text = t.m.Redactor.Redact(change.Text)
	changed := old
	err := cmp.Or(change.Apply(&changed, time.Now()), t.mayWatch(change.OnMail))
	if err != nil {
		return gate.Request{}, nil, err
	}
	effect := policy.ChangeSchedule{
		Standing: t.standing(old), InPerson: by == store.ByOwner, Pauses: change.Verb == schedule.Pause, Acts: changed.Kind != store.Reminder,
		Approved: old.Approved != "" || old.Granted != nil || old.Kind == store.Research,
		Hastens:  changed.Due.Before(old.Due) || schedule.When(changed) != schedule.When(old),
	}
	if schedule.When(changed) != schedule.When(old) {
		effect.ShortestGap = schedule.ShortestGap(changed)
	}
	isReworded := changed.Text != old.Text || changed.Kind != old.Kind
	if isReworded {
		var anew policy.AddSchedule
		anew, err = t.word(ctx, &changed, by)
		effect.Anew = &anew
	}
	target := fmt.Sprintf("%s %d, a %s, %s: %s", change.Verb, old.ID, changed.Kind, strings.TrimSpace(schedule.When(changed)+" "+change.At), changed.Text)
	return request(target, effect), func(_ context.Context, permit gate.Permit) (Job, error) {
		notice, tell := t.announcing(change.Verb.Done(), by)
		job, err := t.m.Schedules.Change(old.ID, func(job *Job) error {
			if job.Text != old.Text || job.Kind != old.Kind {
				return errors.New("the schedule was edited meanwhile; look at it again")
			}
			if isReworded {
				job.Author, job.Allowance, job.Digest = changed.Author, changed.Allowance, ""
				job.Granted = permit.Decision().Keeps
			}
			return change.Apply(job, time.Now())
		}, notice)
		if err == nil {
			tell(job)
		}
		return job, err
	}, err
}
