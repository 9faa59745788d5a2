-- What baihu is to tell the model with the conversation's next message, such as that a turn was undone.
ALTER TABLE conversations ADD COLUMN aside TEXT NOT NULL DEFAULT '';
