package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"baihu/internal/store"
)

// Verb is a way to change a schedule.
type Verb string

// The verbs.
const (
	Edit   Verb = "edit"
	Pause  Verb = "pause"
	Resume Verb = "resume"
	Snooze Verb = "snooze"
	RunNow Verb = "run"
)

// Done is what a schedule is said to have been.
func (v Verb) Done() string {
	return map[Verb]string{Edit: "edited", Pause: "paused", Resume: "resumed", Snooze: "snoozed", RunNow: "started"}[v]
}

// Change is a verb with its details. An edit takes what the request has, and a snooze its At.
type Change struct {
	Verb Verb
	Request
}

// Apply changes a job as it is at this moment.
func (c Change) Apply(job *store.Job, now time.Time) (err error) {
	zone, err := Zone(cmp.Or(c.Zone, job.Zone))
	if err != nil {
		return err
	}
	before := job.Due
	switch c.Verb {
	case Edit:
		err = c.edit(job, zone, now)
	case Pause:
		job.Due, job.Paused = cmp.Or(job.Regular, job.Due), true
	case Resume:
		job.Mail.Started = earlier(job.Mail.Started, now)
		if job.Paused = false; job.Repeats() && job.OnMail == "" && !job.Running && (job.Due.Before(now) || job.Failures > 0) {
			job.Due = earlier(job.Due, now)
			job.Due, err = next(*job, now)
		}
	case Snooze:
		var until time.Time
		job.Paused = false
		if until, err = parseMoment(c.At, zone, now); !snoozeMail(job, until) {
			job.Due = until
		}
	case RunNow:
		if job.Running {
			return fmt.Errorf("schedule %d is running already", job.ID)
		}
		job.Regular, job.Due = cmp.Or(job.Regular, job.Due), now
		return nil
	default:
		return fmt.Errorf("%.100q is no way to change a schedule", c.Verb)
	}
	if job.Failures = 0; !job.Due.Equal(before) {
		job.Regular, job.Planned = time.Time{}, now
	}
	return err
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (c Change) edit(job *store.Job, zone *time.Location, now time.Time) error {
	if c.Request == (Request{}) {
		return errors.New("say what is to change: the text or the time")
	}
	r := c.Request
	r.Kind, r.Text, r.OnChange = cmp.Or(r.Kind, job.Kind), cmp.Or(strings.TrimSpace(r.Text), job.Text), cmp.Or(r.OnChange, new(job.OnChange && cmp.Or(r.Kind, job.Kind) == store.Command))
	keepsTime := r.At+r.Every+r.Cron+r.OnMail == ""
	switch {
	case !keepsTime:
	case job.OnMail != "":
		r.OnMail = job.OnMail
	case job.Cron != "":
		r.Cron, keepsTime = job.Cron, r.Zone == ""
	case job.Repeats():
		r.Every = fmt.Sprint(job.EverySeconds, "s")
	default:
		r.At = "1s"
	}
	edited, err := r.Job(zone, now)
	if err != nil {
		return err
	}
	if !keepsTime {
		job.Due, job.OnMail, job.Mail = edited.Due, edited.OnMail, store.MailWatch{Since: edited.Mail.Since, Started: job.Mail.Started}
	}
	job.Kind, job.Text, job.Cron, job.EverySeconds, job.Zone, job.OnChange = edited.Kind, edited.Text, edited.Cron, edited.EverySeconds, edited.Zone, edited.OnChange
	return nil
}

// Change applies a function to a stored job. If notice is not nil, its text is sent to the job's chat.
func (b Book) Change(id int64, apply func(*store.Job) error, notice func(store.Job) string) (store.Job, error) {
	job, found, err := b.Store.ChangeJob(id, apply, notice)
	if err != nil {
		return job, err
	} else if !found {
		return job, NoSuchJob(id)
	}
	return job, b.Nudge()
}
