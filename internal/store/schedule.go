package store

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"baihu/internal/authority"
	"baihu/internal/policy"
)

// ParseAddress reads what [authority.Address.String] wrote.
func ParseAddress(text string) Address {
	channel, chat, _ := strings.Cut(text, ":")
	return Address{Channel: channel, Chat: chat}
}

type addressColumn struct{ into *Address }

func (c addressColumn) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("%T is not an address", value)
	}
	*c.into = ParseAddress(text)
	return nil
}

// JobKind says what a job does with its text.
type JobKind string

// The kinds of job.
const (
	Reminder JobKind = "reminder"
	Command  JobKind = "command"
	Task     JobKind = "task"
	// Research is a task for a reader.
	Research  JobKind = "research"
	Heartbeat JobKind = "heartbeat"
)

// HeartbeatJob is the ID of the one job of that kind. It takes no number from the owner's.
const HeartbeatJob = 0

// Job is a schedule. With no Cron, EverySeconds or OnMail it runs once.
type Job struct {
	ID           int64   `json:"id"`
	Kind         JobKind `json:"kind"`
	Text         string  `json:"text"`
	Cron         string  `json:"cron,omitempty"`
	EverySeconds int64   `json:"every_seconds,omitempty"`
	Zone         string  `json:"zone"`
	OnChange     bool    `json:"on_change,omitempty"`
	// OnMail is the search that starts it when mail arrives.
	OnMail string    `json:"on_mail,omitempty"`
	Mail   MailWatch `json:"-"`
	To     Address   `json:"to,omitzero"`
	Author Author    `json:"author"`
	// From is who made it.
	From authority.Sender `json:"from"`
	Allowance
	Paused  bool `json:"paused,omitempty"`
	Running bool `json:"running,omitempty"`
	// Failures counts the latest runs, if they have all failed.
	Failures int       `json:"failures,omitempty"`
	Due      time.Time `json:"next"`
	// Regular is when it was due before an extra run was asked for, until that has ended.
	Regular time.Time `json:"-"`
	// Planned is when Due was worked out.
	Planned time.Time `json:"-"`
	// Digest stands for the result of its last run.
	Digest string `json:"-"`
}

// MailWatch is how far a job with OnMail has got.
type MailWatch struct {
	// Since is when it began to wait, and Started when mail last started it.
	Since, Started time.Time
	// Latest has for each account the ID of the last message that it ran for, and IDs those of its latest run.
	Latest map[string]string
	IDs    []string
	// Marks stand for the latest messages that it ran for, wherever they are now.
	Marks []string
}

// Allowance is what a job's runs have beyond the configuration. It comes with the job's text.
type Allowance struct {
	// Workspace is where a command was meant to run, and Approved what the owner consented to for it.
	Workspace string `json:"workspace,omitempty"`
	Approved  string `json:"approved,omitempty"`
	// Addresses are the links and recipients that its maker typed in asking for it (N4, N5).
	Addresses []string       `json:"addresses,omitempty"`
	Granted   []policy.Grant `json:"granted,omitempty"`
	// Sensitive is set if its text or its last report may hold private data.
	Sensitive bool `json:"-"`
}

// Wording changes with what the job is to do.
func (j Job) Wording() string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(string(j.Kind)+" "+j.Text)))
}

// Repeats reports whether the job runs more than once.
func (j Job) Repeats() bool { return j.Cron != "" || j.EverySeconds != 0 || j.OnMail != "" }

const (
	jobColumns = "kind, text, cron, every, zone, on_change, address, author, sender, workspace, approved, addresses, granted, sensitive, " +
		"paused, running, failures, due, regular, planned, digest, on_mail, mail"
	jobValues  = "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
	selectJobs = "SELECT id, " + jobColumns + " FROM jobs "
)

func (j *Job) columns() columns {
	return columns{
		&j.ID, &j.Kind, &j.Text, &j.Cron, &j.EverySeconds, &j.Zone, &j.OnChange, addressColumn{&j.To}, &j.Author, &j.From, &j.Workspace, &j.Approved,
		jsonColumn{&j.Addresses}, jsonColumn{&j.Granted}, &j.Sensitive, &j.Paused, &j.Running, &j.Failures,
		timeColumn{&j.Due}, optionalTimeColumn{&j.Regular}, timeColumn{&j.Planned}, &j.Digest, &j.OnMail, jsonColumn{&j.Mail},
	}
}

// putJob stores all of a job, under a new ID if id is nil.
func (t *tx) putJob(id any, j *Job, notice func(Job) string) (err error) {
	addresses, _ := json.Marshal(j.Addresses)
	mail, _ := json.Marshal(j.Mail)
	granted, _ := json.Marshal(j.Granted)
	j.ID, err = t.insert("REPLACE INTO jobs (id, "+jobColumns+") VALUES (?, "+jobValues+")", id, string(j.Kind), j.Text, j.Cron,
		j.EverySeconds, j.Zone, j.OnChange, j.To.String(), string(j.Author), j.From, j.Workspace, j.Approved, string(addresses), string(granted), j.Sensitive,
		j.Paused, j.Running, j.Failures, j.Due.UnixMilli(), max(j.Regular.UnixMilli(), 0), j.Planned.UnixMilli(), j.Digest, j.OnMail, string(mail))
	if err == nil && notice != nil {
		_, err = t.tell(j.To, notice(*j))
	}
	return err
}

