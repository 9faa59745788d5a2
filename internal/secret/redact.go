package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const (
	shortestCredential = 8
	// streamChunk bounds a Writer's memory, however large one write is.
	streamChunk = 32 << 10
)

// Redactor replaces known credentials with Placeholder. A nil Redactor redacts nothing.
// It is safe for concurrent use.
type Redactor struct {
	// A function for the same reason as in Value.
	needles func() [][]byte
}

// NewRedactor returns a Redactor for values. It ignores the dummy keys that local model servers are
// given, since hiding those would only mangle ordinary text.
func NewRedactor(values ...Value) *Redactor {
	var needles [][]byte
	for _, value := range values {
		if plain := strings.TrimSpace(value.Reveal()); !isDummy(plain) {
			needles = append(needles, []byte(plain))
		}
	}
	return redactorOf(needles)
}

// NewEchoRedactor is for what a server that was sent values may say back. It hides them however short they
// are, and also as they look in a URL, in JSON and within Base64.
func NewEchoRedactor(values ...Value) *Redactor {
	var needles [][]byte
	for _, value := range values {
		plain := value.Reveal()
		if plain == "" {
			continue
		}
		quoted, _ := json.Marshal(plain)
		inJSON := string(quoted[1 : len(quoted)-1])
		for _, form := range []string{plain, url.QueryEscape(plain), url.PathEscape(plain), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)} {
			needles = append(needles, []byte(form))
		}
		for offset := range 3 {
			for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
				// Only the characters that depend on nothing before or after the value.
				encoded := encoding.EncodeToString(append(make([]byte, offset), plain...))
				if first, end := (offset*8+5)/6, (offset+len(plain))*8/6; end-first >= shortestCredential {
					needles = append(needles, []byte(encoded[first:end]))
				}
			}
		}
	}
	return redactorOf(needles)
}

func redactorOf(needles [][]byte) *Redactor {
	slices.SortFunc(needles, bytes.Compare)
	needles = slices.CompactFunc(needles, bytes.Equal)
	return &Redactor{func() [][]byte { return needles }}
}

func isDummy(plain string) bool {
	switch strings.ToLower(plain) {
	case "lm-studio", "lmstudio", "not-needed", "anything", "placeholder", "password":
		return true
	}
	return len(plain) < shortestCredential
}

func (r *Redactor) known() [][]byte {
	if r == nil || r.needles == nil {
		return nil
	}
	return r.needles()
}

// Redact returns text without the known credentials. Overlapping ones share one Placeholder.
func (r *Redactor) Redact(text string) string {
	needles := r.known()
	if !slices.ContainsFunc(needles, func(n []byte) bool { return strings.Contains(text, string(n)) }) {
		return text
	}
	redacted, _ := appendRedacted(nil, []byte(text), needles, 0, len(text))
	return string(redacted)
}

// appendRedacted appends text[:limit] to out, hiding each needle that starts before limit.
// The first done bytes are already dealt with. It returns how many are now, which may exceed limit.
func appendRedacted(out, text []byte, needles [][]byte, done, limit int) ([]byte, int) {
	find := func(needle []byte, from int) int {
		if at := bytes.Index(text[from:], needle); at >= 0 {
			return from + at
		}
		return len(text)
	}
	next := make([]int, 0, 16)
	for _, needle := range needles {
		next = append(next, find(needle, 0))
	}
	for len(next) > 0 {
		start := slices.Min(next)
		if start >= limit {
			break
		}
		if start >= done {
			out = append(append(out, text[done:start]...), Placeholder...)
		}
		i := slices.Index(next, start)
		done = max(done, start+len(needles[i]))
		next[i] = find(needles[i], start+1)
	}
	if done < limit {
		return append(out, text[done:limit]...), limit
	}
	return out, done
}

// Writer returns a writer that passes on to w what Redact would make of everything written to it.
// It holds back only bytes that could begin a credential. Close passes those on, and leaves w open.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser {
	return &redactingWriter{redactor: r, to: w}
}

type redactingWriter struct {
	redactor *Redactor
	to       io.Writer

	mu   sync.Mutex
	held []byte
	// hidden counts the leading bytes of held that an earlier Placeholder already stands for.
	hidden int
	out    []byte
}

func (w *redactingWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	needles := w.redactor.known()
	if len(needles) == 0 {
		return w.to.Write(p)
	}
	written := 0
	for chunk := range slices.Chunk(p, streamChunk) {
		w.held = append(w.held, chunk...)
		if err := w.release(unfinishedAt(w.held, needles)); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

func (w *redactingWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.release(len(w.held))
}

func (w *redactingWriter) release(count int) error {
	var done int
	w.out, done = appendRedacted(w.out[:0], w.held, w.redactor.known(), w.hidden, count)
	w.hidden = done - count
	w.held = slices.Delete(w.held, 0, count)
	if len(w.out) == 0 {
		return nil
	}
	_, err := w.to.Write(w.out)
	return err
}

// unfinishedAt returns where the longest tail of text starts that more bytes could make a needle.
func unfinishedAt(text []byte, needles [][]byte) int {
	earliest := len(text)
	for _, needle := range needles {
		for at := max(0, len(text)-len(needle)+1); at < earliest; at++ {
			if text[at] == needle[0] && bytes.HasPrefix(needle, text[at:]) {
				earliest = at
			}
		}
	}
	return earliest
}
