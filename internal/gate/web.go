package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/web"
)

const (
	// webTimeout is how long a request may take, with its redirects and its body.
	webTimeout = 30 * time.Second
	keptPages  = 4
)

var errWebTimeout = fmt.Errorf("the server took more than %s", webTimeout)

// WebRequest is a request as the model wrote it.
type WebRequest struct {
	Tool, Method, URL string
	Headers           map[string]string
	Body              string
	// Secret names one of the owner's stored secrets.
	Secret string
	// Readable turns HTML into Markdown.
	Readable bool
	// ReadOn accepts the copy of the page that this turn has fetched already.
	ReadOn bool
}

// Page is a response as text, with secrets redacted.
type Page struct {
	// URL is where it came from, after redirects.
	URL    *url.URL
	Status int
	Header http.Header
	Text   string

	asked string
}

// Fetch makes a web request.
func (t *Turn) Fetch(ctx context.Context, w WebRequest) (Page, error) {
	address, err := policy.ParseURL(w.URL)
	if err != nil {
		return Page{}, err
	}
	action := Action{Tool: w.Tool, Target: w.describe(address)}
	if page, kept := t.reach.page(address.String()); kept && w.ReadOn {
		return page, t.admit(ctx, action, policy.Decision{Verdict: policy.Allow, Rule: "N4", Reason: "the page was fetched before, and nothing is sent"})
	}
	request := policy.Request{Tool: w.Tool, Method: w.Method, URL: address, Carries: w.Body != "" || len(w.Headers) > 0 || w.Secret != ""}
	decision := t.reachable(&request, func() policy.Decision {
		if w.Secret != "" {
			stored := t.Config.Web.Secrets[w.Secret]
			if stored == nil || !stored.Token.IsSet() {
				return refusal("S6", "there is no secret %.100q; the owner can store one with: baihu secret set web.secrets.NAME.token", w.Secret).Decision
			}
			if bound := policy.SecretFor(w.Secret, stored.Hosts, request); bound.Verdict != policy.Allow {
				return bound
			}
		}
		return t.policy().Request(t.conversation(ctx), request)
	})
	if err := t.admit(ctx, action, decision); err != nil {
		return Page{}, err
	}
	page, err := t.send(ctx, w, request)
	if err == nil && w.Readable {
		t.reach.keep(page)
	}
	return page, err
}

// describe shows all that would be sent.
func (w WebRequest) describe(address *url.URL) string {
	text := address.String()
	if !w.Readable {
		text = w.Method + " " + text
	}
	for _, name := range slices.Sorted(maps.Keys(w.Headers)) {
		text += fmt.Sprintf(" header %q", name+": "+w.Headers[name])
	}
	if w.Secret != "" {
		text += fmt.Sprintf(" secret %q", w.Secret)
	}
	if w.Body != "" {
		text += fmt.Sprintf(" body %q", w.Body)
	}
	return text
}

// reachable refuses an address that could not be dialled anyway, so that the owner is not asked about it.
func (t *Turn) reachable(request *policy.Request, decide func() policy.Decision) policy.Decision {
	hostport := egress.HostPort(request.URL)
	if err := t.Dialer.Check(hostport); err != nil {
		return refusal("N2", "%v", withAdvice(err)).Decision
	}
	request.Private = t.Dialer.Exempts(hostport)
	return decide()
}

// withAdvice puts an error's hint in its text, which is all that a model is shown.
func withAdvice(err error) error {
	if advice := hint.Of(err); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

func (t *Turn) send(parent context.Context, w WebRequest, first policy.Request) (Page, error) {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	limit := startClock(webTimeout, func() { end(errWebTimeout) })
	defer limit.pause()
	request, err := http.NewRequestWithContext(ctx, w.Method, first.URL.String(), strings.NewReader(w.Body))
	if err != nil {
		return Page{}, err
	}
	t.setHeaders(request.Header, w)
	client := t.Dialer.Client()
	stripCredentials := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) (err error) {
		if err := stripCredentials(next, via); err != nil {
			return err
		}
		if next.URL, err = policy.ParseURL(next.URL.String()); err != nil {
			return err
		}
		hop := policy.Request{Tool: w.Tool, Method: next.Method, URL: next.URL, Carries: len(w.Headers) > 0}
		decision := t.reachable(&hop, func() policy.Decision { return t.policy().Redirect(t.conversation(ctx), via[len(via)-1].URL, hop) })
		limit.pause()
		defer limit.resume()
		return t.settle(parent, Action{Tool: w.Tool, Target: next.URL.String()}, decision)
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return Page{}, withAdvice(failed.Err)
	}
	defer response.Body.Close()
	page := Page{URL: response.Request.URL, Status: response.StatusCode, Header: response.Header, asked: first.URL.String()}
	page.Text, err = web.Read(response, w.Readable, t.Redactor.Redact)
	return page, err
}

func (t *Turn) setHeaders(header http.Header, w WebRequest) {
	header.Set("User-Agent", web.UserAgent)
	if w.Readable {
		header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	}
	if strings.HasPrefix(w.Body, "{") || strings.HasPrefix(w.Body, "[") {
		header.Set("Content-Type", "application/json")
	}
	for name, value := range w.Headers {
		header.Set(name, value)
	}
	header.Del("Accept-Encoding") // The client then undoes the compression.
	if w.Secret == "" {
		return
	}
	header.Del("Range") // A part of an echoed secret would not be recognised.
	stored := t.Config.Web.Secrets[w.Secret]
	value := stored.Token.Reveal()
	if strings.EqualFold(stored.Header, "Authorization") && !strings.Contains(value, " ") {
		value = "Bearer " + value
	}
	header.Set(stored.Header, value)
}

func (r *turnReach) page(asked string) (Page, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, page := range slices.Backward(r.pages) {
		if page.asked == asked || page.URL.String() == asked {
			return page, true
		}
	}
	return Page{}, false
}

func (r *turnReach) keep(page Page) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pages = append(slices.Delete(r.pages, 0, max(0, len(r.pages)+1-keptPages)), page)
}

// Shown notes the part of a page that the model is given, whose links within the site it may then follow.
func (t *Turn) Shown(tool string, page Page, part string) error {
	t.reach.remember(tool, part)
	// Markdown's links are not set apart by spaces.
	links := policy.Links(strings.NewReplacer("](", " ", ")", " ").Replace(part))
	return t.sighted(policy.OnPage, links, func(host string) bool { return host == page.URL.Host })
}

// Search asks the owner's search service, whose results the conversation may then fetch.
func (t *Turn) Search(ctx context.Context, query string) ([]web.Result, error) {
	decision := policy.Decision{Verdict: policy.Allow, Rule: "N4", Reason: "the query goes to the owner's search service"}
	if err := t.admit(ctx, Action{Tool: "web_search", Target: query}, decision); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, webTimeout, errWebTimeout)
	defer cancel()
	results, err := web.Search(ctx, t.Dialer.Client(), t.Config.Web.Search, query)
	if err != nil {
		return nil, withAdvice(err)
	}
	// A service that gives a URL in the query back as a result must not vouch for it.
	var links []string
	for _, result := range results {
		if u, err := policy.ParseURL(result.URL); err == nil && (u.RequestURI() == "/" || !strings.Contains(query, u.Host+u.RequestURI())) {
			links = append(links, result.URL)
		}
	}
	return results, t.sighted(policy.InSearch, links, func(string) bool { return true })
}
