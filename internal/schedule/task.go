package schedule

import (
	"context"
	"fmt"
	"strings"

	"baihu/internal/safetext"
	"baihu/internal/store"
)

// Task is a message to the agent.
type Task struct {
	Job store.Job
	Run store.Run
	// Typed is the owner's own words, and Attached all else (N6).
	Typed, Attached string
}

// silence is the answer of a task that has nothing to report.
const silence = "NO_REPLY"

// maxLastReportBytes bounds what every run pays for.
const maxLastReportBytes = 4 << 10

func (s *session) task(job store.Job, run store.Run) (Task, error) {
	task := Task{Job: job, Run: run}
	if job.Kind == store.Heartbeat {
		task.Attached = heartbeatMessage(job)
		return task, nil
	}
	task.Attached = fmt.Sprintf("[Schedule %d, due at %s. Your answer is sent to its chat. If there is nothing to report, answer only %s.", job.ID, dueAt(job), silence)
	if len(job.Addresses) > 0 && job.Kind == store.Task {
		task.Attached += " Addresses given for it: " + strings.Join(job.Addresses, " ")
	}
	task.Attached += arrivals(job)
	if job.Author == store.ByOwner {
		task.Typed, task.Attached = job.Text, task.Attached+"]"
	} else {
		task.Attached = job.Text + "\n\n" + task.Attached + " You wrote this task yourself earlier.]"
	}
	last, found, err := s.Store.LastReport(job)
	if found {
		job.Due = last.Started
		task.Attached += fmt.Sprintf("\n[What you reported last, at %s]\n%s", dueAt(job), safetext.Clip(last.Output, maxLastReportBytes))
	}
	return task, err
}

// isSilent allows for the few words that models like to add to the token.
func isSilent(answer string) bool {
	const fewWords = 100
	bare := strings.Trim(answer, " \n*`._[]")
	return bare == "" || len(bare) <= len(allWell)+fewWords &&
		(strings.HasSuffix(bare, silence) || strings.HasSuffix(bare, allWell) || strings.HasPrefix(bare, allWell) || strings.HasPrefix(bare, silence+"\n"))
}

func (s *session) runTask(ctx context.Context, job store.Job, run store.Run) (Result, error) {
	task, err := s.task(job, run)
	if err != nil {
		return Result{}, err
	}
	return s.Runner.Task(ctx, task)
}

func taskEnd(job store.Job, result Result, err error) store.RunEnd {
	end := store.RunEnd{Outcome: store.RunDone, Output: result.Text, Message: result.Text, Digest: string(store.RunDone)}
	if isSilent(result.Text) {
		end.Outcome, end.Message = store.RunQuiet, ""
	}
	told := result.Notices
	switch {
	case err != nil:
		end = store.RunEnd{Outcome: store.RunFailed, Output: strings.TrimSpace(result.Text + "\n" + err.Error()), Digest: string(store.RunFailed), Failing: true}
		var ofMail string
		if job.OnMail != "" {
			ofMail = settleFailedMail(&end, job, result)
		}
		if job.Digest != end.Digest || ofMail != "" && !end.Again {
			end.Message = strings.TrimSpace(result.Text + "\n\n" + failureNotice(job, err.Error()) + ofMail)
		}
	case len(result.Refused) > 0:
		refused := "this run was refused something: " + strings.Join(result.Refused, "; ")
		end.Outcome, end.Digest, end.Failing = store.RunRefused, string(store.RunRefused), end.Message == ""
		if end.Output += "\n\n[baihu: " + refused + "]"; job.Digest != end.Digest {
			told = append(told, title(job)+": "+refused)
		}
	}
	for _, notice := range result.Notices {
		end.Output += "\n\n[baihu: " + notice + "]"
	}
	if len(told) > 0 {
		if end.Message = strings.TrimSpace(end.Message + "\n\n" + Quoted(safetext.Strip(strings.Join(told, "\n")))); end.Outcome == store.RunQuiet {
			end.Outcome = store.RunDone
		}
	}
	return end
}
