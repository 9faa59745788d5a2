package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/policy"
	"baihu/internal/safetext"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

const fromSchedule = "schedule "

// ScheduleOrigin is the origin of a job's runs.
func ScheduleOrigin(job int64) Origin { return Origin{From: fmt.Sprint(fromSchedule, job)} }

func (t *Turn) scheduled() bool { return strings.HasPrefix(t.caller.From, fromSchedule) }

// newJob also returns the decision about the job's command, if it has one.
func (t *Turn) newJob(request schedule.Request, author store.Author, to store.Address) (job store.Job, command *policy.Decision, err error) {
	request.Text = t.Redactor.Redact(request.Text)
	if job, err = request.Job(t.Zone, time.Now()); err != nil {
		return job, nil, err
	}
	if job.Author, job.From, job.To = author, t.caller.From, to; job.Kind == store.Command {
		_, decision := t.CheckCommand(job.Text)
		command, job.Workspace, job.Approved = &decision, t.Workspace.Paths.Workspace, policy.Approval(decision)
	}
	return job, command, nil
}

// addAction leaves out the time of the next run, which for "in 5m" differs between a rehearsal and the call.
func addAction(request schedule.Request, job store.Job) Action {
	when := strings.TrimSpace(schedule.When(job) + " " + request.At)
	return Action{Tool: "schedule", Target: fmt.Sprintf("add a %s, %s: %s", job.Kind, when, job.Text)}
}

// Schedule adds a model's job, which reports to the chat that asked, and tells the owner of it.
func (t *Turn) Schedule(ctx context.Context, request schedule.Request) (store.Job, error) {
	to, err := t.caller.ReplyTo, error(nil)
	if to.Channel == "" {
		to, err = t.DefaultChat()
	}
	existing, countErr := t.Store.CountJobs(store.ByModel)
	if err := errors.Join(err, countErr); err != nil {
		return store.Job{}, Fault{err}
	}
	job, command, err := t.newJob(request, store.ByModel, to)
	if err != nil {
		return job, err
	}
	decision := t.policy().Schedule(policy.Plan{
		ShortestGap: schedule.ShortestGap(job), Existing: existing, Acts: job.Kind != store.Reminder, Scheduled: t.scheduled(), Command: command,
	})
	if err := t.admit(ctx, addAction(request, job), decision); err != nil {
		return job, err
	}
	if err := t.Schedules.Add(&job, func(job store.Job) string { return chatNotice("added", job) }); err != nil {
		return job, err
	}
	t.tellOutsideChat("added", job)
	return job, nil
}

// ScheduleForOwner adds a job that the owner has worded. Only its command is the policy's business.
func (t *Turn) ScheduleForOwner(ctx context.Context, request schedule.Request, to store.Address) (store.Job, error) {
	job, command, err := t.newJob(request, store.ByOwner, to)
	if err != nil {
		return job, err
	}
	if command != nil {
		if err := t.settle(ctx, addAction(request, job), policy.ScheduleCommand(*command)); err != nil {
			return job, err
		}
	}
	err = t.Schedules.Add(&job, nil)
	return job, err
}

// DefaultChat is where results go when nothing says where. It is zero if no chat is known.
func (g *Gate) DefaultChat() (store.Address, error) {
	used, err := g.usedChats()
	if len(used) > 0 {
		return used[0].Address, nil
	}
	if owners := g.Owners(); len(owners) == 1 {
		return owners[0].Address, err
	}
	return store.Address{}, err
}

// IsDirectChat reports whether a chat is known to be read by an owner alone.
func (g *Gate) IsDirectChat(to store.Address) (bool, error) {
	used, err := g.usedChats()
	return slices.ContainsFunc(slices.Concat(used, g.Owners()), func(c store.DirectChat) bool { return c.Address == to }), err
}

// usedChats lists the direct chats of those who are still owners, the last used first.
func (g *Gate) usedChats() ([]store.DirectChat, error) {
	chats, err := g.Store.DirectChats()
	owners := g.Owners()
	return slices.DeleteFunc(chats, func(c store.DirectChat) bool { return !isAmong(owners, c.From) }), err
}

