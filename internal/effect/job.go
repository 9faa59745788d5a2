package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"baihu/internal/authority"
	"baihu/internal/gate"
	"baihu/internal/job"
	"baihu/internal/lease"
	"baihu/internal/policy"
)

// JobState is a background job at one moment.
type JobState = job.State

// StartJob runs a command line in the background. Its handle is the job after a first look.
type StartJob struct {
	changing
	Line string
	Bash bool
	// Timeout, unless it is 0, shortens the job's life.
	Timeout time.Duration
}

const (
	// JobLeases is the name of the terms that jobs run under.
	JobLeases = "job"
	// firstLook is how long a job gets to fail or to listen before the model goes on.
	firstLook = 1500 * time.Millisecond
	// tendInterval is about how long a hook that a job plants stays in place.
	tendInterval = 200 * time.Millisecond
	// keptJobs is how many jobs are remembered, with their output.
	keptJobs = 32
)

func (m *Machine) jobs() []*job.Job {
	jobs := lease.All[*job.Job](m.Leases)
	slices.SortFunc(jobs, func(a, b *job.Job) int { return a.ID - b.ID })
	return jobs
}

func (e StartJob) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[JobState], error) {
	start := policy.StartJob{RunCommand: RunCommand{Line: e.Line, Bash: e.Bash}.facts(t)}
	start.Running = t.m.RunningJobs()
	asked := gate.Request{Action: gate.Action{Tool: "background", Target: e.Line}, Effect: start}
	return asked, func(ctx context.Context, permit gate.Permit) (JobState, error) {
		return e.start(ctx, t, permit, start.RunCommand)
	}, nil
}

func (e StartJob) start(ctx context.Context, t *Turn, permit gate.Permit, command policy.RunCommand) (JobState, error) {
	m, latest, known := t.m, 0, t.m.jobs()
	for i, old := range known {
		if latest = old.ID; i <= len(known)-keptJobs && !old.IsRunning() {
			m.Leases.Drop(old)
		}
	}
	info := job.Info{
		Kind: job.Command, Chat: t.origin().ReplyTo, Command: m.Redactor.Redact(e.Line), Conversation: t.caller.Conversation, From: t.origin().From.String(),
		Workspace: m.Workspace.Paths.Workspace, Started: time.Now(),
	}
	withdraw, err := m.Board.Post(&info, latest)
	if err != nil {
		return JobState{}, gate.AsFault(err)
	}
	j, lasting := job.New(info, t.Authority())
	caller, approver := t.caller, &passingApprover{Approver: t.caller.Approver}
	if caller.Notify, caller.Unheard = j.Note, true; caller.Approver != nil {
		caller.Approver = approver
	}
	r := &jobRun{t: m.Begin(caller), job: j, planted: map[string]int{}}
	held, err := lease.Take(context.WithoutCancel(ctx), m.Leases, lease.Key{Name: JobLeases, Terms: m.JobTerms(), Variant: r.t.gate.ID()},
		2*job.Lifetime, func() (*job.Job, error) { return j, nil })
	if err != nil {
		withdraw()
		return JobState{}, err
	}
	defer held.Release(false)
	defer context.AfterFunc(ctx, func() { j.Cancel(job.ErrStopped) })() // A Stop during the first look stops it too.
	defer approver.pass()
	return j.Await(ctx, func() {
		go func() {
			defer j.Close()
			defer withdraw()
			r.run(lasting, permit.Decision(), command, min(cmp.Or(e.Timeout, job.Lifetime), job.Lifetime))
		}()
	}, firstLook, true), nil
}

// EndJobsBeyond ends those that have a right which the configuration no longer gives (A7).
func (m *Machine) EndJobsBeyond() {
	lost := func(had, has []string) bool {
		return slices.ContainsFunc(had, func(entry string) bool { return !slices.Contains(has, entry) })
	}
	for _, j := range m.jobs() {
		then, now := j.Authority, m.People.Authority(j.Authority.Origin())
		if now.IsDemotedFrom(then) || now.Level() != then.Level() || lost(then.Programs(), now.Programs()) || lost(then.Hosts(), now.Hosts()) {
			j.Cancel(errors.New("it was ended, since the configuration now allows less"))
		}
	}
}

// RunningJobs counts those of this process.
func (m *Machine) RunningJobs() int {
	return len(slices.DeleteFunc(m.jobs(), func(j *job.Job) bool { return !j.IsRunning() }))
}

// ownJobs are those of the conversation, and those that its person started elsewhere in private (H5).
func (t *Turn) ownJobs() []*job.Job {
	return slices.DeleteFunc(t.m.jobs(), func(j *job.Job) bool {
		audience := j.Authority.Audience()
		isHere := j.Conversation == t.caller.Conversation && audience == authority.Group && t.Authority().Audience() == audience
		return !isHere && !slices.Contains(t.Authority().Private(), audience)
	})
}

func (t *Turn) findJob(id int) (*job.Job, error) {
	jobs := t.ownJobs()
	if i := slices.IndexFunc(jobs, func(j *job.Job) bool { return j.ID == id }); i >= 0 {
		return jobs[i], nil
	}
	return nil, fmt.Errorf("there is no job %d; jobs end when baihu does, and the action list shows the others", id)
}

// ListJobs has for its handle the jobs that the turn may see.
type ListJobs struct{ observing }

func (ListJobs) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[[]JobState], error) {
	return request("list", policy.UseJob{}), func(ctx context.Context, _ gate.Permit) (states []JobState, _ error) {
		for _, j := range t.ownJobs() {
			states = append(states, j.Await(ctx, func() {}, 0, false))
		}
		return states, nil
	}, nil
}

// AwaitJob gives a job's state once it has ended, or after Patience. Stop ends it first.
type AwaitJob struct {
	changing
	ID       int
	Stop     bool
	Patience time.Duration
}

func (e AwaitJob) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[JobState], error) {
	j, err := t.findJob(e.ID)
	verb, begin, patience := "read", func() {}, min(e.Patience, t.m.longestTimeout())
	if e.Stop {
		verb, begin, patience = "stop", func() { j.Cancel(job.ErrStopped) }, job.Lifetime
	}
	return request(fmt.Sprint(verb, " ", e.ID), policy.UseJob{}), func(ctx context.Context, _ gate.Permit) (JobState, error) {
		return j.Await(ctx, begin, patience, false), nil
	}, err
}

// ShareJob opens a job's port to this machine. Its handle is the address. Port may be 0 if there is only one.
type ShareJob struct {
	changing
	ID   int
	Port uint16
}

func (e ShareJob) prepare(ctx context.Context, t *Turn, _ string) (gate.Request, opener[string], error) {
	j, err := t.findJob(e.ID)
	if err != nil {
		return gate.Request{}, nil, err
	}
	port, err := j.Port(ctx, e.Port)
	target := fmt.Sprintf("open the port %d of job %d on 127.0.0.1: %s", port, j.ID, j.Command)
	return request(target, policy.SharePort{}), func(context.Context, gate.Permit) (string, error) { return j.Share(port) }, err
}
