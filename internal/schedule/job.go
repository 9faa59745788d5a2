package schedule

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/store"
	"baihu/internal/wake"
)

const (
	maxJobs      = 10_000
	maxTextBytes = 8 << 10
	timeLayout   = "Mon 2006-01-02 15:04 MST"
)

// Request is a schedule as it is asked for. It has one of At, Every, Cron and OnMail.
type Request struct {
	Kind     store.JobKind `json:"kind,omitempty" enum:"reminder command task research"`
	Text     string        `json:"text,omitempty"`
	At       string        `json:"at,omitempty"`
	Every    string        `json:"every,omitempty"`
	Cron     string        `json:"cron,omitempty"`
	OnMail   string        `json:"on_mail,omitempty" jsonschema:"Or run a task when mail arrives that fits this mail_search query; * for any"`
	Zone     string        `json:"tz,omitempty"`
	OnChange *bool         `json:"on_change,omitempty"`
}

// Kinds are those that can be asked for.
func Kinds() []store.JobKind {
	return []store.JobKind{store.Reminder, store.Command, store.Task, store.Research}
}

// Job checks a request and works out its first run. zone applies unless the request names one.
func (r Request) Job(zone *time.Location, now time.Time) (job store.Job, err error) {
	if r.Zone != "" {
		if zone, err = Zone(r.Zone); err != nil {
			return job, err
		}
	}
	job = store.Job{Kind: r.Kind, Text: strings.TrimSpace(r.Text), Cron: strings.TrimSpace(r.Cron), Zone: zone.String(), OnChange: r.OnChange != nil && *r.OnChange, Planned: now}
	switch given := r.At + r.Every + r.Cron + r.OnMail; {
	case !slices.Contains(Kinds(), r.Kind):
		err = errors.New("the kind must be reminder, command, task or research")
	case job.Text == "":
		err = fmt.Errorf("the text of the %s is empty", r.Kind)
	case len(job.Text) > maxTextBytes:
		err = fmt.Errorf("the text has %d bytes, and the limit is %d; put it in a file, and name that", len(job.Text), maxTextBytes)
	case job.OnChange && (r.Kind != store.Command || r.At != ""):
		err = errors.New("only a command that repeats can report on change")
	case given == "" || given != r.At && given != r.Every && given != r.Cron && given != r.OnMail:
		err = errors.New(`say when with exactly one of "at", "every" and "cron"`)
	case r.OnMail != "" && r.Kind != store.Task:
		err = errors.New("only a task can run when mail arrives")
	case r.OnMail != "":
		job.OnMail, job.Due, job.Mail.Since = r.OnMail, never(), now.Truncate(time.Second)
	case r.At != "":
		job.Due, err = parseMoment(r.At, zone, now)
	case r.Every != "":
		every, ok := parseSpan(r.Every)
		if job.EverySeconds, job.Due = int64(every/time.Second), now.Add(every); !ok {
			err = fmt.Errorf("%.100q is not an interval of a second or more, such as 15m, hour or \"2 days\"", r.Every)
		}
	default:
		var c Cron
		if c, err = ParseCron(r.Cron, zone); err == nil {
			job.Due = c.Next(now)
		}
	}
	return job, err
}

// When says how often a job runs.
func When(job store.Job) string {
	switch {
	case job.OnMail != "":
		return "on mail " + job.OnMail
	case job.Cron != "":
		return fmt.Sprintf("cron %s (%s)", job.Cron, job.Zone)
	case job.EverySeconds != 0:
		every := (time.Duration(job.EverySeconds) * time.Second).String()
		return "every " + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(every)
	}
	return "once"
}

// dueAt is in the job's own zone.
func dueAt(job store.Job) string {
	if zone, err := Zone(job.Zone); err == nil {
		job.Due = job.Due.In(zone)
	}
	return job.Due.Format(timeLayout)
}

// NextRun is when a job is due, in its own zone, or that it is paused.
func NextRun(job store.Job) string {
	if job.Paused && job.Regular.IsZero() {
		return "paused"
	} else if !job.Due.Before(never()) {
		return "waiting"
	}
	return dueAt(job)
}

// Describe says all that a job does, and what it has for that. zone is the owner's.
func Describe(job store.Job, zone *time.Location) string {
	description := fmt.Sprintf("%s, %s, ", job.Kind, When(job))
	if next, there := NextRun(job), job.Due.In(zone).Format(timeLayout); next == "paused" || next == "waiting" {
		description += next
	} else if description += "next at " + next; next != there {
		description += " (" + there + ")"
	}
	if job.OnChange {
		description += ", reported on change"
	}
	if job.To.Channel != "" {
		description += ", to " + job.To.String()
	}
	if description += ": " + job.Text; len(job.Addresses) > 0 {
		description += " | It may use: " + strings.Join(job.Addresses, " ")
	}
	for _, grant := range job.Granted {
		description += " | It may " + grant.String()
	}
	return description
}

// Book is the schedules of an owner. A running scheduler learns of its changes at once.
type Book struct{ Store *store.Store }

func (b Book) wakeDir() string { return filepath.Join(b.Store.Home(), policy.StateFolder, "schedules") }

// Nudge makes the scheduler look again.
func (b Book) Nudge() error { return wake.Nudge(b.wakeDir()) }

// Add stores a job and fills in its ID. If notice is not nil, its text is sent to the job's chat.
func (b Book) Add(job *store.Job, notice func(store.Job) string) error {
	limit := maxJobs
	if job.Author != store.ByOwner {
		limit = policy.MaxModelSchedules
	}
	if err := b.Store.AddJob(job, limit, notice); err != nil {
		return err
	}
	return b.Nudge()
}

// Find returns a job, which is never the heartbeat.
func (b Book) Find(id int64) (store.Job, error) {
	job, found, err := b.Store.Job(id)
	if err == nil && (!found || job.Kind == store.Heartbeat) {
		err = NoSuchJob(id)
	}
	return job, err
}

// NoSuchJob is the error for an unknown ID.
func NoSuchJob(id int64) error {
	return hint.With(fmt.Errorf("there is no schedule %d", id), "baihu cron list shows the IDs")
}

// Remove sends notice, unless it is "", to the job's chat. A run that is under way goes on.
func (b Book) Remove(job store.Job, notice string) error {
	if err := b.Store.RemoveJob(job, notice); err != nil {
		return err
	}
	return b.Nudge()
}

// Quoted is text as a Markdown code block that nothing in it can end.
func Quoted(text string) string {
	longest, run := 2, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + text + "\n" + fence
}
