package store

import (
	"crypto/sha256"
	"encoding/json"
	"time"

	"baihu/internal/authority"
)

// NoteState says whether a version is in use.
type NoteState string

// The states of a version.
const (
	Current   NoteState = "current"
	Replaced  NoteState = "replaced"
	Forgotten NoteState = "forgotten"
)

// Author says who worded a note.
type Author string

// The authors.
const (
	ByOwner      Author = "owner"
	ByModel      Author = "model"
	ByCompaction Author = "compaction"
)

// Note is one version of a note.
type Note struct {
	ID      int64     `json:"id"`
	Version int64     `json:"version"`
	Key     string    `json:"key,omitempty"`
	Text    string    `json:"text"`
	Time    time.Time `json:"time"`
	Author  Author    `json:"author"`
	// From and Conversation are those of the turn that wrote it.
	From         string    `json:"from,omitempty"`
	Conversation string    `json:"conversation,omitempty"`
	State        NoteState `json:"state"`
	// Audience says whose it is. It is left out for the owner.
	Audience authority.Audience `json:"person,omitempty"`
}

const selectNotes = "SELECT id, version, key, text, time, author, sender, conversation, state, audience FROM notes "

func (n *Note) columns() columns {
	return columns{&n.ID, &n.Version, &n.Key, &n.Text, timeColumn{&n.Time}, &n.Author, &n.From, &n.Conversation, &n.State, &n.Audience}
}

// inList tests membership of a list that is bound as one argument, made by [jsonList].
const inList = " IN (SELECT value FROM json_each(?)) "

func jsonList[T any](items []T) string {
	list, _ := json.Marshal(append([]T{}, items...))
	return string(list)
}

// SaveNotes stores each as a new version of the note with its ID or key, or else as a new note. One
// that is stored already becomes the stored one. Keys and texts are looked for among the notes of some
// audiences. words gives the text to index.
func (s *Store) SaveNotes(notes []Note, among []authority.Audience, words func(Note) string) error {
	return s.write(func(t *tx) error {
		err := t.script(wordSchema)
		for i := 0; i < len(notes) && err == nil; i++ {
			err = t.saveNote(&notes[i], jsonList(among), words)
		}
		return err
	})
}

func (t *tx) saveNote(n *Note, among string, words func(Note) string) (err error) {
	digest := sha256.Sum256([]byte(n.Text))
	var old Note
	switch {
	case n.ID != 0:
		_, err = t.row(old.columns(), latestByID, n.ID)
	case n.Key != "":
		_, err = t.row(old.columns(), latestByKey, n.Key, among)
	default:
		_, err = t.row(old.columns(), selectNotes+"WHERE digest = ? AND state != 'replaced' AND audience"+inList+"ORDER BY state LIMIT 1", digest[:8], among)
	}
	if err != nil {
		return err
	}
	// A summary of an old conversation must not bring back what was forgotten since.
	if old.Text == n.Text && (old.State == Current || n.Author == ByCompaction) {
		*n = old
		return nil
	}
	if old.ID != 0 {
		n.Key, err = old.Key, t.retireNote(old.Version, Replaced)
	}
	if n.ID, n.Time, n.State = old.ID, time.Now(), Current; err == nil {
		n.Version, err = t.insert("INSERT INTO notes (id, key, text, digest, time, author, sender, conversation, audience, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'current')",
			n.ID, n.Key, n.Text, digest[:8], n.Time.UnixMilli(), string(n.Author), n.From, n.Conversation, string(n.Audience))
	}
	if err == nil && n.ID == 0 {
		n.ID = n.Version
		err = t.exec("UPDATE notes SET id = version WHERE version = ?", n.Version)
	}
	if err != nil {
		return err
	}
	return t.exec("INSERT INTO note_words (rowid, words) VALUES (?, ?)", n.Version, words(*n))
}

func (t *tx) retireNote(version int64, state NoteState) error {
	return t.steps(
		step{"UPDATE notes SET state = ? WHERE version = ?", []any{string(state), version}},
		step{"DELETE FROM note_words WHERE rowid = ?", []any{version}},
		step{"DELETE FROM note_vectors WHERE version = ?", []any{version}})
}

// step is a statement with its arguments.
type step struct {
	query string
	args  []any
}

func (t *tx) steps(steps ...step) error {
	for _, s := range steps {
		if err := t.exec(s.query, s.args...); err != nil {
			return err
		}
	}
	return nil
}

// ForgetNote takes a version out of every search, and keeps it.
func (s *Store) ForgetNote(version int64) error {
	return s.write(func(t *tx) error { return t.retireNote(version, Forgotten) })
}

