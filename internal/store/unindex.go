package store

import "slices"

// withoutMessage takes a message's words out of the index, makes a change to it, and indexes what is left of it.
func (t *tx) withoutMessage(id int64, words func(Passage) string, change func() error) error {
	var indexed int64
	if _, err := t.row(columns{&indexed}, "SELECT message FROM indexed"); err != nil {
		return err
	} else if id > indexed {
		return change()
	}
	if err := t.indexMessages(removeWords, id-1, id, words); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return t.indexMessages(addWords, id-1, id, words)
}

// everyMessage matches all that the index has of messages, since each has a word for its place.
const everyMessage = `SELECT rowid FROM message_words WHERE message_words MATCH '"§"*' AND rowid > `

// rewindIndex follows the deletion of messages, since the IDs of the newest will be used again.
func (t *tx) rewindIndex() error {
	const newest = "(SELECT ifnull(max(id), 0) FROM messages)"
	if rewound, err := t.change("UPDATE indexed SET message = " + newest + " WHERE message > " + newest); !rewound {
		return err
	}
	if orphaned, err := t.row(columns{new(int64)}, everyMessage+newest); !orphaned {
		return err
	}
	// The words of an orphan are not known, and must not pass to a new message. The next search fills the index again.
	return t.script(emptyMessageIndex + "; UPDATE indexed SET message = 0")
}

// unindexOrphans takes words out of what the index still has of deleted messages, such as old heartbeats.
func (s *Store) unindexOrphans(words []string) error {
	orphans, err := list(s, idColumn, everyMessage+"0 AND rowid NOT IN (SELECT id FROM messages) ORDER BY rowid")
	if err != nil || len(orphans) == 0 {
		return err
	}
	found := map[int64]string{}
	for _, word := range words {
		ids, err := s.Match(MessageWords, `"`+word+`"`, -1)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if _, orphan := slices.BinarySearch(orphans, id); orphan {
				found[id] += word + " "
			}
		}
	}
	return eachInSlices(s, slices.DeleteFunc(orphans, func(id int64) bool { return found[id] == "" }), func(t *tx, id int64) error {
		// The index counts rows and words, and takes a count below zero for damage.
		return t.steps(step{addWords, []any{id, found[id]}}, step{removeWords, []any{id, found[id]}})
	})
}

const emptyMessageIndex = "INSERT INTO message_words (message_words) VALUES ('delete-all')"

func (t *tx) rebuildIndex(index WordIndex, words func(Passage) string) error {
	if index == NoteWords {
		return t.exec("INSERT INTO note_words (note_words) VALUES ('rebuild')")
	}
	ids, err := rows(t, idColumn, everyMessage+"0 ORDER BY rowid")
	if err == nil {
		err = t.exec(emptyMessageIndex)
	}
	for i := 0; i < len(ids) && err == nil; i++ {
		err = t.indexMessages(addWords, ids[i]-1, ids[i], words)
	}
	return err
}

// smallIndexPages is the size up to which an index is built again in no time. mergedPages is one step of a merge.
const smallIndexPages, mergedPages = 16, 16

// purgeIndex writes an index anew, since it only marks words as deleted, with marks that spell them out.
// FTS5 drops the marks when it merges segments of different levels, which the first round arranges.
func (s *Store) purgeIndex(index WordIndex, words func(Passage) string) error {
	table := string(index)
	command := "INSERT INTO " + table + " (" + table + ", rank) VALUES (?, ?)"
	for range 2 {
		var large bool
		err := s.write(func(t *tx) (err error) {
			if large, err = t.row(columns{new(int64)}, "SELECT id FROM "+table+"_data LIMIT 1 OFFSET ?", smallIndexPages); err != nil {
				return err
			} else if !large {
				return t.rebuildIndex(index, words)
			}
			// A lone segment would not be merged, so a word that no text gives makes a second.
			return t.steps(step{command, []any{"usermerge", 2}}, step{query: "INSERT OR REPLACE INTO " + table + " (rowid, words) VALUES (0, '§§')"})
		})
		if err != nil || !large {
			return err
		}
		pages := -mergedPages // A negative count starts a merge of everything, and a positive one carries it on.
		err = s.inSlices(func(t *tx) (bool, error) {
			var before, after int64
			_, err := t.row(columns{&before}, "SELECT total_changes()")
			if err == nil {
				err = t.exec(command, "merge", pages)
			}
			if pages = mergedPages; err == nil {
				_, err = t.row(columns{&after}, "SELECT total_changes()")
			}
			return after-before > 1, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
