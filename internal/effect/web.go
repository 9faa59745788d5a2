package effect

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/llm"
	"baihu/internal/policy"
	"baihu/internal/provenance"
	"baihu/internal/web"
)

// Fetch makes a web request as the model wrote it.
type Fetch struct {
	Method, URL string
	Headers     map[string]string
	Body        string
	// Secret names one of the owner's stored secrets.
	Secret string
	// Readable and Encoding are as in [web.Form].
	Readable bool
	Encoding string
	// Save, unless it is "", is the path to write a successful response to.
	Save string
	// ReadOn accepts the copy of the page that this turn has fetched already.
	ReadOn bool
}

// Page is the handle of [Fetch]. Its text has secrets redacted.
type Page struct {
	web.Page
	// Shown notes the part that the model is given, whose links within the site it may then follow.
	Shown func(part string) error
	// Saved is set if the response has been written to a file.
	Saved bool
}

func (e Fetch) observes(*Turn) bool { return e.Method == http.MethodGet && e.Save == "" }

func (e Fetch) prepare(_ context.Context, t *Turn, tool string) (gate.Request, opener[Page], error) {
	address, err := policy.ParseURL(e.URL)
	if err != nil {
		return gate.Request{}, nil, err
	}
	if e.Save != "" { // So that nothing is fetched in vain.
		if refusal := t.refusesChange(tool, e.Save); refusal != nil {
			return request(e.Save, refusal), nil, nil
		}
	} else if page, kept := t.pages.find(address.String()); kept && e.ReadOn {
		return request(e.describe(address), policy.ReadOn{}), func(context.Context, gate.Permit) (Page, error) { return e.handleOf(t, page), nil }, nil
	}
	wanted := policy.Request{Tool: tool, Method: e.Method, URL: address, Carries: e.Body != "" || len(e.Headers) > 0}
	sending := web.Request{Method: e.Method, URL: address, Headers: e.Headers, Body: e.Body, Redirect: e.redirect(t, tool)}
	sending.Form = web.Form{Readable: e.Readable, Download: e.Save != "", Encoding: e.Encoding}
	if stored := t.m.Config.Web.Secrets[e.Secret]; e.Secret != "" && (stored == nil || !stored.Token.IsSet()) {
		return request(e.describe(address), policy.Refuse("S6", "there is no secret %.100q; the owner can store one with: baihu secret set web.secrets.NAME.token", e.Secret)), nil, nil
	} else if e.Secret != "" {
		wanted.Secret = policy.Binding{Name: e.Secret, Hosts: stored.Hosts, Paths: stored.Paths}
		sending.CredentialHeader, sending.Credential = stored.Header, stored.Token.Reveal()
	}
	if wanted.Exchange, err = t.m.Keys.ExchangeOf(e.Method, address, e.Headers, e.Body); err != nil {
		return gate.Request{}, nil, err
	}
	return request(e.describe(address), t.reachable(wanted)), func(ctx context.Context, _ gate.Permit) (Page, error) {
		page, err := web.Fetch(ctx, t.m.Dialer.Client(), sending, t.m.Redactor.Redact)
		switch {
		case err != nil && page.Status != 0 && !e.Readable:
			err = fmt.Errorf("%s%w", page.StatusLine(), err) // The request has had its effect.
		case err == nil && e.Save != "" && page.Status/100 == 2:
			return Page{Page: page, Saved: true}, t.save(ctx, tool, e.Save, page.File)
		case err == nil && e.Readable:
			t.pages.keep(address.String(), page)
		}
		return e.handleOf(t, page), err
	}, nil
}

// redirect takes each further hop through the gate.
func (e Fetch) redirect(t *Turn, tool string) func(context.Context, *url.URL, *http.Request) error {
	return func(ctx context.Context, from *url.URL, next *http.Request) (err error) {
		if next.URL, err = policy.ParseURL(next.URL.String()); err != nil {
			return err
		}
		next.Host = ""
		hop := policy.Request{Tool: tool, Method: next.Method, URL: next.URL, Carries: len(e.Headers) > 0, From: from}
		if stored := t.m.Config.Web.Secrets[e.Secret]; stored != nil && next.Header.Get(stored.Header) != "" {
			hop.Secret = policy.Binding{Name: e.Secret, Hosts: stored.Hosts, Paths: stored.Paths}
		}
		headers, body := maps.Clone(e.Headers), e.Body
		maps.DeleteFunc(headers, func(name, _ string) bool { return next.Header.Get(name) == "" })
		if next.ContentLength == 0 {
			body = ""
		}
		if hop.Exchange, err = t.m.Keys.ExchangeOf(next.Method, next.URL, headers, body); err != nil {
			return err
		}
		_, err = t.gate.Clear(ctx, gate.Request{Action: gate.Action{Tool: tool, Target: next.URL.String()}, Effect: t.reachable(hop), Conversation: t.seen.Facts(ctx)})
		return err
	}
}