const (
	latestByID  = selectNotes + "WHERE id = ? ORDER BY version DESC LIMIT 1"
	latestByKey = selectNotes + "WHERE key = ? AND key != '' AND audience" + inList + "ORDER BY version DESC LIMIT 1"
)

// NoteByKey returns the latest version of a note, among those of some audiences.
func (s *Store) NoteByKey(key string, among []authority.Audience) (n Note, found bool, err error) {
	found, err = s.get(n.columns(), latestByKey, key, jsonList(among))
	return n, found, err
}

// NoteHistory returns the versions of a note, oldest first.
func (s *Store) NoteHistory(id int64) ([]Note, error) {
	return list(s, (*Note).columns, selectNotes+"WHERE id = ? ORDER BY version", id)
}

// Notes lists the newest versions below before that are in a state.
func (s *Store) Notes(state NoteState, before int64, limit int) ([]Note, error) {
	return list(s, (*Note).columns, selectNotes+"WHERE state = ? AND version < ? ORDER BY version DESC LIMIT ?", string(state), before, limit)
}

// NotesOf lists the current notes of some audiences, the last changed first, leaving out the first skip.
func (s *Store) NotesOf(audiences []authority.Audience, skip, limit int) ([]Note, error) {
	return list(s, (*Note).columns, selectNotes+"WHERE state = 'current' AND audience"+inList+" ORDER BY version DESC LIMIT ? OFFSET ?", jsonList(audiences), limit, skip)
}

// EveryVersion returns all that is kept, by note and then oldest first.
func (s *Store) EveryVersion() ([]Note, error) {
	return list(s, (*Note).columns, selectNotes+"ORDER BY id, version")
}

// CurrentNotes returns those of the versions that are in use.
func (s *Store) CurrentNotes(versions []int64) ([]Note, error) {
	return list(s, (*Note).columns, selectNotes+"WHERE version"+inList+"AND state = 'current'", jsonList(versions))
}

// LastNoteVersion is 0 if there are no notes.
func (s *Store) LastNoteVersion() (version int64, err error) {
	_, err = s.get(columns{&version}, "SELECT version FROM notes ORDER BY version DESC LIMIT 1")
	return version, err
}

// Vector is the embedding of a version. Package memory gives the bytes their meaning.
type Vector struct {
	Version      int64
	Sketch, Data []byte
	// Audience is its note's. It is not stored with it.
	Audience authority.Audience
}

// NotesToEmbed returns the oldest notes that have no vector from a model. They are embedded in order.
func (s *Store) NotesToEmbed(model string, limit int) ([]Note, error) {
	return list(s, (*Note).columns, selectNotes+
		"WHERE version > (SELECT ifnull(max(version), 0) FROM note_vectors WHERE model = ?) AND state = 'current' ORDER BY version LIMIT ?", model, limit)
}

// SaveVectors leaves out those whose notes have gone meanwhile.
func (s *Store) SaveVectors(model string, vectors []Vector) error {
	// Another model's vectors go at once: with holes in them, NotesToEmbed would miss notes on a return to it.
	steps := []step{{"DELETE FROM note_vectors WHERE model < ?1 OR model > ?1", []any{model}}}
	for _, v := range vectors {
		steps = append(steps, step{
			"INSERT OR REPLACE INTO note_vectors (version, model, sketch, vector) SELECT version, ?, ?, ? FROM notes WHERE version = ? AND state = 'current'",
			[]any{model, v.Sketch, v.Data, v.Version},
		})
	}
	return s.write(func(t *tx) error { return t.steps(steps...) })
}

// Sketches returns a page of a model's sketches of one size, end to end, and their versions.
func (s *Store) Sketches(model string, size int, after int64, limit int) (versions []int64, sketches []byte, err error) {
	_, err = s.get(columns{joinedIDs{&versions}, &sketches}, "SELECT group_concat(version), CAST(group_concat(sketch, '') AS BLOB) FROM "+
		"(SELECT version, sketch FROM note_vectors WHERE model = ? AND length(sketch) = ? AND version > ? ORDER BY version LIMIT ?)", model, size, after, limit)
	return versions, sketches, err
}

// Vectors returns vectors without their sketches.
func (s *Store) Vectors(versions []int64) ([]Vector, error) {
	return list(s, func(v *Vector) columns { return columns{&v.Version, &v.Data, &v.Audience} },
		"SELECT version, vector, audience FROM note_vectors JOIN notes USING (version) WHERE version"+inList, jsonList(versions))
}
