// Package api is the HTTP and WebSocket client that the chat services' adapters share.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"baihu/internal/backoff"
	"baihu/internal/egress"
)

const (
	callTimeout     = 30 * time.Second
	transferTimeout = 5 * time.Minute
	maxAnswerBytes  = 16 << 20
)

// Kind says what can be done about a failure.
type Kind int

// The kinds of failure.
const (
	// Passing may go away by itself.
	Passing Kind = iota
	// Rejected is about this request, and will not.
	Rejected
	// Unauthorized needs the owner to mend a credential.
	Unauthorized
	// Closed means that the chat takes nothing until its user writes.
	Closed
)

// Failure is a service's refusal.
type Failure struct {
	Kind    Kind
	Message string
	// Code is the service's own number for it, or 0.
	Code int
	// Wait is how long the service asked to be left alone.
	Wait time.Duration
}

func (f *Failure) Error() string { return f.Message }

// FailureOf returns the failure in err, or a passing one.
func FailureOf(err error) Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return *failure
	}
	return Failure{}
}

// Client calls one service. Its errors never hold a URL, since some URLs hold tokens.
type Client struct {
	Name, UserAgent string
	Dialer          *egress.Dialer
	// Explain sees the body of every answer, and amends the failure that its status suggests. An empty
	// Message means that the body tells of none.
	Explain func(body []byte, failure *Failure)

	mu sync.Mutex
	// holds say until when each route is rate-limited.
	holds map[string]time.Time
}

// Base returns the configured address without a last slash, or the usual one. An address with no path
// gets the usual path.
func Base(configured, usualOrigin, usualPath string) string {
	base := strings.TrimRight(cmp.Or(configured, usualOrigin), "/")
	if strings.Count(base, "/") == 2 {
		base += usualPath
	}
	return base
}

// Request is a call. Its body is JSON, or else Form and File, or else Raw.
type Request struct {
	Method, URL   string
	Authorization string
	Header        http.Header
	// Chat sets this call's rate limit apart from that of others to the same URL.
	Chat string
	JSON any
	Form url.Values
	File *Upload
	Raw  []byte
	// Patience is how much longer than usual the answer may take.
	Patience time.Duration
}

// Upload is a file in a form.
type Upload struct {
	Field, Name, MediaType string
	Data                   []byte
}

func (r Request) body() (content []byte, mediaType string, err error) {
	switch {
	case r.JSON != nil:
		content, err = json.Marshal(r.JSON)
		return content, "application/json; charset=utf-8", err
	case r.File != nil:
		var buffer bytes.Buffer
		form := multipart.NewWriter(&buffer)
		for name := range r.Form {
			_ = form.WriteField(name, r.Form.Get(name)) // A buffer takes everything.
		}
		part, _ := form.CreatePart(textproto.MIMEHeader{
			"Content-Disposition": {multipart.FileContentDisposition(r.File.Field, strings.Join(strings.Fields(r.File.Name), " "))},
			"Content-Type":        {cmp.Or(r.File.MediaType, "application/octet-stream")},
		})
		_, _ = part.Write(r.File.Data)
		err = form.Close()
		return buffer.Bytes(), form.FormDataContentType(), err
	case r.Form != nil:
		return []byte(r.Form.Encode()), "application/x-www-form-urlencoded", nil
	case r.Raw != nil:
		return r.Raw, "application/octet-stream", nil
	}
	return nil, "", nil
}

// Call waits out a rate limit that the route is under, makes the request, and decodes the answer into
// result, which may be nil.
func (c *Client) Call(ctx context.Context, r Request, result any) (http.Header, error) {
	route := r.Method + r.URL + " " + r.Chat
	c.mu.Lock()
	wait := time.Until(c.holds[route])
	c.mu.Unlock()
	if wait > 0 && !backoff.Sleep(ctx, wait) {
		return nil, context.Cause(ctx)
	}
	if r.File != nil || r.Raw != nil {
		r.Patience = transferTimeout
	}
	status, header, body, err := c.exchange(ctx, r, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	failure := failureFor(status, header)
	if c.Explain != nil {
		c.Explain(body, failure)
	}
	if header.Get("X-RateLimit-Remaining") == "0" {
		c.hold(route, seconds(header.Get("X-RateLimit-Reset-After")))
	}
	if failure.Message != "" {
		c.hold(route, failure.Wait)
		failure.Message = fmt.Sprintf("%s answered: %.300s", c.Name, failure.Message)
		return nil, failure
	}
	if result != nil {
		if err := json.Unmarshal(body, result); err != nil {
			return nil, fmt.Errorf("the answer of %s cannot be read: %w", c.Name, err)
		}
	}
	return header, nil
}

func failureFor(status int, header http.Header) *Failure {
	if status/100 == 2 {
		return &Failure{}
	}
	failure := &Failure{Message: strconv.Itoa(status) + " " + http.StatusText(status), Wait: seconds(header.Get("Retry-After"))}
	if status == http.StatusUnauthorized {
		failure.Kind = Unauthorized
	} else if status/100 == 4 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
		failure.Kind = Rejected
	}
	return failure
}

func seconds(text string) time.Duration {
	wait, _ := time.ParseDuration(text + "s")
	return wait
}

func (c *Client) hold(route string, wait time.Duration) {
	if wait <= 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds == nil {
		c.holds = map[string]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(c.holds, func(_ string, until time.Time) bool { return until.Before(now) })
	c.holds[route] = now.Add(wait)
}

// ErrTooLarge says that an answer is over its limit.
var ErrTooLarge = errors.New("it is too large")

// Download fetches a file of at most limit bytes.
func (c *Client) Download(ctx context.Context, address, authorization string, limit int64) ([]byte, http.Header, error) {
	status, header, body, err := c.exchange(ctx, Request{Method: http.MethodGet, URL: address, Authorization: authorization, Patience: transferTimeout}, limit)
	if failure := failureFor(status, header); err == nil && failure.Message != "" {
		return nil, nil, failure
	}
	return body, header, err
}

func (c *Client) exchange(ctx context.Context, r Request, limit int64) (status int, _ http.Header, _ []byte, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout+r.Patience)
	defer cancel()
	content, mediaType, err := r.body()
	if err != nil {
		return 0, nil, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, http.MethodPost), r.URL, bytes.NewReader(content))
	if err != nil {
		return 0, nil, nil, fmt.Errorf("the address or token for %s is malformed", c.Name)
	}
	maps.Copy(request.Header, r.Header)
	request.Header.Set("User-Agent", cmp.Or(c.UserAgent, "baihu"))
	for name, value := range map[string]string{"Content-Type": mediaType, "Authorization": r.Authorization} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := c.Dialer.Client().Do(request)
	if err != nil {
		return 0, nil, nil, c.unreachable(err)
	}
	defer response.Body.Close()
	if response.ContentLength > limit {
		return 0, nil, nil, ErrTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return 0, nil, nil, c.unreachable(err)
	}
	if int64(len(body)) > limit {
		return 0, nil, nil, ErrTooLarge
	}
	return response.StatusCode, response.Header, body, nil
}

func (c *Client) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("%s cannot be reached: %w", c.Name, err)
}
