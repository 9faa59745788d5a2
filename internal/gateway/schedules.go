package gateway

import (
	"fmt"

	"baihu/internal/app"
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