// ErrTooManyJobs says that an author has reached the limit.
var ErrTooManyJobs = errors.New("there are too many schedules")

// AddJob fills in the job's ID, unless its author has limit jobs already. If notice is not nil, its text
// is posted to the job's chat in the same transaction.
func (s *Store) AddJob(j *Job, limit int, notice func(Job) string) error {
	return s.write(func(t *tx) (err error) {
		if count, err := t.countJobs(j.Author); err != nil {
			return err
		} else if count >= limit {
			return fmt.Errorf("%w: the limit is %d", ErrTooManyJobs, limit)
		}
		var id any
		if j.Kind == Heartbeat {
			id = HeartbeatJob
		}
		return t.putJob(id, j, notice)
	})
}

// ChangeJob applies a function to a job within one transaction. notice is as for [Store.AddJob].
func (s *Store) ChangeJob(id int64, apply func(*Job) error, notice func(Job) string) (j Job, found bool, _ error) {
	var refused error
	err := s.write(func(t *tx) (err error) {
		if found, err = t.row(j.columns(), selectJobs+"WHERE id = ?", id); !found {
			return err
		}
		if refused = apply(&j); refused != nil {
			return nil
		}
		return t.putJob(id, &j, notice)
	})
	return j, found, errors.Join(err, refused)
}

// AllowanceOf returns that of a run's job. One that has gone or been reworded gives it nothing.
func (s *Store) AllowanceOf(run authority.Origin) (Allowance, error) {
	id, _ := strconv.ParseInt(run.From.ID, 10, 64)
	j, _, err := s.Job(id)
	if j.Wording() != run.Wording {
		return Allowance{Sensitive: j.Sensitive}, err
	}
	return j.Allowance, err
}

// GrantToJob adds standing approvals for a run's job alone, unless that has been reworded.
func (s *Store) GrantToJob(run authority.Origin, grants []policy.Grant) error {
	id, _ := strconv.ParseInt(run.From.ID, 10, 64)
	_, _, err := s.ChangeJob(id, func(j *Job) error {
		if j.Wording() == run.Wording {
			j.Granted = slices.Compact(append(j.Granted, grants...))
		}
		return nil
	}, nil)
	return err
}

// tell posts text, if there is any and a chat to post it to, and returns the delivery's ID.
func (t *tx) tell(to Address, text string) (int64, error) {
	if to.Channel == "" || text == "" {
		return 0, nil
	}
	d := &Delivery{To: to, Content: Content{Text: text}}
	err := t.post(d)
	return d.ID, err
}

func (t *tx) countJobs(author Author) (count int, err error) {
	_, err = t.row(columns{&count}, "SELECT count(*) FROM jobs WHERE author = ?", string(author))
	return count, err
}

// CountJobs returns how many jobs an author has.
func (s *Store) CountJobs(author Author) (count int, err error) {
	err = s.read(func(t *tx) error {
		count, err = t.countJobs(author)
		return err
	})
	return count, err
}

// RemoveJob posts notice, unless it is "", to the job's chat.
func (s *Store) RemoveJob(j Job, notice string) error {
	return s.write(func(t *tx) error {
		removed, err := t.change("DELETE FROM jobs WHERE id = ?", j.ID)
		if removed {
			_, err = t.tell(j.To, notice)
		}
		return err
	})
}

// Job returns a job by its ID.
func (s *Store) Job(id int64) (j Job, found bool, err error) {
	found, err = s.get(j.columns(), selectJobs+"WHERE id = ?", id)
	return j, found, err
}

// Jobs lists all but the heartbeat, the next to run first.
func (s *Store) Jobs() ([]Job, error) {
	return list(s, (*Job).columns, selectJobs+"WHERE id != ? ORDER BY due, id", HeartbeatJob)
}

// MailJobs lists those that wait for mail.
func (s *Store) MailJobs() ([]Job, error) {
	return list(s, (*Job).columns, selectJobs+"WHERE on_mail != '' AND NOT paused")
}

// JobsPlannedAfter lists the jobs that were planned at a time that is, by the clock, yet to come.
func (s *Store) JobsPlannedAfter(now time.Time) ([]Job, error) {
	return list(s, (*Job).columns, selectJobs+"WHERE planned > ?", now.UnixMilli())
}

// NextJob returns the first job due that is neither running nor paused.
func (s *Store) NextJob(remindersOnly bool) (j Job, found bool, err error) {
	found, err = s.get(j.columns(), selectJobs+"WHERE NOT running AND (NOT paused OR regular != 0) AND (NOT ? OR kind = 'reminder') ORDER BY due LIMIT 1", remindersOnly)
	return j, found, err
}

// PlanJob sets when a job runs next.
func (s *Store) PlanJob(id int64, due, now time.Time) error {
	return s.exec("UPDATE jobs SET due = ?, planned = ? WHERE id = ?", due.UnixMilli(), now.UnixMilli(), id)
}

// WaitingAddresses lists the chats that have deliveries waiting.
func (s *Store) WaitingAddresses() ([]Address, error) {
	return list(s, func(a *Address) columns { return columns{&a.Channel, &a.Chat} }, "SELECT DISTINCT channel, chat FROM outbox WHERE state = 'waiting'")
}
