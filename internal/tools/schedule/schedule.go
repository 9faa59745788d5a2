// Package schedule is the tool that adds, lists, changes and removes schedules.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/schedule"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(offer tool.Offer) []tool.Tool {
	schedules := tool.Define[call]("schedule",
		"A reminder sends its text, a command runs it, a task is done by you from its text alone, research by a reader of any public page. "+
			"Give one of at (20m, 9am, 2027-01-31 15:30), every (2h) or cron, in the owner's zone. snooze takes at. "+
			"on_change: send only changed output.", map[bool]string{true: "on_mail"}[len(offer.Accounts.Mail) == 0]).Acting()
	schedules.Unoffered = offer.Authority.Depth() > 0
	return []tool.Tool{schedules}
}

type call struct {
	Action string `json:"action" enum:"add list remove edit pause resume snooze run"`
	schedule.Request
	ID int64 `json:"id,omitempty"`
}

func (c *call) Summary() string { return strings.TrimSpace(c.Action + " " + c.Text) }

func (c *call) Plan(env tool.Env) effect.Plan {
	switch c.Action {
	case "add":
		return tool.Simple(effect.AddSchedule{Request: c.Request}, func(job effect.Job) tool.Result { return done("added", job, env) })
	case "list":
		return tool.Simple(effect.ListSchedules{}, func(jobs []effect.Job) tool.Result {
			lines := make([]string, len(jobs))
			for i, job := range jobs {
				lines[i] = fmt.Sprintf("%d: %.800s\n", job.ID, schedule.Describe(job, env.Zone))
			}
			return tool.Result{Text: cmp.Or(tool.WholeLines(lines, env.MaxBytes), "there are no schedules")}
		})
	case "remove":
		return tool.Simple(effect.RemoveSchedule{ID: c.ID}, func(effect.Job) tool.Result { return tool.Result{Text: "removed"} })
	}
	verb := schedule.Verb(c.Action)
	if verb.Done() == "" {
		return effect.Failure(errors.New("the action must be add, list, remove, edit, pause, resume, snooze or run"))
	}
	return tool.Simple(effect.ChangeSchedule{ID: c.ID, Change: schedule.Change{Verb: verb, Request: c.Request}},
		func(job effect.Job) tool.Result { return done(verb.Done(), job, env) })
}

func done(what string, job effect.Job, env tool.Env) tool.Result {
	text := fmt.Sprintf("%s schedule %d: %s", what, job.ID, schedule.Describe(job, env.Zone))
	if job.To.Channel == "" {
		text += "\nNo chat is connected, so tell the owner that it runs only while `baihu daemon` does, and that the console and `baihu cron runs` show its results."
	}
	return tool.Result{Text: text}
}
