package schedule

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"baihu/internal/safetext"
	"baihu/internal/store"
)

// A runner's errors when baihu is shutting down, and when somebody has stopped the run.
var (
	ErrStopping = errors.New("baihu is stopping")
	ErrStopped  = errors.New("the run was stopped")
)

// Runner does the work of jobs, with the configuration in force.
type Runner interface {
	// Disowned reports whether the job's maker has lost the right to have it run.
	Disowned(store.Job) bool
	// Command runs the job's command through the gate.
	Command(ctx context.Context, job store.Job, output *Output) (Result, error)
	// Task has the agent answer, once however often it is called for one run.
	Task(ctx context.Context, task Task) (Result, error)
	// Abandon ends the turn of a run that nothing will wait for, if it has one.
	Abandon(store.Run)
	// Asking counts the runs that are waiting for an answer. The scheduler is nudged when there is another.
	Asking() int
	// HeartbeatEvery is 0 if the heartbeat is off.
	HeartbeatEvery() time.Duration
	// Checklist returns HEARTBEAT.md, and the chat that hears what comes of it.
	Checklist() (string, store.Address)
}

// Result is what came of a command or a task, even with an error.
type Result struct {
	// Text is the agent's answer, and Status a command's.
	Text   string
	Status int
	// Notices are what baihu itself adds, which must not go unheard. Refused says why actions were.
	Notices, Refused []string
	// Repeatable is set if a task failed for want of a model, and had changed nothing.
	Repeatable bool
}

// lateAfter is the delay from which a reminder says when it was due.
const lateAfter = 5 * time.Minute

func remind(job store.Job, now time.Time) store.RunEnd {
	message := "⏰ " + job.Text
	if now.Sub(job.Due) > lateAfter {
		message += "\n\n(This was due at " + dueAt(job) + ".)"
	}
	return store.RunEnd{Outcome: store.RunDone, Output: job.Text, Message: message}
}

func interrupted(run store.Run) store.RunEnd {
	const what = "baihu was stopped during the run, which may or may not have taken effect and is not repeated."
	return store.RunEnd{Outcome: store.RunInterrupted, Output: what, Message: fmt.Sprintf("⚠️ Schedule %d: %s", run.Job, what)}
}

func title(job store.Job) string {
	if job.Kind == store.Heartbeat {
		return "The heartbeat"
	}
	return fmt.Sprint("Schedule ", job.ID)
}

func failureNotice(job store.Job, cause string) string {
	notice := "⚠️ " + title(job) + " failed:\n" + Quoted(cause)
	if job.Repeats() && job.OnMail == "" {
		notice += "\nIf it keeps failing, it is tried less often and you are not told again."
	}
	return notice
}

// perform returns an error only if baihu is stopping.
func (s *session) perform(ctx context.Context, job store.Job, run store.Run) (end store.RunEnd, err error) {
	var result Result
	if job.Kind == store.Command {
		printed := &Output{hash: sha256.New()}
		result, err = s.Runner.Command(ctx, job, printed)
		end = commandEnd(job, printed, result, err)
	} else {
		result, err = s.runTask(ctx, job, run)
		end = taskEnd(job, result, err)
	}
	switch {
	case errors.Is(err, ErrStopping), err != nil && ctx.Err() != nil:
		return end, ErrStopping
	case errors.Is(err, ErrStopped):
		end = store.RunEnd{Outcome: store.RunStopped, Output: end.Output}
		if len(result.Notices) > 0 { // Whoever stopped it knows, but not what it had done unasked (N5).
			end.Message = title(job) + " was stopped.\n" + Quoted(safetext.Strip(strings.Join(result.Notices, "\n")))
		}
	}
	return end, nil
}
