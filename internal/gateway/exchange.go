package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strconv"
	"time"
	"unicode/utf8"

	"baihu/internal/app"
	"baihu/internal/authority"
	"baihu/internal/store"
)

const (
	maxBodyBytes = 64 << 20
	// maxHeldBodyBytes bounds the bodies of all requests together.
	maxHeldBodyBytes = 512 << 20
	// A body gets bodyGrace, and a second more for each slowestRate bytes that arrive.
	bodyGrace   = 10 * time.Second
	slowestRate = 8 << 10
	// writeTimeout is how long a client can leave a piece of the response unread.
	writeTimeout = 30 * time.Second
	writePiece   = 256 << 10
	// keepAliveInterval keeps proxies from closing a stream that is quiet.
	keepAliveInterval = 15 * time.Second
)

// exchange is one request and its response.
type exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	access  *Access
	// client is the ID of the request's token, or "".
	client string
	// status is 0 until the response has begun.
	status   int
	reserved int64
}

var (
	errTooSlow = problem{http.StatusRequestTimeout, "request_timeout", "the request came too slowly"}
	errBusy    = problem{http.StatusServiceUnavailable, "overloaded", "too many large requests are being handled; try again shortly"}
)

func tooLarge(limit int64) error {
	return problem{http.StatusRequestEntityTooLarge, "request_too_large", fmt.Sprintf("the body is larger than %d MiB", limit>>20)}
}

// readBody takes memory only as bytes arrive, whatever length was announced.
func (g *Gateway) readBody(x *exchange, limit int64) ([]byte, error) {
	if x.r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	var body bytes.Buffer
	for started := time.Now(); ; {
		_ = x.control.SetReadDeadline(started.Add(bodyGrace + time.Duration(body.Len()/slowestRate)*time.Second))
		n, err := io.CopyN(&body, x.r.Body, slowestRate)
		x.reserved += n
		held := g.bodyBytes.Add(n)
		switch {
		case int64(body.Len()) > limit:
			return nil, tooLarge(limit)
		case held > maxHeldBodyBytes:
			return nil, errBusy
		case errors.Is(err, io.EOF):
			return body.Bytes(), x.control.SetReadDeadline(time.Time{})
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, errTooSlow
		case err != nil:
			return nil, badRequest("the body could not be read: %v", err)
		}
	}
}

// readJSON also returns the body as it came.
func (g *Gateway) readJSON(x *exchange, into any) ([]byte, error) {
	body, err := g.readBody(x, maxBodyBytes)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(body) {
		return nil, badRequest("the body is not UTF-8")
	}
	err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), into)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrongType.Field == "" {
		return nil, badRequest("the body must be a JSON object, not %s", wrongType.Value)
	} else if ok {
		return nil, badRequest("%q cannot be a JSON %s", wrongType.Field, wrongType.Value)
	} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, badRequest("the body is not valid JSON: %v, at byte %d", err, syntax.Offset)
	} else if err != nil {
		return nil, badRequest("%v", err)
	}
	return body, nil
}

func (x *exchange) origin(route string) authority.Origin {
	return authority.Origin{From: authority.Sender{Route: route, ID: x.client}}
}

// administer records a change that the client is about to make.
func (x *exchange) administer(db *store.Store, what, target string) error {
	return app.Administer(x.r.Context(), db, x.access.Config.Home, x.origin(authority.API), what, target)
}

// number reads an optional whole number from the query.
func (x *exchange) number(name string, fallback, most int64) (int64, error) {
	text := x.r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, badRequest("%s must be a whole number from 0 to %d", name, most)
	}
	return n, nil
}

// page reads skip and limit from the query.
func (x *exchange) page() (skip, limit int, _ error) {
	first, skipErr := x.number("skip", 0, math.MaxInt32)
	count, limitErr := x.number("limit", usualPage, largestPage)
	return int(first), int(count), errors.Join(skipErr, limitErr)
}

// id reads a number from the path. It is -1, which nothing has, if that is no number.
func (x *exchange) id(name string) int64 {
	id, err := strconv.ParseInt(x.r.PathValue(name), 10, 64)
	if err != nil {
		return -1
	}
	return id
}

// sendList answers with a named list, unless it could not be read.
func sendList[T any](x *exchange, name string, items []T, err error) error {
	if err != nil {
		return err
	}
	return x.send(http.StatusOK, map[string][]T{name: append([]T{}, items...)})
}

// removed answers a DELETE, unless it failed.
func (x *exchange) removed(err error) error {
	if err != nil {
		return err
	}
	return x.send(http.StatusOK, map[string]bool{"removed": true})
}

// done answers a change that has nothing to report, unless it failed.
func (x *exchange) done(err error) error {
	if err != nil {
		return err
	}
	return x.send(http.StatusOK, struct{}{})
}

func (x *exchange) begin(status int, contentType string) {
	x.w.Header().Set("Content-Type", contentType)
	x.w.WriteHeader(status)
	x.status = status
}

func (x *exchange) Write(data []byte) (int, error) {
	for written := 0; written < len(data); written += writePiece {
		_ = x.control.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := x.w.Write(data[written:min(written+writePiece, len(data))]); err != nil {
			return written, err
		}
	}
	return len(data), nil
}

func (x *exchange) send(status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	x.begin(status, "application/json")
	_, err = x.Write(body)
	return err
}

// event writes a server-sent event, starting the stream if need be. name and id may be "".
func (x *exchange) event(name, id string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var fields string
	if name != "" {
		fields = "event: " + name + "\n"
	}
	if id != "" {
		fields += "id: " + id + "\n"
	}
	return x.stream(fields + "data: " + string(data) + "\n\n")
}

func (x *exchange) stream(text string) error {
	if x.status == 0 {
		x.w.Header().Set("X-Accel-Buffering", "no")
		x.begin(http.StatusOK, "text/event-stream")
	}
	_, err := x.Write([]byte(text))
	return err
}
