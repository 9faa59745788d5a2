package store

import (
	"database/sql/driver"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Checkpoints is a workspace's database of checkpoints. It is apart from the main one so that storing
// a large workspace holds up no conversation. Its caller keeps other processes out while it writes.
type Checkpoints struct{ s *Store }

// CheckpointsPath returns the database file in a workspace's state directory.
func CheckpointsPath(dir string) string { return filepath.Join(dir, "checkpoints.db") }

// OpenCheckpoints opens the database in a workspace's state directory.
func OpenCheckpoints(dir string) (Checkpoints, error) {
	s, err := open(&Store{path: CheckpointsPath(dir), migrations: "migrations/checkpoints"})
	return Checkpoints{s}, err
}

// Close closes the database.
func (c Checkpoints) Close() { c.s.Close() }

// Blob is a piece of content.
type Blob struct{ Hash, Content []byte }

// AddBlobs stores the blobs that are not there yet.
func (c Checkpoints) AddBlobs(blobs []Blob) error {
	return c.s.write(func(t *tx) error { return t.addBlobs(blobs) })
}

func (t *tx) addBlobs(blobs []Blob) error {
	for _, blob := range blobs {
		if err := t.exec("INSERT OR IGNORE INTO blobs (hash, content) VALUES (?, ?)", blob.Hash, blob.Content); err != nil {
			return err
		}
	}
	return nil
}

// SaveInBulk stores the manifest that fill returns, and the many blobs that it adds, in one transaction. add is
// safe for concurrent use, and fill must not use the database otherwise.
func (c Checkpoints) SaveInBulk(fill func(add func([]Blob) error) (Manifest, error)) (err error) {
	run := func(script string) error { return c.s.read(func(t *tx) error { return t.script(script) }) }
	// The log would have each page written twice. A rollback journal is as safe, and leaves new pages out. It is
	// not to be had while another process has the database open. The cache holds the index of hashes.
	_ = run("PRAGMA cache_size = -16000; PRAGMA journal_mode = DELETE")
	defer func() { err = errors.Join(err, run("PRAGMA cache_size = -2000; PRAGMA journal_mode = WAL")) }()
	return c.s.write(func(t *tx) error {
		var adding sync.Mutex
		m, err := fill(func(blobs []Blob) error {
			adding.Lock()
			defer adding.Unlock()
			return t.addBlobs(blobs)
		})
		if err != nil {
			return err
		}
		return t.saveManifest(m)
	})
}

// Blob returns nil if there is none with that hash.
func (c Checkpoints) Blob(hash []byte) (content []byte, err error) {
	_, err = c.s.get(columns{&content}, "SELECT content FROM blobs WHERE hash = ?", hash)
	return content, err
}

// Latest returns the newest manifest of the whole workspace.
func (c Checkpoints) Latest() (manifest []byte, err error) {
	_, err = c.s.get(columns{&manifest}, "SELECT manifest FROM latest")
	return manifest, err
}

// Change is what one turn, or one undo, did to a workspace.
type Change struct {
	Turn         string    `json:"turn"`
	Time         time.Time `json:"time"`
	Conversation string    `json:"conversation"`
	From         string    `json:"from"`
	// Request is the start of what was asked for. It is not stored here.
	Request string `json:"request,omitempty"`
	// Files is how many paths differ.
	Files int `json:"files"`
	// Outside counts its changes to mail and calendars, which are stored elsewhere.
	Outside int    `json:"outside,omitempty"`
	Undoes  string `json:"undoes,omitempty"`
	Undone  bool   `json:"undone"`
	// Passed is set if an undo has left some or all of it in place.
	Passed bool `json:"passed,omitempty"`
}

// Changes lists the changes, newest first.
func (c Checkpoints) Changes() ([]Change, error) {
	return list(c.s, func(ch *Change) columns {
		return columns{&ch.Turn, timeColumn{&ch.Time}, &ch.Conversation, &ch.From, &ch.Files, &ch.Undoes, &ch.Undone, &ch.Passed}
	}, "SELECT turn, time, conversation, sender, files, undoes, undone, passed FROM changes ORDER BY id DESC")
}

// Span is one action of a turn.
type Span struct {
	ID   int64
	Turn string
	Time time.Time
	// Before and After are the hashes of a manifest's pieces. After is nil until the action has ended.
	Before, After []byte
	// Scope is the paths that it covers, or nil for all. Uncovered are those that it touched and that have no copy.
	Scope, Uncovered []string
}

// Spans lists a turn's spans, oldest first.
func (c Checkpoints) Spans(turn string) ([]Span, error) { return c.spans("turn = ?", turn) }

// OpenSpans lists the spans that have not ended.
func (c Checkpoints) OpenSpans() ([]Span, error) { return c.spans("after IS NULL") }

// SpansAfter lists the spans that began after one and have ended.
func (c Checkpoints) SpansAfter(id int64) ([]Span, error) {
	return c.spans("id > ? AND after IS NOT NULL", id)
}

func (c Checkpoints) spans(where string, args ...any) ([]Span, error) {
	return list(c.s, func(s *Span) columns {
		return columns{&s.ID, &s.Turn, timeColumn{&s.Time}, &s.Before, &s.After, scopeColumn{&s.Scope}, scopeColumn{&s.Uncovered}}
	}, "SELECT id, turn, time, before, after, scope, uncovered FROM spans WHERE "+where+" ORDER BY id", args...)
}

// scopeColumn is a list of paths that may be nil.
type scopeColumn struct{ paths *[]string }

func (c scopeColumn) Scan(value any) error {
	if joined, _ := value.([]byte); len(joined) > 0 {
		*c.paths = append([]string{}, strings.FieldsFunc(string(joined), func(r rune) bool { return r == 0 })...)
	}
	return nil
}

func (c scopeColumn) Value() (driver.Value, error) {
	if *c.paths == nil {
		return nil, nil
	}
	return []byte(strings.Join(*c.paths, "\x00") + "\x00"), nil
}

// Manifest is the hashes of a manifest's pieces, with the last of its blobs.
type Manifest struct {
	ID    []byte
	Blobs []Blob
	// Whole is set if it covers the workspace, and so becomes the latest.
	Whole bool
}

func (t *tx) saveManifest(m Manifest) error {
	if err := t.addBlobs(m.Blobs); err != nil || !m.Whole {
		return err
	}
	return t.exec("INSERT OR REPLACE INTO latest VALUES (1, ?)", m.ID)
}

func (c Checkpoints) save(m Manifest, then func(*tx) error) error {
	return c.s.write(func(t *tx) error {
		if err := t.saveManifest(m); err != nil {
			return err
		}
		return then(t)
	})
}

// Save stores a manifest that belongs to no span.
func (c Checkpoints) Save(m Manifest) error { return c.save(m, func(*tx) error { return nil }) }

// BeginSpan stores a span that starts from a manifest, with its change if that is new, and fills in its ID.
func (c Checkpoints) BeginSpan(change Change, span *Span, before Manifest) error {
	return c.save(before, func(t *tx) error {
		err := t.exec("INSERT OR IGNORE INTO changes (turn, time, conversation, sender, undoes) VALUES (?, ?, ?, ?, ?)",
			change.Turn, span.Time.UnixMilli(), change.Conversation, change.From, change.Undoes)
		if err == nil {
			span.ID, err = t.insert("INSERT INTO spans (turn, time, before, scope) VALUES (?, ?, ?, ?)", change.Turn, span.Time.UnixMilli(), before.ID, scopeColumn{&span.Scope})
		}
		return err
	})
}

// EndSpan completes a span, or drops it if it changed nothing. files is how many paths its turn has changed.
func (c Checkpoints) EndSpan(span Span, after Manifest, changed bool, files int) error {
	return c.save(after, func(t *tx) error {
		if !changed {
			return t.steps(step{"DELETE FROM spans WHERE id = ?", []any{span.ID}},
				step{"DELETE FROM changes WHERE turn = ?1 AND NOT EXISTS (SELECT 1 FROM spans WHERE turn = ?1)", []any{span.Turn}})
		}
		return t.steps(step{"UPDATE spans SET after = ?, uncovered = ? WHERE id = ?", []any{after.ID, scopeColumn{&span.Uncovered}, span.ID}},
			step{"UPDATE changes SET files = ? WHERE turn = ?", []any{files, span.Turn}})
	})
}

// SetUndone stores whether changes have been taken back or passed.
func (c Checkpoints) SetUndone(changes []Change) error {
	steps := make([]step, len(changes))
	for i, change := range changes {
		steps[i] = step{"UPDATE changes SET undone = ?, passed = ? WHERE turn = ?", []any{change.Undone, change.Passed, change.Turn}}
	}
	return c.s.write(func(t *tx) error { return t.steps(steps...) })
}

// Size returns the bytes in use, and the number of changes.
func (c Checkpoints) Size() (bytes int64, changes int, err error) {
	_, err = c.s.get(columns{&bytes, &changes}, `SELECT (page_count - freelist_count) * page_size, (SELECT count(*) FROM changes)
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`)
	return bytes, changes, err
}

// Prune drops some changes, and the blobs that needed does not want. Their space is used again.
func (c Checkpoints) Prune(turns []string, needed func(hash []byte) bool) error {
	return c.s.write(func(t *tx) error {
		hashes, err := rows(t, func(hash *[]byte) columns { return columns{hash} }, "SELECT hash FROM blobs")
		for _, turn := range turns {
			if err == nil {
				err = t.exec("DELETE FROM changes WHERE turn = ?", turn)
			}
		}
		for _, hash := range hashes {
			if err == nil && !needed(hash) {
				err = t.exec("DELETE FROM blobs WHERE hash = ?", hash)
			}
		}
		return err
	})
}