// describe shows all that would be sent.
func (e Fetch) describe(address *url.URL) string {
	text := address.String()
	if !e.Readable {
		text = e.Method + " " + text
	}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		text += fmt.Sprintf(" header %q", name+": "+e.Headers[name])
	}
	if e.Secret != "" {
		text += fmt.Sprintf(" secret %q", e.Secret)
	}
	if e.Body != "" {
		text += fmt.Sprintf(" body %q", e.Body)
	}
	return text
}

// reachable refuses an address that could not be dialled anyway, so that the owner is not asked about it.
func (t *Turn) reachable(wanted policy.Request) policy.Effect {
	hostport := egress.HostPort(wanted.URL)
	if err := t.m.Dialer.Check(hostport); err != nil {
		return policy.Refuse("N2", "%v", hint.Inline(err))
	}
	wanted.Private = t.m.Dialer.Exempts(hostport)
	return wanted
}

func (e Fetch) handleOf(t *Turn, page web.Page) Page {
	return Page{Page: page, Shown: func(part string) error {
		return gate.AsFault(t.seen.Read(provenance.Page{URL: page.URL, Items: page.Items, Shown: part, Asked: e.URL, Sent: e.Body != "" || len(e.Headers) > 0}))
	}}
}

// keptPages are the last ones fetched, so that reading on sends nothing.
type keptPages struct {
	mu    sync.Mutex
	pages []keptPage
}

type keptPage struct {
	asked string
	web.Page
}

func (k *keptPages) find(asked string) (web.Page, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, page := range slices.Backward(k.pages) {
		if page.asked == asked || page.URL.String() == asked {
			return page.Page, true
		}
	}
	return web.Page{}, false
}

func (k *keptPages) keep(asked string, page web.Page) {
	const kept = 4
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pages = append(slices.Delete(k.pages, 0, max(0, len(k.pages)+1-kept)), keptPage{asked, page})
}

// Search asks the owner's search service, whose results the conversation may then fetch.
type Search struct {
	observing
	Query string
}

// Found is the handle of [Search].
type Found = llm.Found

// HasSearch reports whether there is a service to search with.
func (t *Turn) HasSearch() bool {
	provider := t.m.Config.Web.Search.Provider
	return t.caller.Search != nil || provider != "" && provider != config.NoSearch
}

// modelSearchTimeout lets a model think, search and sum up.
const modelSearchTimeout = 2 * time.Minute

func (t *Turn) search(ctx context.Context, query string) (found Found, err error) {
	if t.caller.Search != nil {
		ctx, cancel := context.WithTimeout(ctx, modelSearchTimeout)
		defer cancel()
		found, err = t.caller.Search(ctx, query)
		found.Pages = found.Pages[:min(len(found.Pages), web.MaxResults)]
		return found, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, web.Timeout, web.ErrTimeout)
	defer cancel()
	results, err := web.Search(ctx, t.m.Dialer.Client(), t.m.Config.Web.Search, query)
	for _, r := range results {
		found.Pages = append(found.Pages, llm.Source{Title: r.Title, URL: r.URL, Excerpt: r.Content})
	}
	return found, err
}

func (e Search) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Found], error) {
	return request(e.Query, policy.Search{}), func(ctx context.Context, _ gate.Permit) (Found, error) {
		found, err := t.search(ctx, e.Query)
		if err != nil {
			return found, hint.Inline(err)
		}
		// A service that gives a URL in the query back as a result must not vouch for it.
		var links []string
		for _, result := range found.Pages {
			if u, err := policy.ParseURL(result.URL); err == nil && (u.RequestURI() == "/" || !strings.Contains(e.Query, u.Host+u.RequestURI())) {
				links = append(links, result.URL)
			}
		}
		return found, gate.AsFault(t.seen.Found(links))
	}, nil
}
