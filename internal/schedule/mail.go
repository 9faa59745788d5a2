package schedule

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/policy"
	"baihu/internal/store"
	"baihu/internal/wake"
)

// MailGap is the least time between two runs of a task that mail starts, since anybody can send some.
const MailGap = policy.ShortestModelInterval

// never is when such a task is due while it waits.
func never() time.Time { return time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC) }

// Changes gets a value after a schedule has been added, changed or removed.
func (b Book) Changes(ctx context.Context) <-chan struct{} { return wake.Watch(ctx, b.wakeDir()) }

// MailWait returns how long a task that mail starts is not to be started. What arrives meanwhile goes to its next run.
func MailWait(job store.Job, now time.Time) time.Duration {
	wait := min(job.Mail.Started.Add(MailGap).Sub(now), MailGap)
	if wait <= 0 && (job.Running || job.Due.Before(never())) {
		return MailGap / 10
	}
	return max(wait, 0)
}

// snoozeMail keeps mail from starting a task before a time. It reports false if there is a run to put off instead.
func snoozeMail(job *store.Job, until time.Time) bool {
	if job.OnMail == "" || job.Due.Before(never()) && !job.Running {
		return false
	} else if started := until.Add(-MailGap); started.After(job.Mail.Started) {
		job.Mail.Started = started
	}
	return true
}

const keptMarks = 500

var errNotNow = errors.New("not now")

// StartForMail has a task run for the messages of an account, the newest last, unless it must wait.
func (b Book) StartForMail(id int64, account string, messages, marks []string, now time.Time) error {
	_, err := b.Change(id, func(job *store.Job) error {
		if job.Paused || MailWait(*job, now) > 0 {
			return errNotNow
		}
		latest := map[string]string{}
		maps.Copy(latest, job.Mail.Latest)
		latest[account] = messages[len(messages)-1]
		job.Due, job.Mail.Started, job.Mail.Latest, job.Mail.IDs = now, now, latest, messages
		marks := slices.Concat(job.Mail.Marks, marks)
		job.Mail.Marks = marks[max(len(marks)-keptMarks, 0):]
		return nil
	}, nil)
	if errors.Is(err, errNotNow) {
		return nil
	}
	return err
}

// mailDoublings is few, since newer mail waits behind a run that is to be made up for.
const mailDoublings = 3

// settleFailedMail decides what becomes of a failed run's mail, and says so. Only an outage is waited out: a
// message that itself makes the run fail would hold up all others, and a change could be made twice (R3).
func settleFailedMail(end *store.RunEnd, job store.Job, result Result) string {
	if end.Again = result.Repeatable; end.Again {
		return "\nIt is tried again for the same mail until it works."
	}
	end.Digest = "gave up" // So that an outage after this is told of.
	return "\nIt is not run again for that mail, which may still need you. `baihu cron run " + strconv.FormatInt(job.ID, 10) + "` would do that."
}

// arrivals has only IDs, so that what a stranger wrote reaches the model through the gate, as a tool's result.
func arrivals(job store.Job) string {
	if len(job.Mail.IDs) == 0 {
		return ""
	}
	return " The mail that started it, for mail_read: " + strings.Join(job.Mail.IDs, ", ") + "."
}
