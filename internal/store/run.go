package store

import (
	"slices"
	"strconv"
	"time"
)

// RunOutcome is how a run went.
type RunOutcome string

// The outcomes of a run.
const (
	RunRunning RunOutcome = "running"
	RunDone    RunOutcome = "ok"
	// RunQuiet had nothing to report.
	RunQuiet RunOutcome = "quiet"
	// RunRefused went on without something that it was refused.
	RunRefused     RunOutcome = "refused"
	RunStopped     RunOutcome = "stopped"
	RunFailed      RunOutcome = "failed"
	RunInterrupted RunOutcome = "interrupted"
)

// Run is one firing of a job.
type Run struct {
	ID      int64      `json:"id"`
	Job     int64      `json:"job"`
	Kind    JobKind    `json:"kind"`
	To      Address    `json:"to,omitzero"`
	Due     time.Time  `json:"due"`
	Started time.Time  `json:"started"`
	Outcome RunOutcome `json:"outcome"`
	Output  string     `json:"output"`
	// Delivery is the state of its message, or "" if it has none, and DeliveryError why that is not sent.
	Delivery      DeliveryState `json:"delivery,omitempty"`
	DeliveryError string        `json:"delivery_error,omitempty"`
}

// The starts of the names of runs' conversations.
const (
	scheduleConversation  = "schedule-"
	heartbeatConversation = "heartbeat-"
)

// Conversation names the run's own conversation.
func (r Run) Conversation() string {
	if r.Kind == Heartbeat {
		return heartbeatConversation + strconv.FormatInt(r.ID, 10)
	}
	return scheduleConversation + strconv.FormatInt(r.Job, 10) + "-" + strconv.FormatInt(r.ID, 10)
}

const selectRuns = "SELECT r.id, job, kind, address, due, started, outcome, output, ifnull(o.state, arrived), ifnull(o.error, '') " +
	"FROM runs r LEFT JOIN outbox o ON o.id = delivery "

func (r *Run) columns() columns {
	return columns{&r.ID, &r.Job, &r.Kind, addressColumn{&r.To}, timeColumn{&r.Due}, timeColumn{&r.Started}, &r.Outcome, &r.Output, &r.Delivery, &r.DeliveryError}
}

// RunEnd is what came of a run.
type RunEnd struct {
	Outcome RunOutcome
	Output  string
	// Message, unless it is "", is posted to the run's chat.
	Message string
	// Failing adds to the job's count of failures, which any other run ends.
	Failing bool
	// Again is set if the run is to be made up for.
	Again bool
	// Digest, unless it is "", replaces the job's.
	Digest string
	// Next is when the job runs again. If it is zero, the job is removed. Neither happens if its
	// time was changed during the run.
	Next, Now time.Time
}

// How much history is kept: some runs of each job, and no more than a number of runs in all.
const keptRunsPerJob, keptRuns = 100, 100_000

// BeginRun marks a job as running, unless it has gone or runs already. If end is not nil, the run also
// ends in the same transaction.
func (s *Store) BeginRun(j Job, now time.Time, end *RunEnd) (r Run, begun bool, err error) {
	r = Run{Job: j.ID, Kind: j.Kind, To: j.To, Due: j.Due, Started: now, Outcome: RunRunning}
	err = s.write(func(t *tx) (err error) {
		if begun, err = t.change("UPDATE jobs SET running = 1 WHERE id = ? AND due = ? AND NOT running", j.ID, j.Due.UnixMilli()); !begun {
			return err
		}
		r.ID, err = t.insert("INSERT INTO runs (job, kind, address, due, started, outcome) VALUES (?, ?, ?, ?, ?, 'running')",
			j.ID, string(j.Kind), j.To.String(), j.Due.UnixMilli(), now.UnixMilli())
		if err != nil || end == nil {
			return err
		}
		return t.endRun(r, *end)
	})
	return r, begun, err
}

// EndRun stores a run's result, its message and the job's next time, all or none.
func (s *Store) EndRun(r Run, end RunEnd) error {
	return s.write(func(t *tx) error { return t.endRun(r, end) })
}

