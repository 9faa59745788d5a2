package keyring

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"baihu/internal/secret"
)

// ErrUnreadable says that a response was withheld, since a secret in it could not have been found.
var ErrUnreadable = errors.New("the answer is packed in a way that baihu cannot search for the secret")

// Send passes the request on with the values in place, and returns the response without them.
func (q *Request) Send(next http.RoundTripper) (*http.Response, error) {
	header, echoes := q.out.Header, q.echoes()
	if len(q.Exchange.Secrets) > 0 {
		header.Del("Range") // A part of an echoed secret would not be recognised.
	}
	wantsGzip := strings.Contains(header.Get("Accept-Encoding"), "gzip") && header.Get("Range") == ""
	if header.Set("Accept-Encoding", "identity"); wantsGzip {
		header.Set("Accept-Encoding", "gzip")
	}
	got, err := next.RoundTrip(q.out)
	if err != nil {
		// It may quote what the server said.
		if text := echoes.Redact(err.Error()); text != err.Error() {
			err = errors.New(text)
		}
		return nil, err
	}
	// A copy, so that the trailers never reach it.
	response := &http.Response{StatusCode: got.StatusCode, Header: http.Header{}, ContentLength: got.ContentLength, Body: got.Body}
	for name, values := range got.Header {
		// A session would be a credential that the command holds.
		if name == "Set-Cookie" || name == "Alt-Svc" || echoes.Redact(name) != name {
			continue
		}
		for _, value := range values {
			response.Header.Add(name, echoes.Redact(value))
		}
	}
	if got.Body == http.NoBody {
		return response, nil
	}
	var body io.Reader = got.Body
	switch encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(body)
	default:
		err = fmt.Errorf("%w (Content-Encoding: %.40s)", ErrUnreadable, encoding)
	}
	if err != nil {
		got.Body.Close()
		return nil, err
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	response.ContentLength, response.Body = -1, newRedactedBody(body, got.Body, echoes)
	return response, nil
}

// redactedBody holds back only the bytes that could begin a secret.
type redactedBody struct {
	io.Closer
	from    io.Reader
	through io.WriteCloser
	ready   bytes.Buffer
	err     error
}

func newRedactedBody(from io.Reader, closer io.Closer, echoes *secret.Redactor) io.ReadCloser {
	b := &redactedBody{Closer: closer, from: from}
	b.through = echoes.Writer(&b.ready)
	return b
}

func (b *redactedBody) Read(p []byte) (int, error) {
	for b.ready.Len() == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.from.Read(p)
		// Writing to a buffer cannot fail. What is held back at a broken end may be most of a secret.
		if _, _ = b.through.Write(p[:n]); errors.Is(b.err, io.EOF) {
			b.through.Close()
		}
	}
	if b.ready.Len() == 0 {
		return 0, b.err
	}
	return b.ready.Read(p)
}
