package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"baihu/internal/authority"
	"baihu/internal/store"
)

// maxIndexedBytes is how much of one message is indexed.
const maxIndexedBytes = 64 << 10

// markWord stands for a place or an audience. No text gives it, since § is no letter.
func markWord[T ~string](mark T) string {
	digest := sha256.Sum256([]byte(mark))
	return fmt.Sprintf("§%x§", digest[:8])
}

// anyMark is an expression for the rows that have one of some marks.
func anyMark[T ~string](marks []T) string {
	expression := `("§none§"`
	for _, mark := range marks {
		expression += ` OR "` + markWord(mark) + `"`
	}
	return expression + ")"
}

// clippedWord marks a message that is not indexed to its end.
const clippedWord = "§clipped§"

// messageWords is the text under which a message is indexed. Erasing needs the same text again, so a
// change to it needs a migration that empties the index.
func messageWords(p store.Passage) string {
	words := markWord(p.Place) + " " + indexWords(p.Text[:min(len(p.Text), maxIndexedBytes)])
	if len(p.Text) > maxIndexedBytes {
		words += clippedWord
	}
	return words
}

// indexMessages brings the index up to date, and returns the ID of the newest message.
func (m Memory) indexMessages(ctx context.Context) (newest int64, err error) {
	for done := false; !done && err == nil; {
		newest, done, err = m.Store.IndexMessages(messageWords)
		err = cmp.Or(err, context.Cause(ctx))
	}
	return newest, err
}

// OwnersWords returns what an actor typed in a conversation, less most of the messages that lack a word of about.
func (m Memory) OwnersWords(ctx context.Context, conversation, actor, about string) ([]string, error) {
	words := strings.Fields(indexWords(about))
	if len(words) == 0 {
		return m.Store.OwnersWords(conversation, actor, -1)
	}
	if _, err := m.indexMessages(ctx); err != nil {
		return nil, err
	}
	return m.Store.OwnersWordsMatching(conversation, actor, `"`+strings.Join(words[:min(len(words), maxTerms)], `" "`)+`" OR "`+clippedWord+`"`)
}

// SearchConversations returns excerpts of the messages that fit a query, the best first. shown,
// which may be nil, picks messages to leave out.
func (m Memory) SearchConversations(ctx context.Context, query string, shown func(store.Passage) bool, limit int) ([]store.Passage, error) {
	newest, err := m.indexMessages(ctx)
	if err != nil {
		return nil, err
	}
	search := keywordSearch{store: m.Store, index: store.MessageWords, newest: newest}
	if m.audiences != nil {
		places, err := m.Store.ChatsOf(m.audiences)
		if err != nil {
			return nil, err
		} else if m.has(authority.Owner) {
			places = append(places, store.Local)
		}
		search.filter = " AND " + anyMark(places)
	}
	terms := queryTerms(query, true)
	scores, err := search.scores(m.withPrefixes(terms))
	if err != nil {
		return nil, err
	}
	passages, err := m.Store.Passages(best(scores, shortlist))
	passages = slices.DeleteFunc(passages, func(p store.Passage) bool { return !m.has(p.Audience) || shown != nil && shown(p) })
	passages = rank(passages, scores, func(p store.Passage) (int64, string) { return p.ID, p.Text })
	passages = passages[:min(len(passages), limit)]
	for i := range passages {
		passages[i].Text = excerpt(passages[i].Text, terms)
	}
	return passages, err
}

// excerpt returns the stretch of a long text that has the most of the terms.
func excerpt(text string, terms []term) string {
	const size = 600
	if len(text) <= size {
		return text
	}
	start, most := 0, 0.0
	for at := 0; at < min(len(text), maxIndexedBytes); at += size / 2 {
		folded, found := fold(text[at:min(at+size, len(text))]), 0.0
		for _, t := range terms {
			if strings.Contains(folded, strings.TrimSuffix(t.word, "…")) {
				found += t.weight
			}
		}
		if found > most {
			start, most = at, found
		}
	}
	return "…" + strings.ToValidUTF8(text[start:min(start+size, len(text))], "") + "…"
}
