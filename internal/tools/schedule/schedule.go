// Package schedule is the tool that adds, lists and removes schedules.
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
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("schedule",
		"Add, list or remove schedules. A reminder sends its text, a command runs it, a task is done by you. "+
			"Give one of at (20m, 15:30, 2027-01-31 15:30), every (2h) or cron, in the owner's time zone. on_change: report a command only when its output changes.").Acting()}
}

type call struct {
	Action string `json:"action" enum:"add list remove"`
	schedule.Request
	ID int64 `json:"id,omitempty"`
}

func (c *call) Summary() string { return strings.TrimSpace(c.Action + " " + c.Text) }

func (c *call) Plan(env tool.Env) effect.Plan {
	switch c.Action {
	case "add":
		return tool.Simple(effect.AddSchedule{Request: c.Request}, added)
	case "list":
		return tool.Simple(effect.ListSchedules{}, func(jobs []effect.Job) tool.Result {
			lines := make([]string, len(jobs))
			for i, job := range jobs {
				lines[i] = fmt.Sprintf("%d: %.500s\n", job.ID, schedule.Describe(job))
			}
			return tool.Result{Text: cmp.Or(tool.WholeLines(lines, env.MaxBytes), "there are no schedules")}
		})
	case "remove":
		return tool.Simple(effect.RemoveSchedule{ID: c.ID}, func(effect.Job) tool.Result { return tool.Result{Text: "removed"} })
	}
	return effect.Failure(errors.New("the action must be add, list or remove"))
}

func added(job effect.Job) tool.Result {
	text := fmt.Sprintf("added schedule %d: %s", job.ID, schedule.Describe(job))
	if job.To.Channel == "" {
		text += "\nNo chat is connected, so tell the owner that it runs only while `baihu daemon` does, and that `baihu cron runs` shows its results."
	}
	return tool.Result{Text: text}
}
