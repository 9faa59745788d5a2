-- What baihu had to say of the turn that ended with this message: its notices, one a line, and why it failed.
ALTER TABLE messages ADD COLUMN notices TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN failure TEXT NOT NULL DEFAULT '';
