// Package provenance knows where the values of a conversation came from: typed by the person who is acting, found
// by a search, or seen in a result. The policy asks it before data goes anywhere (N4, N5, N6).
package provenance

import (
	"context"
	"html"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"baihu/internal/authority"
	"baihu/internal/memory"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// Log is one turn's view of a conversation. It is safe for concurrent use.
type Log struct {
	store               *store.Store
	conversation, actor string
	// allowance is that of the schedule whose run it is, if any.
	allowance func() (store.Allowance, error)
	// lastReport names the conversation of the report that the run has been shown, or is "".
	lastReport func() string

	mu sync.Mutex
	// latestWords is nil until it is needed.
	latestWords []string
}

// New does no I/O.
func New(db *store.Store, conversation string, a authority.Authority) *Log {
	return &Log{store: db, conversation: conversation, actor: a.Actor(), allowance: sync.OnceValues(func() (store.Allowance, error) {
		if !a.Origin().IsScheduled() {
			return store.Allowance{}, nil
		}
		return db.AllowanceOf(a.Origin())
	}), lastReport: sync.OnceValue(func() string {
		if !a.Origin().IsScheduled() {
			return ""
		}
		id, _ := strconv.ParseInt(a.Origin().From.ID, 10, 64)
		if run, found, _ := db.LastReport(store.Job{ID: id, Kind: store.Task}); found {
			return run.Conversation()
		}
		return ""
	})}
}

// Facts answers the policy's questions. What cannot be read allows nothing.
func (l *Log) Facts(ctx context.Context) policy.Conversation {
	return policy.Conversation{
		Words: func(about string) iter.Seq[string] { return l.typedWords(ctx, about) },
		Seen:  l.seen,
		Sensitive: sync.OnceValue(func() bool {
			sensitive, err := l.store.Sensitive(l.conversation)
			allowance, allowanceErr := l.allowance()
			return sensitive || allowance.Sensitive || err != nil || allowanceErr != nil
		}),
		Source: l.source,
	}
}

func (l *Log) seen(key string) policy.Sighting {
	if report := l.lastReport(); report != "" {
		if kind, _ := l.store.Sighting(report, key); kind == policy.AsAuthor {
			return kind
		}
	}
	kind, _ := l.store.Sighting(l.conversation, key)
	return kind
}

// latestTyped is how many typed messages are simply read. Earlier ones are looked up by their words.
const latestTyped = 100

func (l *Log) latest() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latestWords == nil {
		l.latestWords, _ = l.store.OwnersWords(l.conversation, l.actor, latestTyped)
	}
	return l.latestWords
}

// Refresh is called when more has been typed.
func (l *Log) Refresh() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latestWords = nil
}

// LatestWords is the last message that the acting person typed, or "".
func (l *Log) LatestWords() string {
	latest := l.latest()
	return strings.Join(latest[:min(len(latest), 1)], "")
}

func (l *Log) typedWords(ctx context.Context, about string) iter.Seq[string] {
	return func(yield func(string) bool) {
		latest := l.latest()
		allowance, _ := l.allowance()
		enough := func(text string) bool { return !yield(text) }
		if !slices.ContainsFunc(allowance.Addresses, enough) && !slices.ContainsFunc(latest, enough) && len(latest) == latestTyped {
			earlier, _ := memory.Memory{Store: l.store}.OwnersWords(ctx, l.conversation, l.actor, about)
			slices.Values(earlier)(yield)
		}
	}
}

func (l *Log) source(value string) string {
	// The model may have added the scheme and the last slash.
	value = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(value, "https://"), "http://"), "/")
	tool, _ := l.store.FirstResultWith(l.conversation, value)
	if escaped := html.EscapeString(value); tool == "" && escaped != value {
		tool, _ = l.store.FirstResultWith(l.conversation, escaped)
	}
	return tool
}

// Found notes the results of a search.
func (l *Log) Found(links []string) error {
	var urls []string
	for _, link := range links {
		urls = append(urls, policy.Spellings(link)...)
	}
	return l.store.AddSightings(l.conversation, policy.InSearch, urls)
}

// Listed notes the resources that an MCP server says it has.
func (l *Log) Listed(server string, uris []string) error {
	return l.note(policy.InSearch, uris, func(uri string) string { return policy.ResourceKey(server, uri) })
}

// ReadFrom notes whose mail or invitations the conversation has read.
func (l *Log) ReadFrom(addresses []string) error {
	return l.note(policy.AsAuthor, addresses, policy.AuthorKey)
}

func (l *Log) note(kind policy.Sighting, values []string, key func(string) string) error {
	keys := make([]string, len(values))
	for i, value := range values {
		keys[i] = key(value)
	}
	slices.Sort(keys)
	return l.store.AddSightings(l.conversation, kind, slices.Compact(keys))
}

// Page is a fetched one, of which the model was shown a part.
type Page struct {
	URL   *url.URL
	Shown string
	// Items are the links of a feed's items.
	Items []string
	// Asked is the URL that the model wrote, and Sent is set if more than that went with the request.
	Asked string
	Sent  bool
}

// Read notes the links that a page lets the conversation follow: those within its site, and a feed's items.
func (l *Log) Read(page Page) error {
	var urls []string
	// Markdown's links are not set apart by spaces.
	for _, link := range policy.Links(strings.NewReplacer("](", " ", ")", " ").Replace(page.Shown)) {
		for _, address := range append(policy.Spellings(link), policy.Spellings(html.UnescapeString(link))...) {
			if u, err := url.Parse(address); err == nil && (u.Host == page.URL.Host || policy.Site(u) == policy.Site(page.URL) && !page.mayEcho(u)) {
				urls = append(urls, address)
			}
		}
	}
	for _, item := range page.Items {
		if u, err := policy.ParseURL(item); err == nil && !page.mayEcho(u) {
			urls = append(urls, u.String())
		}
	}
	slices.Sort(urls)
	return l.store.AddSightings(l.conversation, policy.OnPage, slices.Compact(urls))
}

// mayEcho reports whether the model could have put a link on the page itself, through a server that repeats its request.
func (p Page) mayEcho(link *url.URL) bool {
	asked, err := policy.ParseURL(p.Asked)
	if err != nil || p.Sent {
		return true
	}
	rest, err := url.QueryUnescape(asked.RequestURI())
	return err != nil || strings.Contains(strings.ToLower(rest), link.Hostname())
}

// MarkSensitive notes that the conversation has read private data.
func (l *Log) MarkSensitive() error { return l.store.MarkSensitive(l.conversation) }
