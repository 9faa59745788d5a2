// Package provenance knows where the values of a conversation came from: typed by a listed person, found by a
// search, or seen in a result. The policy asks it before data goes anywhere (N4, N5, N6).
package provenance

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// Log is one turn's view of a conversation. It is safe for concurrent use.
type Log struct {
	store        *store.Store
	conversation string

	mu sync.Mutex
	// latestWords is nil until it is needed.
	latestWords []string
	// results explain where an address came from.
	results []result
}

type result struct{ tool, text string }

// New does no I/O.
func New(db *store.Store, conversation string) *Log {
	return &Log{store: db, conversation: conversation}
}

// Facts answers the policy's questions. What cannot be read allows nothing.
func (l *Log) Facts(ctx context.Context) policy.Conversation {
	return policy.Conversation{
		Words: func(about string) iter.Seq[string] { return l.typedWords(ctx, about) },
		Seen: func(url string) policy.Sighting {
			kind, _ := l.store.Sighting(l.conversation, url)
			return kind
		},
		Sensitive: sync.OnceValue(func() bool {
			sensitive, err := l.store.Sensitive(l.conversation)
			return sensitive || err != nil
		}),
		Source: l.source,
	}
}

// latestTyped is how many typed messages are simply read. Earlier ones are looked up by their words.
const latestTyped = 100

func (l *Log) typedWords(ctx context.Context, about string) iter.Seq[string] {
	return func(yield func(string) bool) {
		l.mu.Lock()
		if l.latestWords == nil {
			l.latestWords, _ = l.store.OwnersWords(l.conversation, latestTyped)
		}
		latest := l.latestWords
		l.mu.Unlock()
		enough := func(text string) bool { return !yield(text) }
		if !slices.ContainsFunc(latest, enough) && len(latest) == latestTyped {
			earlier, _ := memory.Memory{Store: l.store}.OwnersWords(ctx, l.conversation, about)
			slices.Values(earlier)(yield)
		}
	}
}

func (l *Log) source(value string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, result := range l.results {
		if strings.Contains(result.text, strings.TrimSuffix(value, "/")) {
			return result.tool
		}
	}
	return ""
}

// Shown keeps the start of a result for the reasons of later questions.
func (l *Log) Shown(tool, text string) {
	const keptBytes = 32 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.results = append(l.results, result{tool, strings.Clone(text[:min(len(text), keptBytes)])})
}

// Sighted notes how the conversation came by those of links that keep accepts.
func (l *Log) Sighted(kind policy.Sighting, links []string, keep func(host string) bool) error {
	var urls []string
	for _, link := range links {
		if u, err := policy.ParseURL(link); err == nil && keep(u.Host) {
			urls = append(urls, u.String())
		}
	}
	return l.store.AddSightings(l.conversation, kind, urls)
}

// MarkSensitive notes that the conversation has read private data.
func (l *Log) MarkSensitive() error { return l.store.MarkSensitive(l.conversation) }
