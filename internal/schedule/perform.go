package schedule

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"

	"baihu/internal/safetext"
	"baihu/internal/store"
)

// ErrStopping is a runner's error when baihu is shutting down.
var ErrStopping = errors.New("baihu is stopping")

// Runner does the work of jobs, with the configuration in force.
type Runner interface {
	// Disowned reports whether the job's maker has lost the right to have it run.
	Disowned(store.Job) bool
	// Command runs the job's command through the gate, with nobody to ask.
	Command(ctx context.Context, job store.Job, output io.Writer) (status int, notices []string, _ error)
	// Task has the agent answer, once however often it is called for one run.
	Task(ctx context.Context, task Task) (TaskResult, error)
	// HeartbeatEvery is 0 if the heartbeat is off.
	HeartbeatEvery() time.Duration
	// Checklist returns HEARTBEAT.md, and the chat that hears what comes of it.
	Checklist() (string, store.Address)
}

// Task is a message to the agent.
type Task struct {
	Job store.Job
	Run store.Run
	// Typed is the owner's own words, and Attached all else (N6).
	Typed, Attached string
	// Reply is set if the answer goes to the run's chat as it is.
	Reply bool
}

// TaskResult is the agent's answer, which may be a part of one if there is an error.
type TaskResult struct {
	Text string
	// Postscript is what baihu itself adds, which must not go unheard.
	Postscript string
	// Delivery is the ID of the reply in the outbox, or 0.
	Delivery int64
}

// lateAfter is the delay from which a reminder says when it was due.
const lateAfter = 5 * time.Minute

func remind(job store.Job, now time.Time) store.RunEnd {
	message := "⏰ " + job.Text
	if now.Sub(job.Due) > lateAfter {
		message += "\n\n(This was due at " + NextRun(job) + ".)"
	}
	return store.RunEnd{Outcome: store.RunDone, Output: job.Text, Message: message}
}

func interrupted(run store.Run) store.RunEnd {
	const what = "baihu was stopped during the run, which may or may not have taken effect and is not repeated."
	return store.RunEnd{Outcome: store.RunInterrupted, Output: what, Message: fmt.Sprintf("⚠️ Schedule %d: %s", run.Job, what)}
}

// perform returns an error only if baihu is stopping.
func perform(ctx context.Context, runner Runner, job store.Job, run store.Run) (store.RunEnd, error) {
	var end store.RunEnd
	var err error
	switch job.Kind {
	case store.Command:
		end, err = runCommand(ctx, runner, job)
	case store.Heartbeat:
		end, err = runHeartbeat(ctx, runner, job, run)
	default:
		end, err = runTask(ctx, runner, job, run)
	}
	if errors.Is(err, ErrStopping) || err != nil && ctx.Err() != nil {
		return end, ErrStopping
	}
	return end, nil
}

// maxOutputBytes is how much of a command's output is kept and sent.
const maxOutputBytes = 8 << 10

// output keeps the start of what a command prints, and a hash of all of it.
type output struct {
	hash  hash.Hash
	start []byte
	total int64
}

func (o *output) Write(p []byte) (int, error) {
	o.start, o.total = append(o.start, p[:min(len(p), maxOutputBytes-len(o.start))]...), o.total+int64(len(p))
	return o.hash.Write(p)
}

func runCommand(ctx context.Context, runner Runner, job store.Job) (store.RunEnd, error) {
	printed := &output{hash: sha256.New()}
	status, notices, err := runner.Command(ctx, job, printed)
	end := store.RunEnd{Outcome: store.RunDone, Output: strings.TrimRight(safetext.Strip(strings.ToValidUTF8(string(printed.start), "\uFFFD")), " \r\n")}
	if printed.total > maxOutputBytes {
		end.Output += fmt.Sprintf("\n[%d more bytes]", printed.total-maxOutputBytes)
	}
	if err != nil {
		end.Outcome, end.Output = store.RunFailed, strings.TrimLeft(end.Output+"\n"+err.Error(), "\n")
	} else if status != 0 {
		end.Outcome, end.Output = store.RunFailed, strings.TrimLeft(fmt.Sprintf("%s\n[exit status %d]", end.Output, status), "\n")
	}
	for _, notice := range notices {
		end.Output = strings.TrimLeft(end.Output+"\n[baihu: "+notice+"]", "\n")
		fmt.Fprintf(printed.hash, "[baihu: %s]\n", notice)
	}
	end.Digest = fmt.Sprintf("%x %d %t", printed.hash.Sum(nil), status, err != nil)
	heading := fmt.Sprintf("Schedule %d", job.ID)
	switch unchanged := end.Digest == job.Digest; {
	// A command that cannot run says so once, and not every few minutes.
	case unchanged && (job.OnChange || err != nil), end.Output == "" && (!job.OnChange || job.Digest == ""):
		if end.Outcome == store.RunDone {
			end.Outcome = store.RunQuiet
		}
	case end.Output == "":
		end.Message = heading + " now prints nothing:\n" + Quoted("$ "+job.Text)
	default:
		end.Message = heading + ":\n" + Quoted("$ "+job.Text+"\n"+end.Output)
	}
	return end, err
}

func runTask(ctx context.Context, runner Runner, job store.Job, run store.Run) (store.RunEnd, error) {
	const unattended = "Nobody can approve anything or answer questions. Your answer is sent to the owner.]"
	task := Task{Job: job, Run: run, Reply: true}
	if due := fmt.Sprintf("[Schedule %d, due at %s. ", job.ID, NextRun(job)); job.Author == store.ByOwner {
		task.Typed, task.Attached = job.Text, due+unattended
	} else {
		task.Attached = job.Text + "\n\n" + due + "You wrote this task yourself earlier. " + unattended
	}
	result, err := runner.Task(ctx, task)
	end := store.RunEnd{Outcome: store.RunDone, Output: result.Text + result.Postscript, Posted: result.Delivery}
	if err != nil {
		if end.Outcome, end.Output = store.RunFailed, strings.TrimSpace(end.Output+"\n"+err.Error()); result.Delivery == 0 {
			end.Message = fmt.Sprintf("⚠️ Schedule %d failed: %v", job.ID, err)
		}
	}
	return end, err
}
