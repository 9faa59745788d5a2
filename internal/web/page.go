// Package web turns web responses into text for a model, and speaks to search services. It decides
// nothing: the gate says which requests are made.
package web

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// MaxBytes is how much of a response is read, counted after decompression.
const MaxBytes = 5 << 20

// UserAgent names baihu to servers.
const UserAgent = "Mozilla/5.0 (compatible; baihu)"

// Read returns a response's body as text. One that is too long or breaks off ends with a note that says
// so. If readable is set, HTML becomes Markdown. redact also comes first, since Markdown's entities would disguise a secret.
func Read(response *http.Response, readable bool, redact func(string) string) (string, error) {
	const sniffed = 1024
	body, err := io.ReadAll(io.LimitReader(response.Body, sniffed))
	contentType := cmp.Or(response.Header.Get("Content-Type"), strings.TrimSuffix(http.DetectContentType(body), "; charset=utf-8"))
	mediaType, _, _ := mime.ParseMediaType(contentType)
	if len(body) > 0 && !strings.HasPrefix(http.DetectContentType(body), "text/") && (bytes.IndexByte(body, 0) >= 0 || !strings.HasPrefix(mediaType, "text/")) {
		return "", fmt.Errorf("the response is binary (%.100s), not text", contentType)
	}
	if err == nil {
		var rest []byte
		rest, err = io.ReadAll(io.LimitReader(response.Body, int64(MaxBytes+1-len(body))))
		body = append(body, rest...)
	}
	var note string
	switch {
	case len(body) > MaxBytes:
		body, note = body[:MaxBytes], fmt.Sprintf("\n[the response goes on; only its first %d MiB were read]", MaxBytes>>20)
	case err != nil && len(body) == 0:
		return "", err
	case err != nil:
		note = fmt.Sprintf("\n[the response broke off here: %v]", err)
	}
	whole := body
	if note != "" { // The cut may have split a character.
		whole = bytes.TrimRightFunc(body, func(r rune) bool { return r == utf8.RuneError })
	}
	// The library looks at the first kilobyte only, and so takes UTF-8 that starts with ASCII for Latin-1.
	if encoding, _, certain := charset.DetermineEncoding(body, contentType); certain || !utf8.Valid(whole) {
		if body, err = encoding.NewDecoder().Bytes(body); err != nil {
			return "", err
		}
	}
	text := redact(strings.TrimPrefix(strings.ToValidUTF8(string(body), "\uFFFD"), "\uFEFF"))
	if readable && (mediaType == "text/html" || mediaType == "application/xhtml+xml") {
		if text, err = markdown(text, response.Request.URL); err != nil {
			return "", fmt.Errorf("the page cannot be read as HTML: %w", err)
		}
	}
	return redact(text) + note, nil
}
