-- What baihu is to tell the model with the conversation's next message, such as that a turn was undone.
ALTER TABLE conversations ADD COLUMN aside TEXT NOT NULL DEFAULT '';

-- The place is where a conversation is held: '' for the terminal and the gateway, 'public' for a group or a
-- guest, or else a direct chat's address. The audience is who may read it: '' for the owner, 'group', 'guests',
-- or another person's sender.
ALTER TABLE conversations RENAME COLUMN audience TO place;
ALTER TABLE conversations ADD COLUMN audience TEXT NOT NULL DEFAULT '';
UPDATE conversations SET audience = CASE
	WHEN place = 'public' AND instr(name, ':guest:') THEN 'guests'
	WHEN place = 'public' THEN 'group'
	WHEN sender NOT GLOB 'schedule *' THEN sender
	ELSE ifnull((SELECT sender FROM conversations direct WHERE direct.place = conversations.place AND direct.sender NOT GLOB 'schedule *' LIMIT 1), '')
END WHERE place != '';
CREATE INDEX conversations_in_chats ON conversations (audience, place) WHERE instr(place, ':');

-- Notes were everybody's, and are now the owner's. Those that went with others' messages go no further.
ALTER TABLE notes ADD COLUMN audience TEXT NOT NULL DEFAULT '';
UPDATE messages SET recalled = '' WHERE recalled != '' AND conversation IN (SELECT id FROM conversations WHERE place != '');

ALTER TABLE inbox RENAME COLUMN question TO message;