func isAmong(owners []store.DirectChat, from string) bool {
	return slices.ContainsFunc(owners, func(owner store.DirectChat) bool { return owner.From == from })
}

// Disowned reports whether a job was made in a chat by someone whom the allowlist no longer names (H1).
func (g *Gate) Disowned(job store.Job) bool {
	return strings.HasPrefix(job.From, job.To.Channel+" ") && !isAmong(g.Owners(), job.From)
}

func chatNotice(done string, job store.Job) string {
	return fmt.Sprintf("Schedule %d was %s:\n%s", job.ID, done, schedule.Quoted(safetext.Escape(schedule.Describe(job))))
}

func (t *Turn) tellOutsideChat(done string, job store.Job) {
	if t.caller.ReplyTo.Channel == "" {
		t.caller.Notify(fmt.Sprintf("schedule %d was %s: %s", job.ID, done, safetext.Escape(schedule.Describe(job))))
	}
}

// seesJob keeps one chat's schedules from another (H3). The terminal and the gateway see them all.
func (t *Turn) seesJob(job store.Job) bool {
	return t.caller.Audience() == store.Local || t.caller.ReplyTo.Channel != "" && job.To == t.caller.ReplyTo
}

// Jobs lists the schedules that the caller may see.
func (t *Turn) Jobs(ctx context.Context) ([]store.Job, error) {
	if err := t.admit(ctx, Action{Tool: "schedule", Target: "list"}, t.policy().SeeSchedules()); err != nil {
		return nil, err
	}
	jobs, err := t.Store.Jobs()
	return slices.DeleteFunc(jobs, func(job store.Job) bool { return !t.seesJob(job) }), asFault(err)
}

// Unschedule removes a job, and tells the owner.
func (t *Turn) Unschedule(ctx context.Context, id int64) error {
	job, err := t.Schedules.Find(id)
	if err != nil {
		return err
	}
	if !t.seesJob(job) {
		return schedule.NoSuchJob(id)
	}
	action := Action{Tool: "schedule", Target: fmt.Sprintf("remove %d, a %s, %s: %s", id, job.Kind, schedule.When(job), job.Text)}
	if err := t.admit(ctx, action, t.policy().Unschedule(job.Author == store.ByOwner)); err != nil {
		return err
	}
	if err := t.Schedules.Remove(job, chatNotice("removed", job)); err != nil {
		return err
	}
	t.tellOutsideChat("removed", job)
	return nil
}

// RunJob runs a job's command. Its notices are what the gate refused or held along the way.
func (g *Gate) RunJob(ctx context.Context, job store.Job, output io.Writer) (status int, notices []string, _ error) {
	if here := g.Workspace.Paths.Workspace; job.Workspace != here {
		return 0, nil, fmt.Errorf("the command was scheduled in %s, and the daemon works in %s", job.Workspace, here)
	}
	var noting sync.Mutex
	t := g.Begin(Caller{Origin: ScheduleOrigin(job.ID), Notify: func(text string) {
		noting.Lock()
		defer noting.Unlock()
		notices = append(notices, g.Redactor.Redact(text))
	}})
	if _, decision := t.CheckCommand(job.Text); policy.Covers(job.Approved, decision) {
		t.caller.Approver = standingApproval(t.question([]asked{{Action{Tool: "shell", Target: job.Text}, decision}}, nil).Items[0])
	}
	outcome, err := t.Run(ctx, job.Text, output, nil)
	err = errors.Join(err, t.End())
	return outcome.Status, notices, err
}

// standingApproval answers the one question that the owner answered when the schedule was made.
type standingApproval Item

func (a standingApproval) Approve(_ context.Context, q Question) (Answer, error) {
	if len(q.Items) == 1 && q.Items[0].Action == a.Action && q.Items[0].Reason == a.Reason {
		return Once, nil
	}
	return No, errors.New("nobody is here, and the schedule's approval does not cover it")
}
