package store

import (
	"database/sql/driver"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
)

// Outcome is what the gate did with an action.
type Outcome string

// The outcomes.
const (
	Allowed  Outcome = "allowed"
	Approved Outcome = "approved"
	Refused  Outcome = "refused"
	// Noted is for what is not a decision, such as the end of a turn.
	Noted Outcome = "noted"
)

// Record is one entry of the audit trail.
type Record struct {
	ID           int64     `json:"id"`
	Time         time.Time `json:"time"`
	Turn         string    `json:"turn"`
	Conversation string    `json:"conversation"`
	From         string    `json:"from"`
	Tool         string    `json:"tool"`
	Target       string    `json:"target"`
	Outcome      Outcome   `json:"outcome"`
	Rule         string    `json:"rule"`
	Reason       string    `json:"reason"`
	// Name is who asked, as they were known then. AllowedBy is the list entries and grants that an action rested on,
	// and Approver who answered its question.
	Name      string `json:"name,omitempty"`
	AllowedBy string `json:"allowed_by,omitempty"`
	Approver  string `json:"approver,omitempty"`
	// Tokens and MicroUSD are those of the turn's model calls since its record before.
	Tokens   int64  `json:"tokens"`
	MicroUSD int64  `json:"micro_usd"`
	MAC      []byte `json:"-"`
}

const recordColumns = "id, time, turn, conversation, sender, tool, target, outcome, rule, reason, tokens, micro_usd, mac, name, allowed_by, approver"

func (r *Record) columns() columns {
	return columns{&r.ID, timeColumn{&r.Time}, &r.Turn, &r.Conversation, &r.From, &r.Tool, &r.Target, &r.Outcome, &r.Rule, &r.Reason, &r.Tokens, &r.MicroUSD, &r.MAC,
		&r.Name, &r.AllowedBy, &r.Approver}
}

// Link is a record's place in the chain.
type Link struct {
	ID  int64
	MAC []byte
}

// Ledger is the database within the transaction that adds a record.
type Ledger struct{ t *tx }

// Last returns the newest record's link, which is zero if there is none.
func (l Ledger) Last() (last Link, err error) {
	_, err = l.t.row(columns{&last.ID, &last.MAC}, "SELECT id, mac FROM audit ORDER BY id DESC LIMIT 1")
	return last, err
}

// AddRecord stores r once complete has finished it. No other process adds one in between.
func (s *Store) AddRecord(r *Record, complete func(Ledger) error) error {
	return s.write(func(t *tx) error {
		if err := complete(Ledger{t}); err != nil {
			return err
		}
		return t.exec("INSERT INTO audit ("+recordColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			r.ID, r.Time.UnixMilli(), r.Turn, r.Conversation, r.From, r.Tool, r.Target, string(r.Outcome), r.Rule, r.Reason, r.Tokens, r.MicroUSD, r.MAC,
			r.Name, r.AllowedBy, r.Approver)
	})
}

// RecordsAfter returns the first records with an ID above after.
func (s *Store) RecordsAfter(after int64, limit int) ([]Record, error) {
	return list(s, (*Record).columns, "SELECT "+recordColumns+" FROM audit WHERE id > ? ORDER BY id LIMIT ?", after, limit)
}

// RecordFilter picks records. A zero field picks all.
type RecordFilter struct {
	Turn, Conversation, Tool string
	Outcome                  Outcome
	// From is the start of the sender, the person's name or the client's. Text is a part of the target, the reason, what allowed it
	// or who approved. Both ignore case. Conversation may be a title.
	From, Text string
	Since      time.Time
	// Before is an ID, for paging.
	Before int64
}

// recordsPerScan is how many records are searched before others get their turn at the database.
const recordsPerScan = 10_000

// indexedTest returns a part of the filter that an index answers, so that a search can skip to the next
// record that may pass.
func (f RecordFilter) indexedTest() (test string, value any) {
	switch {
	case f.Turn != "":
		return "turn = ?", f.Turn
	case f.Conversation != "":
		return "conversation = ?", f.Conversation
	case f.Outcome == Refused || f.Outcome == Approved:
		return "outcome = ?", string(f.Outcome)
	case f.Tool != "":
		return "tool = ?", f.Tool
	}
	return "?", true
}

// Records returns the newest records that pass a filter, newest first.
func (s *Store) Records(f RecordFilter, limit int) ([]Record, error) {
	if f.Conversation != "" {
		_, err := s.get(columns{&f.Conversation}, "SELECT name FROM conversations WHERE name = ?1 OR title = ?1 "+
			"AND NOT EXISTS (SELECT 1 FROM audit WHERE conversation = ?1) ORDER BY name = ?1 DESC, updated DESC LIMIT 1", f.Conversation)
		if err != nil {
			return nil, err
		}
	}
	where, args := []string{"id < ?", "id >= ?", "time >= ?"}, []any{nil, nil, f.Since.UnixMilli()}
	for _, test := range [][2]string{
		{"turn = ?", f.Turn}, {"conversation = ?", f.Conversation}, {"tool = ?", f.Tool}, {"outcome = ?", string(f.Outcome)},
		// char(1) marks where each of the names starts.
		{"holds(char(1) || sender || char(1) || name || replace(name, '(', char(1)), char(1) || ?)", f.From},
		{"holds(target || ' ' || reason || ' ' || allowed_by || ' ' || approver, ?)", f.Text},
	} {
		if test[1] != "" {
			where, args = append(where, test[0]), append(args, test[1])
		}
	}
	query, found := "SELECT "+recordColumns+" FROM audit WHERE "+strings.Join(where, " AND ")+" ORDER BY id DESC LIMIT ?", []Record{}
	indexed, value := f.indexedTest()
	for before := f.Before; len(found) < limit; {
		var newest int64
		var when time.Time
		exists, err := s.get(columns{&newest, timeColumn{&when}},
			"SELECT id, time FROM audit WHERE "+indexed+" AND id < ifnull(nullif(?, 0), 1 << 62) ORDER BY id DESC LIMIT 1", value, before)
		if err != nil || !exists || when.Before(f.Since) {
			return found, err
		}
		before = max(newest+1-recordsPerScan, 1)
		args[0], args[1] = newest+1, before
		page, err := list(s, (*Record).columns, query, append(args, limit-len(found))...)
		if err != nil {
			return nil, err
		}
		found = append(found, page...)
	}
	return found, nil
}

// addFunctions gives SQL holds(text, part), which ignores case in any script. SQLite's own lower knows only ASCII.
var addFunctions = sync.OnceFunc(func() {
	fold := func(value driver.Value) string {
		text, _ := value.(string)
		return strings.ToLower(strings.ToUpper(text)) // Both ways, for letters with two small forms, such as the Greek sigma.
	}
	sqlite.MustRegisterDeterministicScalarFunction("holds", 2, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		return strings.Contains(fold(args[0]), fold(args[1])), nil
	})
})
