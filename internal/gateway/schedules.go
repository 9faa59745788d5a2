package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"baihu/internal/app"
	"baihu/internal/authority"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

func (g *Gateway) listSchedules(x *exchange) error {
	type described struct {
		store.Job
		When    string     `json:"when"`
		LastRun *store.Run `json:"last_run,omitempty"`
	}
	jobs, err := g.store.Jobs()
	schedules := make([]described, len(jobs))
	for i, job := range jobs {
		runs, err := g.store.Runs(job.ID, 1)
		if schedules[i] = (described{Job: job, When: schedule.When(job)}); err != nil {
			return err
		} else if len(runs) > 0 {
			schedules[i].LastRun = &runs[0]
		}
	}
	return sendList(x, "schedules", schedules, err)
}

func (g *Gateway) listResults(x *exchange) error {
	const most = 50
	runs, err := g.store.UnsentRuns(most)
	return sendList(x, "results", runs, err)
}

func removeSchedule(x *exchange, a *app.App) error {
	job, found, err := a.Store.Job(x.id("id"))
	if err != nil {
		return err
	} else if !found || job.Kind == store.Heartbeat {
		return missing("schedule")
	}
	if err := x.administer(a.Store, "schedule", fmt.Sprint("remove ", job.ID)); err != nil {
		return err
	}
	return x.removed(a.Schedules.Remove(job, ""))
}

// changeSchedule waits while the change needs an answer.
func (g *Gateway) changeSchedule(x *exchange) error {
	change := schedule.Change{Verb: schedule.Verb(x.r.PathValue("verb"))}
	if change.Verb.Done() == "" {
		return errNoRoute
	} else if _, err := g.readJSON(x, &change.Request); err != nil {
		return err
	}
	a, release := g.daemon.App()
	defer release()
	if job, found, err := a.Store.Job(x.id("id")); !found || job.Kind == store.Heartbeat {
		return cmp.Or(err, missing("schedule"))
	}
	allowed, stop := g.whileAllowed(x)
	defer stop()
	ctx, cancel := context.WithCancelCause(allowed)
	defer cancel(nil)
	turn := a.Turn(x.origin(authority.API), g.inbox.Approver(store.Address{}, cancel), nil)
	_, err := turn.ChangeOwnersSchedule(ctx, x.id("id"), change)
	if _, isFault := errors.AsType[gate.Fault](err); err != nil && !isFault && ctx.Err() == nil {
		err = badRequest("%v", hint.Inline(err))
	}
	_, endErr := turn.End()
	return x.done(cmp.Or(err, endErr))
}
