package store

import (
	"path/filepath"
	"time"
)

// checkpointMigrations are to a workspace's database of checkpoints what migrations are to the main one.
var checkpointMigrations = []string{`
-- Pieces of files and of manifests, by their SHA-256.
CREATE TABLE blobs (
	hash    BLOB NOT NULL UNIQUE,
	content BLOB NOT NULL
) STRICT;

-- before and after are the hashes of a manifest's pieces. after is NULL while the turn is under way.
CREATE TABLE changes (
	id           INTEGER PRIMARY KEY,
	turn         TEXT NOT NULL UNIQUE,
	time         INTEGER NOT NULL,
	conversation TEXT NOT NULL,
	sender       TEXT NOT NULL,
	before       BLOB NOT NULL,
	after        BLOB,
	files        INTEGER NOT NULL DEFAULT 0,
	-- The turn that this one took back, if it is an undo.
	undoes       TEXT NOT NULL,
	undone       INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The newest manifest, which spares the next checkpoint reading the files that have not changed.
CREATE TABLE latest (
	id       INTEGER PRIMARY KEY CHECK (id = 1),
	manifest BLOB NOT NULL
) STRICT;
`}

// Checkpoints is a workspace's database of checkpoints. It is apart from the main one so that storing
// a large workspace holds up no conversation. Its caller keeps other processes out while it writes.
type Checkpoints struct{ s *Store }

// CheckpointsPath returns the database file in a workspace's state directory.
func CheckpointsPath(dir string) string { return filepath.Join(dir, "checkpoints.db") }

// OpenCheckpoints opens the database in a workspace's state directory.
func OpenCheckpoints(dir string) (Checkpoints, error) {
	s, err := open(&Store{path: CheckpointsPath(dir), migrations: checkpointMigrations})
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

// Latest returns the newest manifest.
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
	// Open is set until After is known.
	Open          bool   `json:"-"`
	Before, After []byte `json:"-"`
}

// Changes lists the changes, newest first.
func (c Checkpoints) Changes() ([]Change, error) {
	return list(c.s, func(ch *Change) columns {
		return columns{&ch.Turn, timeColumn{&ch.Time}, &ch.Conversation, &ch.From, &ch.Files, &ch.Undoes, &ch.Undone, &ch.Open, &ch.Before, &ch.After}
	}, "SELECT turn, time, conversation, sender, files, undoes, undone, after IS NULL, before, after FROM changes ORDER BY id DESC")
}

// Save stores the last blobs of a manifest and makes it the latest. With it, it adds a change that is
// open, or completes one that is not, or drops that if it changed nothing. change may be nil.
func (c Checkpoints) Save(blobs []Blob, manifest []byte, change *Change) error {
	return c.s.write(func(t *tx) error {
		if err := t.addBlobs(blobs); err != nil {
			return err
		}
		if err := t.exec("INSERT OR REPLACE INTO latest VALUES (1, ?)", manifest); err != nil || change == nil {
			return err
		}
		switch {
		case change.Open:
			return t.exec("INSERT INTO changes (turn, time, conversation, sender, before, undoes) VALUES (?, ?, ?, ?, ?, ?)",
				change.Turn, change.Time.UnixMilli(), change.Conversation, change.From, manifest, change.Undoes)
		case change.Files == 0:
			return t.exec("DELETE FROM changes WHERE turn = ?", change.Turn)
		}
		return t.exec("UPDATE changes SET after = ?, files = ? WHERE turn = ?", manifest, change.Files, change.Turn)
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
