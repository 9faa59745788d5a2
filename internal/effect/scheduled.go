package effect

import (
	"context"
	"fmt"
	"time"

	"baihu/internal/authority"
	"baihu/internal/schedule"
	"baihu/internal/store"
)

// maxAttempts bounds the questions of one run, each of which may lead to another host.
const maxAttempts = 5

// RunScheduled runs a job's command, with what was approved when the job was made. It is run again after a yes
// to a host that it could not reach.
func (t *Turn) RunScheduled(ctx context.Context, job Job, output *schedule.Output) (status int, err error) {
	if here := t.m.Workspace.Paths.Workspace; job.Workspace != here {
		return 0, fmt.Errorf("the command was scheduled in %s, and the daemon works in %s", job.Workspace, here)
	}
	for again, attempt := true, 1; again && err == nil; attempt++ {
		output.Reset()
		err = Use(ctx, t, "shell", RunCommand{Line: job.Text, Stdout: output, approved: job.Approved}, func(outcome Outcome) error {
			status, again = outcome.Status, outcome.Again && attempt < maxAttempts
			return outcome.Err
		})
	}
	return status, err
}

// SentToChat returns what schedules have sent to the turn's chat since a time, which its readers have had already.
func (t *Turn) SentToChat(since time.Time, limit int) ([]store.Run, error) {
	origin := t.origin()
	if origin.ReplyTo.Channel == "" || t.Authority().IsGuest() || t.Authority().Depth() > 0 || origin.From.Route == authority.Schedule {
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
