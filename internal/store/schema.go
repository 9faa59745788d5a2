package store

import (
	"fmt"

	"baihu/internal/hint"
)

// migrations[n] takes the schema from version n to n+1. One that has been released never changes.
// Times are Unix milliseconds.
var migrations = []string{`
CREATE TABLE conversations (
	id             INTEGER PRIMARY KEY,
	name           TEXT NOT NULL UNIQUE,
	title          TEXT NOT NULL DEFAULT '',
	updated        INTEGER NOT NULL,
	-- The summary stands in for the messages up to and including summarised_to.
	summary        TEXT NOT NULL DEFAULT '',
	summarised_to  INTEGER NOT NULL DEFAULT 0,
	-- What the model last said the conversation takes up.
	context_tokens INTEGER NOT NULL DEFAULT 0,
	input_tokens    INTEGER NOT NULL DEFAULT 0,
	output_tokens   INTEGER NOT NULL DEFAULT 0,
	unpriced_tokens INTEGER NOT NULL DEFAULT 0,
	micro_usd       INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE messages (
	id           INTEGER PRIMARY KEY,
	conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	time         INTEGER NOT NULL,
	body         TEXT NOT NULL,
	-- How many bytes at the start of the text the owner typed.
	typed        INTEGER NOT NULL
) STRICT;
CREATE INDEX messages_by_conversation ON messages (conversation);

CREATE TABLE spending (
	day             TEXT PRIMARY KEY,
	input_tokens    INTEGER NOT NULL,
	output_tokens   INTEGER NOT NULL,
	unpriced_tokens INTEGER NOT NULL,
	micro_usd       INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The last hour's actions, numbered without gaps.
CREATE TABLE actions (
	id   INTEGER PRIMARY KEY,
	time INTEGER NOT NULL
) STRICT;

CREATE TABLE grants (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	workspace TEXT NOT NULL,
	kind      TEXT NOT NULL,
	subject   TEXT NOT NULL,
	time      INTEGER NOT NULL,
	UNIQUE (workspace, kind, subject)
) STRICT;
`}

func (s *Store) migrate() error {
	var version int
	readVersion := func(t *tx) error {
		if _, err := t.row(columns{&version}, "PRAGMA user_version"); err != nil || version <= len(migrations) {
			return err
		}
		return hint.With(fmt.Errorf("%s has format %d, and this baihu knows only up to %d", s.path, version, len(migrations)),
			"it was written by a newer baihu; upgrade this one")
	}
	if err := s.read(readVersion); err != nil || version == len(migrations) {
		return err
	}
	return s.write(func(t *tx) error {
		// Another process may have done it meanwhile.
		if err := readVersion(t); err != nil {
			return err
		}
		for ; version < len(migrations); version++ {
			if err := t.script(migrations[version] + fmt.Sprintf("PRAGMA user_version = %d", version+1)); err != nil {
				return err
			}
		}
		return nil
	})
}
