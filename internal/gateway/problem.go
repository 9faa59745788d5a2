package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"baihu/internal/agent"
	"baihu/internal/checkpoint"
	"baihu/internal/hint"
	"baihu/internal/inbox"
	"baihu/internal/store"
)

// problem is an error that is meant for the client. Any other is logged, and the client gets a 500.
type problem struct {
	status        int
	code, message string
}

func (p problem) Error() string { return p.message }

func badRequest(format string, args ...any) error {
	return problem{http.StatusBadRequest, "invalid_request", fmt.Sprintf(format, args...)}
}

func missing(thing string) error {
	return problem{http.StatusNotFound, "not_found", "there is no such " + thing}
}

// configProblem explains why a token could not be added or removed. It is for the owner's eyes only.
func (g *Gateway) configProblem(consequence string, err error) error {
	a, release := g.daemon.App()
	defer release()
	cause := a.Redactor.Redact(strings.TrimSpace(err.Error() + "\n" + hint.Of(err)))
	return problem{http.StatusServiceUnavailable, "config_unusable", "config.toml cannot be updated, so " + consequence + ": " + cause}
}

func problemOf(err error) (_ problem, known bool) {
	if failure, ok := errors.AsType[*inbox.Failure](err); ok {
		status := map[inbox.FailureCode]int{
			inbox.Stopped: http.StatusConflict, inbox.OverBudget: http.StatusTooManyRequests,
			inbox.TooLong: http.StatusBadRequest, inbox.ModelFailed: http.StatusBadGateway,
		}[failure.Code]
		return problem{cmp.Or(status, http.StatusInternalServerError), string(failure.Code), failure.Error()}, true
	}
	for _, kind := range []struct {
		err    error
		status int
		code   string
	}{
		{inbox.ErrConversationFull, http.StatusTooManyRequests, "queue_full"},
		{inbox.ErrFull, http.StatusServiceUnavailable, "overloaded"},
		{agent.ErrShutdown, http.StatusServiceUnavailable, "shutting_down"},
		{context.Canceled, http.StatusBadRequest, "hung_up"},
		{inbox.ErrKeyReused, http.StatusUnprocessableEntity, "idempotency_key_reused"},
		{inbox.ErrNoApproval, http.StatusNotFound, "not_found"},
		{checkpoint.ErrNoChange, http.StatusNotFound, "not_found"},
		{checkpoint.ErrBusy, http.StatusConflict, "workspace_busy"},
		{store.ErrBadTitle, http.StatusBadRequest, "invalid_request"},
		{inbox.ErrBadAnswer, http.StatusBadRequest, "invalid_request"},
	} {
		if errors.Is(err, kind.err) {
			return problem{kind.status, kind.code, err.Error()}, true
		}
	}
	return errors.AsType[problem](err)
}

// errorBody has the shape of OpenAI's errors, on every route.
type errorBody struct {
	Error struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	} `json:"error"`
}

func (p problem) body() (body errorBody) {
	body.Error.Message, body.Error.Code, body.Error.Type = p.message, p.code, "invalid_request_error"
	switch {
	case p.status == http.StatusTooManyRequests:
		body.Error.Type = "rate_limit_error"
	case p.status >= http.StatusInternalServerError:
		body.Error.Type = "server_error"
	}
	return body
}

func (g *Gateway) explain(x *exchange, err error) problem {
	p, known := problemOf(err)
	if !known {
		g.log.Error("a request failed", "route", x.r.Pattern, "error", err)
		p = problem{http.StatusInternalServerError, "internal_error", "baihu could not handle the request; its log says why"}
		if x.client != "" && errors.Is(err, store.ErrDiskFull) {
			p = problem{http.StatusInsufficientStorage, "disk_full", "baihu's disk is full; free some space and try again"}
		}
	}
	return p
}

func (g *Gateway) fail(x *exchange, err error) {
	p, header := g.explain(x, err), x.w.Header()
	if x.client == "" || p.status == http.StatusRequestEntityTooLarge || p == errBusy || p == errTooSlow {
		header.Set("Connection", "close")
	}
	mayRetry := p.status == http.StatusServiceUnavailable || p.status == http.StatusTooManyRequests
	if mayRetry && header.Get("Retry-After") == "" && header.Get(shouldRetry) == "" {
		header.Set("Retry-After", "1")
	}
	_ = x.send(p.status, p.body()) // The client may have gone.
}

// shouldRetry is the header by which OpenAI's clients are told not to send a request again.
const shouldRetry = "X-Should-Retry"

// keyPrefix keeps the idempotency keys of each client and route apart.
func (x *exchange) keyPrefix(path string) string { return "http " + x.client + " " + path + " " }

// submit stores a message. From then on a retry would run it twice, so clients are told not to.
func (g *Gateway) submit(x *exchange, request inbox.Request, body []byte) (id int64, repeat bool, err error) {
	var key inbox.Key
	if name := x.r.Header.Get("Idempotency-Key"); len(name) > maxNameBytes {
		return 0, false, badRequest("Idempotency-Key is longer than %d bytes", maxNameBytes)
	} else if name != "" {
		key = inbox.Key{Name: x.keyPrefix(x.r.URL.Path) + name, Content: body}
	}
	if id, repeat, err = g.inbox.Submit(request, key); err == nil {
		x.w.Header().Set(shouldRetry, "false")
	}
	return id, repeat, err
}
