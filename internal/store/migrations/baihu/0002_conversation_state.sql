-- Where a conversation works, relative to baihu's home if it is in there. '' is not known.
ALTER TABLE conversations ADD COLUMN workspace TEXT NOT NULL DEFAULT '';

-- A question that was stopped or sent again before it had any answer. The model is not shown it.
ALTER TABLE messages ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;
