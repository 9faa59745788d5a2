-- What takes back each change to a mailbox or a calendar. data is JSON that the account's kind understands.
CREATE TABLE reversals (
	id           INTEGER PRIMARY KEY,
	workspace    TEXT NOT NULL,
	turn         TEXT NOT NULL,
	time         INTEGER NOT NULL,
	conversation TEXT NOT NULL,
	sender       TEXT NOT NULL,
	undoes       TEXT NOT NULL,
	undone       INTEGER NOT NULL DEFAULT 0,
	account      TEXT NOT NULL,
	summary      TEXT NOT NULL,
	data         TEXT NOT NULL
) STRICT;
CREATE INDEX reversals_time ON reversals (time);

-- The search that starts a task when mail arrives, and as JSON how far it has looked.
ALTER TABLE jobs ADD COLUMN on_mail TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN mail TEXT NOT NULL DEFAULT '{}';