func (t *tx) endRun(r Run, end RunEnd) error {
	posted, err := t.tell(r.To, end.Message)
	if err != nil {
		return err
	}
	replan := step{"UPDATE jobs SET due = ?3, planned = ?4, regular = 0 WHERE id = ?1 AND due = ?2", []any{r.Job, r.Due.UnixMilli(), end.Next.UnixMilli(), end.Now.UnixMilli()}}
	if end.Next.IsZero() {
		replan = step{"DELETE FROM jobs WHERE id = ?1 AND due = ?2", replan.args[:2]}
	}
	return t.steps(
		step{"UPDATE runs SET outcome = ?, output = ?, delivery = ? WHERE id = ?", []any{string(end.Outcome), end.Output, posted, r.ID}},
		// The next run is shown this one's report, and so is its chat.
		step{"UPDATE jobs SET running = 0, digest = ifnull(nullif(?, ''), digest), failures = iif(?, failures + 1, 0), " +
			"sensitive = sensitive OR EXISTS (SELECT 1 FROM sensitive WHERE conversation = " + namedConversation + ") WHERE id = ?", []any{end.Digest, end.Failing, r.Conversation(), r.Job}},
		step{"INSERT OR IGNORE INTO sensitive SELECT c.id FROM conversations c, jobs WHERE name = ? AND jobs.id = ? AND sensitive", []any{r.Conversation(), r.Job}},
		replan,
		step{"DELETE FROM runs WHERE job = ?1 AND id <= (SELECT id FROM runs WHERE job = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2) " +
			"AND id != ifnull((SELECT max(id) FROM runs WHERE job = ?1 AND outcome = 'ok'), 0)", []any{r.Job, keptRunsPerJob}},
		step{"DELETE FROM runs WHERE id <= ? AND outcome != 'running'", []any{r.ID - keptRuns}},
	)
}

// UnfinishedRuns lists the runs that have begun and not ended.
func (s *Store) UnfinishedRuns() ([]Run, error) {
	return list(s, (*Run).columns, selectRuns+"WHERE outcome = 'running' ORDER BY r.id")
}

// LastReport returns the latest run in which a job, as the kind that it is now, had something to say.
func (s *Store) LastReport(j Job) (r Run, found bool, err error) {
	found, err = s.get(r.columns(), selectRuns+"WHERE job = ? AND kind = ? AND (outcome = 'ok' OR outcome = 'refused' AND delivery != 0) ORDER BY r.id DESC LIMIT 1", j.ID, string(j.Kind))
	return r, found, err
}

// AllJobs stands for every job in [Store.Runs].
const AllJobs = -1

// Runs lists the latest runs of a job, oldest first.
func (s *Store) Runs(job int64, limit int) ([]Run, error) {
	runs, err := list(s, (*Run).columns, selectRuns+"WHERE ?1 IN (job, ?2) ORDER BY r.id DESC LIMIT ?3", job, AllJobs, limit)
	slices.Reverse(runs)
	return runs, err
}

// UnsentRuns lists the last run with something to say of each job that has no chat, newest first.
func (s *Store) UnsentRuns(limit int) ([]Run, error) {
	return list(s, (*Run).columns, selectRuns+"WHERE r.id IN (SELECT max(id) FROM runs WHERE address = '' AND outcome NOT IN ('running', 'quiet') GROUP BY job) "+
		"ORDER BY r.id DESC LIMIT ?", limit)
}

// RunsSentTo lists the latest runs that posted a message to a chat since a time and have not been shown, newest first.
// One whose conversation has gone is left out, since only that knew what it had read (N5).
func (s *Store) RunsSentTo(to Address, since time.Time, limit int) ([]Run, error) {
	runs, err := list(s, (*Run).columns, selectRuns+"WHERE address = ? AND started > ? AND delivery != 0 AND NOT shown ORDER BY started DESC LIMIT ?", to.String(), since.UnixMilli(), limit)
	return slices.DeleteFunc(runs, func(r Run) bool {
		if r.Kind != Task && r.Kind != Heartbeat {
			return false
		}
		_, found, _ := s.AudienceOf(r.Conversation())
		return !found
	}), err
}

// ShowRuns notes that a conversation has been shown what [Store.RunsSentTo] gave, which stands for the chat's older
// runs too. It is sensitive from now on if one of them was, and has read whose mail they have.
func (s *Store) ShowRuns(runs []Run, conversation string) error {
	steps := []step{{"UPDATE runs SET shown = 1 WHERE address = ? AND started <= ? AND delivery != 0 AND NOT shown", []any{runs[0].To.String(), runs[0].Started.UnixMilli()}}}
	for _, run := range runs {
		steps = append(steps, passOnReads(run.Conversation(), conversation)...)
	}
	return s.write(func(t *tx) error { return t.steps(steps...) })
}
