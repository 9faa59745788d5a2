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
	undone       INTEGER NOT NULL DEFAULT 0,
	-- While a turn is under way, the paths that before covers, each ended by a NUL. NULL is the whole workspace.
	scope        BLOB
) STRICT;
CREATE INDEX changes_open ON changes (id) WHERE after IS NULL;

-- The newest manifest, which spares the next checkpoint reading the files that have not changed.
CREATE TABLE latest (
	id       INTEGER PRIMARY KEY CHECK (id = 1),
	manifest BLOB NOT NULL
) STRICT;
