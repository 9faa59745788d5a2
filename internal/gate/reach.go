package gate

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"baihu/internal/policy"
)

// turnReach is what a turn has learned about where it may send data.
type turnReach struct {
	mu sync.Mutex
	// latestWords is nil until it is needed.
	latestWords []string
	links       int
	// results explain where an address came from.
	results []shownResult
	// pages are the last ones fetched, so that reading on sends nothing.
	pages []Page
	// mentioned are the servers whose new tools the owner has been told of.
	mentioned []string
}

type shownResult struct{ tool, text string }

// conversation gives the policy its facts. One that cannot be read allows nothing.
func (t *Turn) conversation(ctx context.Context) policy.Conversation {
	r, name := &t.reach, t.caller.Conversation
	return policy.Conversation{
		Words: func(about string) iter.Seq[string] { return t.ownersWords(ctx, about) },
		Seen: func(url string) policy.Sighting {
			kind, _ := t.Store.Sighting(name, url)
			return kind
		},
		FollowLink: func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			room := r.links < policy.MaxLinksPerTurn
			if room && t.rehearsal == nil {
				r.links++
			}
			return room
		},
		Sensitive: sync.OnceValue(func() bool {
			sensitive, err := t.Store.Sensitive(name)
			return sensitive || err != nil
		}),
		Source: func(value string) string {
			r.mu.Lock()
			defer r.mu.Unlock()
			for _, result := range r.results {
				if strings.Contains(result.text, strings.TrimSuffix(value, "/")) {
					return result.tool
				}
			}
			return ""
		},
	}
}

// latestTyped is how many of the owner's messages are simply read. Earlier ones are looked up by their words.
const latestTyped = 100

func (t *Turn) ownersWords(ctx context.Context, about string) iter.Seq[string] {
	return func(yield func(string) bool) {
		r := &t.reach
		r.mu.Lock()
		if r.latestWords == nil {
			r.latestWords, _ = t.Store.OwnersWords(t.caller.Conversation, latestTyped)
		}
		latest := r.latestWords
		r.mu.Unlock()
		enough := func(text string) bool { return !yield(text) }
		if !slices.ContainsFunc(latest, enough) && len(latest) == latestTyped {
			earlier, _ := t.Memory.OwnersWords(ctx, t.caller.Conversation, about)
			slices.Values(earlier)(yield)
		}
	}
}

// remember keeps the start of a result for the reasons of later questions.
func (r *turnReach) remember(tool, text string) {
	const keptBytes = 32 << 10
	r.mu.Lock()
	defer r.mu.Unlock()
	r.results = append(r.results, shownResult{tool, strings.Clone(text[:min(len(text), keptBytes)])})
}

func (r *turnReach) firstMention(server string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mentioned = append(r.mentioned, server)
	return slices.Index(r.mentioned, server) == len(r.mentioned)-1
}

// sighted lets the conversation fetch those of links that keep accepts.
func (t *Turn) sighted(kind policy.Sighting, links []string, keep func(host string) bool) error {
	var urls []string
	for _, link := range links {
		if u, err := policy.ParseURL(link); err == nil && keep(u.Host) {
			urls = append(urls, u.String())
		}
	}
	if err := t.Store.AddSightings(t.caller.Conversation, kind, urls); err != nil {
		return Fault{err}
	}
	return nil
}
