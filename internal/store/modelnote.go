package store

// What was learned about model services shares the channels' notes, under a name that no channel has.
func modelNote(name string) MarkKey { return MarkKey{Channel: "(model)", Kind: "lessons", Name: name} }

// ModelNote returns what was learned about a model, or "".
func (s *Store) ModelNote(name string) (string, error) { return s.Mark(modelNote(name)) }

// SetModelNote replaces it.
func (s *Store) SetModelNote(name, text string) error { return s.SetMark(modelNote(name), text) }
