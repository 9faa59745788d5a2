package store

import (
	"database/sql/driver"
	"path/filepath"
	"strings"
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
	// Files is how many paths differ.
	Files  int    `json:"files"`
	Undoes string `json:"undoes,omitempty"`
	Undone bool   `json:"undone"`
	// Open is set until the turn has ended. Scope is the paths that it covers until then, or nil for all.
	Open  bool     `json:"-"`
	Scope []string `json:"-"`
}

// Changes lists the changes, newest first.
func (c Checkpoints) Changes() ([]Change, error) { return c.changes("") }

// OpenChanges lists the changes that are open.
func (c Checkpoints) OpenChanges() ([]Change, error) { return c.changes("WHERE after IS NULL") }

func (c Checkpoints) changes(where string) ([]Change, error) {
	return list(c.s, func(ch *Change) columns {
		return columns{&ch.Turn, timeColumn{&ch.Time}, &ch.Conversation, &ch.From, &ch.Files, &ch.Undoes, &ch.Undone, &ch.Open, scopeColumn{&ch.Scope}}
	}, "SELECT turn, time, conversation, sender, files, undoes, undone, after IS NULL, scope FROM changes "+where+" ORDER BY id DESC")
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

// Manifests returns those before and after a turn. The second is nil while it is open.
func (c Checkpoints) Manifests(turn string) (before, after []byte, err error) {
	_, err = c.s.get(columns{&before, &after}, "SELECT before, after FROM changes WHERE turn = ?", turn)
	return before, after, err
}

// Save stores the last blobs of a manifest and, if that is of the whole workspace, makes it the latest. With
// it, it adds or widens a change that is open, or completes one that is not, or drops that if it changed
// nothing. change may be nil.
func (c Checkpoints) Save(blobs []Blob, manifest []byte, whole bool, change *Change) error {
	return c.s.write(func(t *tx) error {
		err := t.addBlobs(blobs)
		if err == nil && whole {
			err = t.exec("INSERT OR REPLACE INTO latest VALUES (1, ?)", manifest)
		}
		switch {
		case err != nil || change == nil:
			return err
		case change.Open:
			return t.exec("INSERT INTO changes (turn, time, conversation, sender, before, undoes, scope) VALUES (?, ?, ?, ?, ?, ?, ?) "+
				"ON CONFLICT DO UPDATE SET before = excluded.before, scope = excluded.scope",
				change.Turn, change.Time.UnixMilli(), change.Conversation, change.From, manifest, change.Undoes, scopeColumn{&change.Scope})
		case change.Files == 0:
			return t.exec("DELETE FROM changes WHERE turn = ?", change.Turn)
		}
		return t.exec("UPDATE changes SET after = ?, files = ?, scope = NULL WHERE turn = ?", manifest, change.Files, change.Turn)
	})
}

// SetUndone marks whether a change has been taken back.
func (c Checkpoints) SetUndone(turn string, undone bool) error {
	return c.s.exec("UPDATE changes SET undone = ? WHERE turn = ?", undone, turn)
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
