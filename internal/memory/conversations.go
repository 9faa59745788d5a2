package memory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"baihu/internal/store"
)

// maxIndexedBytes is how much of one message is indexed.
const maxIndexedBytes = 64 << 10

// audienceWord is a word that no text gives, since § is no letter.
func audienceWord(audience store.Audience) string {
	digest := sha256.Sum256([]byte(audience))
	return fmt.Sprintf("§%x§", digest[:8])
}

// SearchConversations returns excerpts of the messages that fit a query, the best first. With an audience,
// only its conversations are searched. shown, which may be nil, picks messages to leave out.
func (m Memory) SearchConversations(ctx context.Context, query string, audience *store.Audience, shown func(store.Passage) bool, limit int) ([]store.Passage, error) {
	search := keywordSearch{store: m.Store, index: store.MessageWords}
	for done := false; !done; {
		var err error
		search.newest, done, err = m.Store.IndexMessages(func(p store.Passage) string {
			return audienceWord(p.Audience) + " " + indexWords(p.Text[:min(len(p.Text), maxIndexedBytes)])
		})
		if err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	if audience != nil {
		search.within = audienceWord(*audience)
	}
	terms := queryTerms(query, true)
	scores, err := search.scores(terms)
	if err != nil {
		return nil, err
	}
	passages, err := m.Store.Passages(best(scores, shortlist))
	if shown != nil {
		passages = slices.DeleteFunc(passages, shown)
	}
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
