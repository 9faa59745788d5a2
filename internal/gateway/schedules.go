package gateway

import (
	"baihu/internal/gate"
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

func removeSchedule(x *exchange, actions *gate.Gate) error {
	job, found, err := actions.Store.Job(x.id("id"))
	if err != nil {
		return err
	} else if !found || job.Kind == store.Heartbeat {
		return missing("schedule")
	}
	return x.removed(actions.Schedules.Remove(job, ""))
}
