-- Times are Unix milliseconds.

CREATE TABLE conversations (
	id             INTEGER PRIMARY KEY,
	name           TEXT NOT NULL UNIQUE,
	title          TEXT NOT NULL DEFAULT '',
	updated        INTEGER NOT NULL,
	audience       TEXT NOT NULL DEFAULT '',
	sender         TEXT NOT NULL DEFAULT '',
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
	typed        INTEGER NOT NULL,
	recalled     TEXT NOT NULL DEFAULT ''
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
	result       TEXT,
	-- Its row in outbox, if the result was sent to a chat.
	reply        INTEGER NOT NULL DEFAULT 0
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
	state      TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'sent', 'failed', 'held')),
	parts_sent INTEGER NOT NULL DEFAULT 0,
	attempts   INTEGER NOT NULL DEFAULT 0,
	error      TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX outbox_waiting ON outbox (channel, chat) WHERE state = 'waiting';
CREATE INDEX outbox_held ON outbox (channel, chat) WHERE state = 'held';

-- Apart from the outbox, whose rows are rewritten as they go out.
CREATE TABLE outbox_files (
	delivery INTEGER PRIMARY KEY REFERENCES outbox ON DELETE CASCADE,
	data     BLOB NOT NULL
) STRICT;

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

CREATE TABLE audit (
	id           INTEGER PRIMARY KEY,
	time         INTEGER NOT NULL,
	turn         TEXT NOT NULL,
	conversation TEXT NOT NULL,
	sender       TEXT NOT NULL,
	tool         TEXT NOT NULL,
	target       TEXT NOT NULL,
	outcome      TEXT NOT NULL,
	rule         TEXT NOT NULL,
	reason       TEXT NOT NULL,
	tokens       INTEGER NOT NULL,
	micro_usd    INTEGER NOT NULL,
	mac          BLOB NOT NULL
) STRICT;
CREATE INDEX audit_by_turn ON audit (turn);
CREATE INDEX audit_by_conversation ON audit (conversation);
CREATE INDEX audit_by_tool ON audit (tool);
CREATE INDEX audit_by_outcome ON audit (outcome) WHERE outcome = 'refused' OR outcome = 'approved';

-- What came from a chat and did not go straight to the inbox. The message is NULL once it is dealt with.
CREATE TABLE arrivals (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	time    INTEGER NOT NULL,
	key     TEXT NOT NULL UNIQUE,
	channel TEXT NOT NULL,
	line    TEXT NOT NULL,
	message TEXT
) STRICT;
CREATE INDEX arrivals_waiting ON arrivals (channel, line) WHERE message IS NOT NULL;

-- Small facts that a channel needs after a restart, or shares with the command line.
CREATE TABLE channel_notes (
	channel TEXT NOT NULL,
	kind    TEXT NOT NULL,
	name    TEXT NOT NULL,
	value   TEXT NOT NULL,
	PRIMARY KEY (channel, kind, name)
) STRICT, WITHOUT ROWID;

-- Each row is a version. A note's ID is the number of its first one.
CREATE TABLE notes (
	version      INTEGER PRIMARY KEY AUTOINCREMENT,
	id           INTEGER NOT NULL,
	key          TEXT NOT NULL,
	text         TEXT NOT NULL,
	digest       BLOB NOT NULL,
	time         INTEGER NOT NULL,
	author       TEXT NOT NULL,
	sender       TEXT NOT NULL,
	conversation TEXT NOT NULL,
	state        TEXT NOT NULL
) STRICT;
CREATE INDEX notes_by_id ON notes (id);
CREATE INDEX notes_by_key ON notes (key) WHERE key != '';
CREATE INDEX notes_by_digest ON notes (digest);

CREATE TABLE note_vectors (
	version INTEGER PRIMARY KEY,
	model   TEXT NOT NULL,
	sketch  BLOB NOT NULL,
	vector  BLOB NOT NULL
) STRICT;
-- A search reads the sketches without passing over the vectors.
CREATE INDEX note_sketches ON note_vectors (model, version, sketch);

CREATE TABLE jobs (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	kind      TEXT NOT NULL,
	text      TEXT NOT NULL,
	cron      TEXT NOT NULL,
	every     INTEGER NOT NULL,
	zone      TEXT NOT NULL,
	on_change INTEGER NOT NULL,
	address   TEXT NOT NULL,
	author    TEXT NOT NULL,
	sender    TEXT NOT NULL,
	workspace TEXT NOT NULL,
	approved  TEXT NOT NULL,
	due       INTEGER NOT NULL,
	planned   INTEGER NOT NULL,
	running   INTEGER NOT NULL DEFAULT 0,
	digest    TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX jobs_by_due ON jobs (due) WHERE NOT running;

-- A run outlives its job.
CREATE TABLE runs (
	id       INTEGER PRIMARY KEY AUTOINCREMENT,
	job      INTEGER NOT NULL,
	kind     TEXT NOT NULL,
	address  TEXT NOT NULL,
	due      INTEGER NOT NULL,
	started  INTEGER NOT NULL,
	outcome  TEXT NOT NULL,
	output   TEXT NOT NULL DEFAULT '',
	-- Its row in outbox, and the state of that row when it was cleared away.
	delivery INTEGER NOT NULL DEFAULT 0,
	arrived  TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX runs_by_job ON runs (job);
CREATE INDEX runs_by_delivery ON runs (delivery);
CREATE INDEX runs_by_address ON runs (address, started) WHERE delivery != 0;
CREATE TRIGGER keep_arrival AFTER DELETE ON outbox BEGIN UPDATE runs SET arrived = old.state WHERE delivery = old.id; END;

CREATE INDEX messages_typed ON messages (conversation) WHERE typed > 0;

-- The URLs that a conversation has come by, as hashes.
CREATE TABLE sightings (
	conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	url          BLOB NOT NULL,
	kind         INTEGER NOT NULL,
	PRIMARY KEY (conversation, url)
) STRICT, WITHOUT ROWID;

-- The conversations that have called a tool marked sensitive.
CREATE TABLE sensitive (conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE) STRICT;

-- The tool definitions that an MCP server is held to.
CREATE TABLE pins (
	server TEXT PRIMARY KEY,
	-- A hash of the command or URL that they came from.
	origin TEXT NOT NULL,
	tools  TEXT NOT NULL
) STRICT;
