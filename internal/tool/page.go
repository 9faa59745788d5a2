package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"baihu/internal/safetext"
)

// ReadPage returns some lines of a file, and says how to get the next. offset counts lines from 1, limit may
// be 0 for as many as fit, and column is how many bytes of the first to skip.
func ReadPage(ctx context.Context, env Env, file io.Reader, offset, limit, column int) (string, error) {
	p := &page{first: max(offset, 1), lines: limit, skip: column, maxBytes: env.MaxBytes, line: 1}
	if err := CopyText(ctx, env, p, file); err != nil && !errors.Is(err, ErrEnough) {
		return "", err
	}
	return p.finish(column)
}

// ErrEnough is how a writer stops [CopyText] early.
var ErrEnough = errors.New("enough")

type readBuffer [32 << 10]byte

// readBuffers spares a search of many small files a new buffer for each.
var readBuffers sync.Pool

// CopyText streams a file as UTF-8. Secrets are redacted before anything is cut or matched, so that
// no page shows half of one and no search can guess one.
func CopyText(ctx context.Context, env Env, to io.Writer, file io.Reader) error {
	redacted := env.Redactor.Writer(to)
	text := transform.NewWriter(redacted, unicode.BOMOverride(transform.Nop))
	buffer, reused := readBuffers.Get().(*readBuffer)
	if !reused {
		buffer = new(readBuffer)
	}
	defer readBuffers.Put(buffer)
	for ctx.Err() == nil {
		n, readErr := file.Read(buffer[:])
		if _, err := text.Write(buffer[:n]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			if err := text.Close(); err != nil {
				return err
			}
			return redacted.Close()
		} else if readErr != nil {
			return readErr
		}
	}
	return context.Cause(ctx)
}

// page collects a range of lines from a stream.
type page struct {
	first, lines, skip, maxBytes int

	text []byte
	// line is the number of the line that the next byte is in.
	line    int
	midLine bool
	more    bool
}

func (p *page) Write(chunk []byte) (int, error) {
	if breaks := bytes.Count(chunk, []byte("\n")); p.line+breaks < p.first && len(chunk) > 0 {
		p.line, p.midLine = p.line+breaks, chunk[len(chunk)-1] != '\n'
		return len(chunk), nil
	}
	for piece := range bytes.Lines(chunk) {
		p.midLine = piece[len(piece)-1] != '\n'
		if p.line == p.first {
			skipped := min(p.skip, len(bytes.TrimSuffix(piece, []byte("\n"))))
			piece, p.skip = piece[skipped:], p.skip-skipped
		}
		if p.line >= p.first {
			if p.more = p.lines > 0 && p.line-p.first >= p.lines || len(p.text) > p.maxBytes; p.more {
				return 0, ErrEnough
			}
			p.text = append(p.text, piece...)
		}
		if !p.midLine {
			p.line++
		}
	}
	return len(chunk), nil
}

func (p *page) finish(column int) (string, error) {
	switch lines := p.line - 1; {
	case bytes.IndexByte(p.text, 0) >= 0:
		return "", errors.New("it is a binary file, not text")
	case len(p.text) == 0 && p.line == p.first && p.midLine:
		return "", fmt.Errorf("line %d has only %d bytes", p.first, column-p.skip)
	case len(p.text) == 0 && p.first == 1:
		return "[the file is empty]", nil
	case len(p.text) == 0:
		if p.midLine {
			lines++
		}
		return "", fmt.Errorf("it has only %d lines", lines)
	}
	text, note := p.text, ""
	if len(text) > p.maxBytes {
		p.more, text = true, text[:bytes.LastIndexByte(text[:p.maxBytes], '\n')+1]
	}
	if next := p.first + bytes.Count(text, []byte("\n")); len(text) == 0 {
		end := len(safetext.Clip(p.text, p.maxBytes))
		text, note = p.text[:end], fmt.Sprintf("\n[line %d goes on; continue with offset %d, column %d]", next, next, column+end)
	} else if p.more {
		note = fmt.Sprintf("[lines %d to %d; continue with offset %d]", p.first, next-1, next)
	}
	if !utf8.Valid(text) {
		note += fmt.Sprintf("\n[the file is not UTF-8; the bytes that are not show as \uFFFD. Give its encoding, which may be %q]", safetext.GuessEncoding(text))
	}
	return strings.ToValidUTF8(string(text), "\uFFFD") + note, nil
}
