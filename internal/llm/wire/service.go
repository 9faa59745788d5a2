// Package wire is the plumbing that the model protocols share: sending a request, reading a
// stream, naming a failure, and making one service's history acceptable to another.
package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"baihu/internal/hint"
	"baihu/internal/secret"
)

const (
	// stallTimeout is long because a model may think, or a small machine may load one and read
	// the prompt, without sending a byte.
	stallTimeout = 15 * time.Minute
	// replyTimeout ends a reply that trickles for ever. A small machine that writes two tokens a
	// second gets over 40,000 of them out in that time.
	replyTimeout = 6 * time.Hour
	// drainTimeout is how long a reusable connection is worth waiting for.
	drainTimeout = 100 * time.Millisecond

	maxStreamBytes = 128 << 20
	maxEventBytes  = 16 << 20
	maxErrorBytes  = 64 << 10
)

// Service is one model at one address. It must not be copied after first use.
type Service struct {
	// Title names the service in errors.
	Title  string
	URL    *url.URL
	Key    secret.Value
	Client *http.Client
	// KeyAdvice says where the key is set.
	KeyAdvice string
	// Headers are the owner's, and replace any of the same name.
	Headers map[string]*secret.Value

	Model           string
	ReasoningEffort string
	Temperature     *float64
	MaxOutputTokens int
	ContextWindow   int

	objections atomic.Uint32
}

// Origin marks the native data that this service may be sent. It includes the model, because
// behind a router another model is another company.
func (s *Service) Origin() string { return s.URL.Host + s.URL.Path + " " + s.Model }

// Bearer returns the usual authorization header, which is empty if there is no key.
func (s *Service) Bearer() http.Header {
	header := http.Header{}
	if s.Key.IsSet() {
		header.Set("Authorization", "Bearer "+s.Key.Reveal())
	}
	return header
}

// Exchange is one request and the reading of its answer.
type Exchange struct {
	Path   string
	Header http.Header
	// Body builds the request, avoiding what the service has objected to, and may add to Header.
	// Nil means GET.
	Body func(objections Fields) any
	// Negotiable are the fields that Body can do without.
	Negotiable Fields
	Read       func(*bufio.Reader) error
	// Notify, if set, hears that the owner's reasoning effort was not taken.
	Notify func(string)
}

// Do carries out an exchange. If the service objects to a negotiable field it asks again another
// way, and remembers the way that worked.
func (s *Service) Do(ctx context.Context, exchange Exchange) error {
	objections := Fields(s.objections.Load())
	if s.ReasoningEffort == "" {
		exchange.Negotiable &^= Effort
	}
	for {
		err := s.send(ctx, exchange, objections)
		if err == nil {
			known := Fields(s.objections.Or(uint32(objections)))
			if (objections &^ known).Has(Effort) && exchange.Notify != nil {
				exchange.Notify(fmt.Sprintf("%s does not take reasoning_effort = %q, so it is not sent", s.Model, s.ReasoningEffort))
			}
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failure, ok := errors.AsType[*Failure](err)
		if !ok {
			return err
		}
		fresh := failure.objections() & exchange.Negotiable &^ objections
		if fresh == 0 {
			return s.explain(failure)
		}
		objections |= fresh & -fresh // The first alone, as it may be enough.
	}
}

// Fetch decodes the JSON answer to a GET, or to a POST if there is a body.
func (s *Service) Fetch(ctx context.Context, path string, body, into any) error {
	return s.FetchWith(ctx, s.Bearer(), path, body, into)
}

// FetchWith is [Service.Fetch] for a service that takes its key in another header.
func (s *Service) FetchWith(ctx context.Context, header http.Header, path string, body, into any) error {
	exchange := Exchange{Path: path, Header: header, Read: func(r *bufio.Reader) error {
		return Document(r, func(data []byte) error {
			if json.Unmarshal(data, into) != nil {
				return &Failure{Kind: WrongAddress, Message: "its answer is not the expected JSON"}
			}
			return nil
		})
	}}
	if body != nil {
		exchange.Body = func(Fields) any { return body }
	}
	return s.Do(ctx, exchange)
}

func (s *Service) send(ctx context.Context, exchange Exchange, objections Fields) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	request, err := s.request(ctx, exchange, objections)
	if err != nil {
		return fmt.Errorf("cannot build a request for %s: %w", s.Title, err)
	}
	watchdog := time.AfterFunc(stallTimeout, cancel)
	defer watchdog.Stop()

	response, err := s.Client.Do(request)
	if err == nil {
		defer response.Body.Close()
		err = readResponse(response, watchdog, exchange.Read)
	} else {
		err = s.unreachable(err)
	}
	switch {
	case err == nil:
		watchdog.Reset(drainTimeout)
		_, _ = io.CopyN(io.Discard, response.Body, maxErrorBytes)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return &Failure{Kind: Stalled, Message: fmt.Sprintf("it was still unfinished after %.0f hours", replyTimeout.Hours())}
	case ctx.Err() != nil:
		return &Failure{Kind: Stalled, Message: fmt.Sprintf("nothing arrived for %.0f minutes", stallTimeout.Minutes())}
	}
	return err
}

func (s *Service) request(ctx context.Context, exchange Exchange, objections Fields) (*http.Request, error) {
	method, body := http.MethodGet, new(bytes.Buffer)
	if exchange.Body != nil {
		method = http.MethodPost
		encoder := json.NewEncoder(body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(exchange.Body(objections)); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL.JoinPath(exchange.Path).String(), body)
	if err != nil {
		return nil, err
	}
	request.Header = exchange.Header.Clone()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "baihu")
	for name, value := range s.Headers {
		text := value.Reveal()
		// Betas are a list, to which a protocol may have added.
		if ours := request.Header.Get(name); ours != "" && strings.EqualFold(name, "anthropic-beta") {
			text += "," + ours
		}
		request.Header.Set(name, text)
	}
	return request, nil
}

func (s *Service) unreachable(err error) error {
	// The wrapper only repeats the URL, whose query may hold a credential.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	var guard interface{ Permanent() bool }
	if errors.As(err, &guard) && guard.Permanent() {
		return err
	}
	return &Failure{Kind: Unreachable, Message: err.Error(), advice: hint.Of(err)}
}

func readResponse(response *http.Response, watchdog *time.Timer, read func(*bufio.Reader) error) error {
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		return statusFailure(response.StatusCode, response.Header, body)
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return &Failure{Kind: WrongAddress, Message: "it answered with a web page"}
	}
	return read(bufio.NewReader(&watchedBody{body: response.Body, watchdog: watchdog}))
}

// watchedBody bounds the size of a response and the silences within it.
type watchedBody struct {
	body     io.Reader
	watchdog *time.Timer
	total    int
}

func (w *watchedBody) Read(p []byte) (int, error) {
	if w.total > maxStreamBytes {
		return 0, tooLarge(maxStreamBytes)
	}
	w.watchdog.Reset(stallTimeout)
	n, err := w.body.Read(p)
	w.total += n
	if err != nil && !errors.Is(err, io.EOF) {
		err = &Failure{Kind: Interrupted, Message: "the connection broke: " + err.Error()}
	}
	return n, err
}
