-- The last message of a turn whose next call waits for an answer and has not begun, or 0.
ALTER TABLE inbox ADD COLUMN asking INTEGER NOT NULL DEFAULT 0;

-- A conversation that only a schedule or a helper has written in. It is not listed, and ages out.
ALTER TABLE conversations ADD COLUMN unattended INTEGER NOT NULL DEFAULT 0;
UPDATE conversations SET unattended = 1 WHERE sender GLOB 'schedule *'
	AND (SELECT count(*) FROM messages WHERE conversation = conversations.id AND body LIKE '{"role":"user"%') <= 1;
CREATE INDEX conversations_unattended ON conversations (unattended, updated);

-- JSON lists: what its maker typed in asking for it, and what has been approved for it alone.
ALTER TABLE jobs ADD COLUMN addresses TEXT NOT NULL DEFAULT 'null';
ALTER TABLE jobs ADD COLUMN granted TEXT NOT NULL DEFAULT 'null';
-- Its text was written by a conversation that had read private data.
ALTER TABLE jobs ADD COLUMN sensitive INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN paused INTEGER NOT NULL DEFAULT 0;
-- While an extra run is due, the time that was due before; else 0.
ALTER TABLE jobs ADD COLUMN regular INTEGER NOT NULL DEFAULT 0;
-- How many runs in a row have failed.
ALTER TABLE jobs ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;

-- Whether a conversation in its chat has been shown the run's message.
ALTER TABLE runs ADD COLUMN shown INTEGER NOT NULL DEFAULT 0;
