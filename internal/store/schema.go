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
CREATE INDEX conversations_by_use ON conversations (updated);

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

-- Messages that were accepted. One is finished when it has a result.
CREATE TABLE inbox (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	time         INTEGER NOT NULL,
	conversation TEXT NOT NULL,
	-- The sender's own name for the message, by which a second delivery is known, and a hash of it.
	key          TEXT,
	digest       TEXT NOT NULL,
	request      TEXT NOT NULL,
	-- Its row in messages, once its turn has begun.
	question     INTEGER NOT NULL DEFAULT 0,
	restarts     INTEGER NOT NULL DEFAULT 0,
	stopped      INTEGER NOT NULL DEFAULT 0,
	result       TEXT
) STRICT;
CREATE UNIQUE INDEX inbox_by_key ON inbox (key) WHERE key IS NOT NULL;
CREATE INDEX inbox_by_conversation ON inbox (conversation);
CREATE INDEX inbox_unfinished ON inbox (id) WHERE result IS NULL;

-- Messages to send through a channel.
CREATE TABLE outbox (
	id         INTEGER PRIMARY KEY AUTOINCREMENT,
	time       INTEGER NOT NULL,
	channel    TEXT NOT NULL,
	chat       TEXT NOT NULL,
	content    TEXT NOT NULL,
	state      TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'sent', 'failed')),
	parts_sent INTEGER NOT NULL DEFAULT 0,
	attempts   INTEGER NOT NULL DEFAULT 0,
	error      TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX outbox_waiting ON outbox (channel, chat) WHERE state = 'waiting';

CREATE TABLE pairing (
	id           INTEGER PRIMARY KEY CHECK (id = 1),
	code         TEXT NOT NULL,
	expires      INTEGER NOT NULL,
	failures     INTEGER NOT NULL,
	locked_until INTEGER NOT NULL
) STRICT;
INSERT INTO pairing VALUES (1, '', 0, 0, 0);

-- Only names. Which tokens count is in config.toml.
CREATE TABLE clients (
	id   TEXT PRIMARY KEY,
	name TEXT NOT NULL,
	time INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The running daemon's parts, for other processes to read.
CREATE TABLE parts (
	name    TEXT PRIMARY KEY,
	healthy INTEGER NOT NULL,
	detail  TEXT NOT NULL,
	since   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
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
