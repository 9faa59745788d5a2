-- What a person has approved until a conversation ends.
CREATE TABLE conversation_grants (
	conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	actor        TEXT NOT NULL,
	kind         TEXT NOT NULL,
	subject      TEXT NOT NULL,
	PRIMARY KEY (conversation, actor, kind, subject)
) STRICT, WITHOUT ROWID;

-- Who typed a message. It matters only in a group, where '' is nobody.
ALTER TABLE messages ADD COLUMN typist TEXT NOT NULL DEFAULT '';

ALTER TABLE audit ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD COLUMN allowed_by TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD COLUMN approver TEXT NOT NULL DEFAULT '';
