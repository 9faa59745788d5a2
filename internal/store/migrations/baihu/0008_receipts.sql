-- A line for each outside change that an unfinished item's turn has made unasked.
ALTER TABLE inbox ADD COLUMN receipts TEXT NOT NULL DEFAULT '';
