// Package web turns web responses into text for a model, and speaks to search services. It decides
// nothing: the gate says which requests are made.
package web

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"compress/zlib"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"baihu/internal/document"
	"baihu/internal/llm"
)

// MaxBytes is how much of a response is read as text, and MaxFileBytes how much as a file. Both count after decompression.
const (
	MaxBytes     = 5 << 20
	MaxFileBytes = 64 << 20
)

// UserAgent names baihu to servers.
const UserAgent = "Mozilla/5.0 (compatible; baihu)"

// Page is a response.
type Page struct {
	// URL is where it came from, after redirects.
	URL    *url.URL
	Status int
	Header http.Header
	Text   string
	// File, in place of Text, is a document, a picture or a download. Nothing in it is redacted.
	File []byte
	// Items are the links of a feed's items.
	Items []string
	// NeedsScripts is set for a page that has scripts and next to no text.
	NeedsScripts bool
	// refresh is where the page sends its reader on to at once, or nil.
	refresh *url.URL
}

// StatusLine names the status.
func (p Page) StatusLine() string {
	return fmt.Sprintf("HTTP %d %s\n", p.Status, http.StatusText(p.Status))
}

// Form says how to read a response.
type Form struct {
	// Readable turns HTML and feeds into Markdown, and takes documents and pictures.
	Readable bool
	// Download takes a successful response as a file, whatever it is.
	Download bool
	// Encoding, unless it is "", overrides the one that the response declares.
	Encoding string
}

// Read returns a response, which has its status even with an error. Text that is too long or breaks off ends with a note
// that says so. redact also comes first, since Markdown's entities would disguise a secret.
func Read(response *http.Response, form Form, redact func(string) string) (Page, error) {
	page := Page{URL: response.Request.URL, Status: response.StatusCode, Header: response.Header}
	stream, err := inflated(response)
	if err != nil {
		return page, err
	}
	head, err := io.ReadAll(io.LimitReader(stream, document.HeadBytes))
	sniffed := http.DetectContentType(head)
	contentType := cmp.Or(response.Header.Get("Content-Type"), strings.TrimSuffix(sniffed, "; charset=utf-8"))
	mediaType, _, _ := mime.ParseMediaType(contentType)
	if err == nil {
		stream = io.MultiReader(bytes.NewReader(head), stream)
	} else {
		stream = io.MultiReader(bytes.NewReader(head), failing{err})
	}
	_, isPicture := llm.ImageOf(head)
	switch {
	case form.Download && page.Status/100 == 2, form.Readable && (isPicture || document.Is(head)):
		page.File, err = readFile(stream, response.ContentLength)
		return page, err
	case len(head) > 0 && !strings.HasPrefix(sniffed, "text/") && (bytes.IndexByte(head, 0) >= 0 || !strings.HasPrefix(mediaType, "text/")):
		return page, fmt.Errorf("the response is binary (%.100s), not text; web_fetch can save it", contentType)
	}
	text, note, err := readText(stream, contentType, form.Encoding)
	if err != nil {
		return page, err
	}
	text = redact(text)
	feed := ParseFeed(text, page.URL)
	switch page.Items = feed.Links(); {
	case form.Readable && len(feed.items) > 0:
		text = feed.markdown()
	case form.Readable && (mediaType == "text/html" || mediaType == "application/xhtml+xml"):
		if text, err = page.markdown(text); err != nil {
			return page, fmt.Errorf("the page cannot be read as HTML: %w", err)
		}
	}
	page.Text = redact(text) + note
	return page, nil
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// inflated undoes what a server compressed unasked. The client has undone gzip.
func inflated(response *http.Response) (io.Reader, error) {
	if !strings.EqualFold(response.Header.Get("Content-Encoding"), "deflate") {
		return response.Body, nil
	}
	// Some servers leave zlib's header out.
	body := bufio.NewReader(response.Body)
	if header, _ := body.Peek(2); len(header) == 2 && header[0]&0x0f == 8 && (int(header[0])<<8|int(header[1]))%31 == 0 {
		return zlib.NewReader(body)
	}
	return flate.NewReader(body), nil
}

func readFile(stream io.Reader, declared int64) (data []byte, err error) {
	if declared <= MaxFileBytes {
		data, err = io.ReadAll(io.LimitReader(stream, MaxFileBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("the file broke off after %d bytes: %w", len(data), err)
	} else if declared > MaxFileBytes || len(data) > MaxFileBytes {
		return nil, fmt.Errorf("the file is over %d MiB, which is the most", MaxFileBytes>>20)
	}
	return data, nil
}

func readText(stream io.Reader, contentType, encoding string) (text, note string, _ error) {
	body, err := io.ReadAll(io.LimitReader(stream, MaxBytes+1))
	switch {
	case len(body) > MaxBytes:
		body, note = body[:MaxBytes], fmt.Sprintf("\n[the response goes on; only its first %d MiB were read]", MaxBytes>>20)
	case err != nil && len(body) == 0:
		return "", "", err
	case err != nil:
		note = fmt.Sprintf("\n[the response broke off here: %v]", err)
	}
	text, guess, err := decode(body, note != "", contentType, encoding)
	if guess != "" {
		note += fmt.Sprintf("\n[the page is not UTF-8 and names no other encoding; %s is a guess, and encoding can name another]", guess)
	}
	return text, note, err
}
