package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"baihu/internal/hint"
	"baihu/internal/timelimit"
)

// Timeout is how long a request may take, with its redirects and its body.
const Timeout = 30 * time.Second

// ErrTimeout is the cause when it has taken longer.
var ErrTimeout = fmt.Errorf("the server took more than %s", Timeout)

// Request is one that has been permitted.
type Request struct {
	Method  string
	URL     *url.URL
	Headers map[string]string
	Body    string
	// CredentialHeader, unless it is "", carries Credential.
	CredentialHeader, Credential string
	// Readable turns HTML into Markdown.
	Readable bool
	// Redirect may rewrite the next hop's URL, and its error ends the request.
	Redirect func(ctx context.Context, from *url.URL, next *http.Request) error
}

// Page is a response as text.
type Page struct {
	// URL is where it came from, after redirects.
	URL    *url.URL
	Status int
	Header http.Header
	Text   string
}

// StatusLine names the status.
func (p Page) StatusLine() string {
	return fmt.Sprintf("HTTP %d %s\n", p.Status, http.StatusText(p.Status))
}

// Fetch makes a request. If the response cannot be read, the page still has its status.
func Fetch(ctx context.Context, client *http.Client, r Request, redact func(string) string) (Page, error) {
	ctx, end := timelimit.With(ctx, Timeout, ErrTimeout)
	defer end(nil)
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), strings.NewReader(r.Body))
	if err != nil {
		return Page{}, err
	}
	r.setHeaders(request.Header)
	stripCredentials := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if err := stripCredentials(next, via); err != nil {
			return err
		}
		return r.Redirect(ctx, via[len(via)-1].URL, next)
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return Page{}, hint.Inline(failed.Err)
	}
	defer response.Body.Close()
	page := Page{URL: response.Request.URL, Status: response.StatusCode, Header: response.Header}
	page.Text, err = Read(response, r.Readable, redact)
	return page, err
}

func (r Request) setHeaders(header http.Header) {
	header.Set("User-Agent", UserAgent)
	if r.Readable {
		header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	}
	if strings.HasPrefix(r.Body, "{") || strings.HasPrefix(r.Body, "[") {
		header.Set("Content-Type", "application/json")
	}
	for name, value := range r.Headers {
		header.Set(name, value)
	}
	header.Del("Accept-Encoding") // The client then undoes the compression.
	if r.CredentialHeader == "" {
		return
	}
	header.Del("Range") // A part of an echoed secret would not be recognised.
	if strings.EqualFold(r.CredentialHeader, "Authorization") && !strings.Contains(r.Credential, " ") {
		r.Credential = "Bearer " + r.Credential
	}
	header.Set(r.CredentialHeader, r.Credential)
}
