-- A span is one action of a turn. What changes between spans is not the turn's.
-- before and after are the hashes of a manifest's pieces. after is NULL while the action is under way.
CREATE TABLE spans (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	turn      TEXT NOT NULL REFERENCES changes (turn) ON DELETE CASCADE,
	time      INTEGER NOT NULL,
	before    BLOB NOT NULL,
	after     BLOB,
	-- The paths that it covers, each ended by a NUL. NULL is the whole workspace.
	scope     BLOB,
	-- Likewise, the paths that it touched and that have no copy. NULL is none.
	uncovered BLOB
) STRICT;
CREATE INDEX spans_by_turn ON spans (turn);
CREATE INDEX spans_open ON spans (id) WHERE after IS NULL;

INSERT INTO spans (id, turn, time, before, after, scope) SELECT id, turn, time, before, after, scope FROM changes;
DROP INDEX changes_open;
ALTER TABLE changes DROP COLUMN before;
ALTER TABLE changes DROP COLUMN after;
ALTER TABLE changes DROP COLUMN scope;
-- Set where an undo has left some or all of the change in place.
ALTER TABLE changes ADD COLUMN passed INTEGER NOT NULL DEFAULT 0;
