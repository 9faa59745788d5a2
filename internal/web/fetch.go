package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"

	"baihu/internal/hint"
	"baihu/internal/timelimit"
)

// Timeout is how long a request may take, with its redirects and its body.
const Timeout = 30 * time.Second

const downloadTimeout = 10 * time.Minute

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
	Form
	// Redirect may rewrite the next hop's URL, and its error ends the request.
	Redirect func(ctx context.Context, from *url.URL, next *http.Request) error
}

// maxRefreshes is how many pages in a row may send their reader on.
const maxRefreshes = 5

// Fetch makes a request. If the response cannot be read, the page still has its status. Cookies last until it returns.
func Fetch(ctx context.Context, client *http.Client, r Request, redact func(string) string) (Page, error) {
	limit, cause := Timeout, ErrTimeout
	if r.Download {
		limit, cause = downloadTimeout, fmt.Errorf("the download took more than %s", downloadTimeout)
	}
	ctx, end := timelimit.With(ctx, limit, cause)
	defer end(nil)
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), strings.NewReader(r.Body))
	if err != nil {
		return Page{}, err
	}
	r.setHeaders(request.Header)
	client.Jar, _ = cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // It never fails.
	stripCredentials := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if err := stripCredentials(next, via); err != nil {
			return err
		}
		return r.Redirect(ctx, via[len(via)-1].URL, next)
	}
	for refreshes := 0; ; refreshes++ {
		page, err := send(client, request, r.Form, redact)
		if err != nil || page.refresh == nil || refreshes == maxRefreshes {
			return page, err
		}
		if request, err = http.NewRequestWithContext(ctx, http.MethodGet, page.refresh.String(), nil); err != nil {
			return page, err
		}
		Request{Form: r.Form}.setHeaders(request.Header)
		if err := r.Redirect(ctx, page.URL, request); err != nil {
			return page, hint.Inline(err)
		}
	}
}

func send(client *http.Client, request *http.Request, form Form, redact func(string) string) (Page, error) {
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return Page{}, hint.Inline(failed.Err)
	}
	defer response.Body.Close()
	return Read(response, form, redact)
}

func (r Request) setHeaders(header http.Header) {
	header.Set("User-Agent", UserAgent)
	if r.Readable && !r.Download {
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
