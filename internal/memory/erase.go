package memory

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"baihu/internal/store"
)

// Erase removes notes for good: every version, and the copies of their text in conversations.
func (m Memory) Erase(ids []int64) error { return m.Store.EraseNotes(ids, newScrubber, messageWords) }

// EraseConversation removes a conversation for good. elsewhere removes what is kept of it outside the database.
func (m Memory) EraseConversation(name string, elsewhere func() error) (found bool, _ error) {
	return m.Store.EraseConversation(name, messageWords, elsewhere)
}

// DropUnattended is [store.Store.DropUnattended], which takes their words out of the index.
func (m Memory) DropUnattended(ctx context.Context, before time.Time, kept int) error {
	return m.Store.DropUnattended(ctx, before, kept, messageWords)
}

// distinctBytes is the length from which a text is taken to be a copy of the note wherever it appears.
// Erasing a note that says "yes" must not take that word out of every conversation.
const distinctBytes = 12

// scrubber writes stars over text, which keeps the count of the bytes that the owner typed true.
type scrubber struct {
	// all is for the places where only baihu's copies of notes are, and distinct for the others.
	all, distinct *strings.Replacer
	words         []string
}

func newScrubber(versions []store.Note) store.Scrubber {
	var all, distinct, words []string
	for _, n := range versions {
		words = append(words, strings.Fields(indexWords(n.Text))...)
		stars := strings.Repeat("*", len(n.Text))
		if all = append(all, Line(n), "", n.Text, stars); len(n.Text) >= distinctBytes {
			distinct = append(distinct, n.Text, stars)
		}
	}
	slices.Sort(words)
	return scrubber{strings.NewReplacer(all...), strings.NewReplacer(distinct...), slices.Compact(words)}
}

func (s scrubber) Words() []string { return s.words }

func (s scrubber) Text(text string) string { return s.distinct.Replace(text) }

func (s scrubber) Message(m *store.Message) bool {
	text, recalled, changed := s.Text(m.Text), s.all.Replace(m.Recalled), false
	if m.CallID != "" && strings.HasPrefix(m.Text, Heading) {
		text = Heading + s.all.Replace(m.Text[len(Heading):])
	}
	for i, call := range m.Calls {
		var arguments struct{ Content string }
		if call.Name == "memory_store" && json.Unmarshal([]byte(call.Arguments), &arguments) == nil {
			if content := strings.ReplaceAll(arguments.Content, "\r\n", "\n"); s.all.Replace(content) != content {
				m.Calls[i].Arguments, changed = `{"content":"[erased]"}`, true
			}
		} else if m.Calls[i].Arguments = s.Text(call.Arguments); m.Calls[i].Arguments != call.Arguments {
			changed = true
		}
	}
	// The service's own form of a reply repeats its text and calls, and may hold its thinking.
	if m.Native != nil && (changed || text != m.Text || s.Text(string(m.Native.Data)) != string(m.Native.Data)) {
		m.Native, changed = nil, true
	}
	changed = changed || text != m.Text || recalled != m.Recalled
	m.Text, m.Recalled = text, recalled
	return changed
}
