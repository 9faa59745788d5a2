package filesearch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"baihu/internal/secret"
	"baihu/internal/tool"
)

const (
	// A longer line is searched in pieces of this size, which overlap by lineOverlapBytes.
	maxLineBytes     = 1 << 20
	lineOverlapBytes = 4 << 10
	// shownLineBytes is how much of a matching line is shown.
	shownLineBytes = 300
)

// grep searches one stream after another, line by line.
type grep struct {
	env     tool.Env
	pattern *regexp.Regexp
	sieve   sieve
	// skims is set if a file with no shape of the sieve has none once its secrets are redacted either. Only then
	// can a look at the bare file decide anything, or the result would tell whether a guess at a secret was right.
	skims  bool
	buffer [64 << 10]byte

	name    string
	line    int
	pending []byte
	// found are the file's lines as shown, and room how many more bytes could be.
	found []string
	room  int
}

func newGrep(env tool.Env, pattern *regexp.Regexp, s sieve) *grep {
	return &grep{env: env, pattern: pattern, sieve: s, skims: !s.mayTouch(secret.Placeholder)}
}

func (g *grep) search(ctx context.Context, name string, file io.ReadSeeker) []string {
	g.name, g.line, g.pending, g.found, g.room = name, 1, g.pending[:0], nil, g.env.MaxBytes
	if g.skims && !g.skim(ctx, file) {
		return nil
	}
	_, err := file.Seek(0, io.SeekStart)
	if err == nil {
		err = tool.CopyText(ctx, g.env, g, file)
	}
	if err == nil {
		err = g.match(g.pending)
	}
	if err != nil && !errors.Is(err, tool.ErrEnough) {
		return append(g.found, unsearched(name, err))
	}
	return g.found
}

func unsearched(name string, err error) string {
	return fmt.Sprintf("[%s could not be searched: %v]", name, err)
}

// skim reports whether a file has to be read as text.
func (g *grep) skim(ctx context.Context, file io.Reader) bool {
	const overlap = 2 * maxShapeBytes
	for kept := 0; ctx.Err() == nil; {
		n, err := file.Read(g.buffer[kept:])
		text := g.buffer[:kept+n]
		isUTF16 := kept == 0 && (bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")))
		switch {
		case err != nil:
			return !errors.Is(err, io.EOF)
		case isUTF16 || g.sieve.mayMatch(text):
			return true
		case bytes.IndexByte(text, 0) >= 0:
			return false
		}
		kept = copy(g.buffer[:], text[max(0, len(text)-overlap):])
	}
	return false
}

func (g *grep) Write(chunk []byte) (int, error) {
	if bytes.IndexByte(chunk, 0) >= 0 {
		return 0, tool.ErrEnough
	}
	g.pending = append(g.pending, chunk...)
	done, keep := 0, 0
	if last := bytes.LastIndexByte(chunk, '\n'); last >= 0 {
		done = len(g.pending) - len(chunk) + last + 1
	} else if len(g.pending) > maxLineBytes {
		done, keep = len(g.pending), lineOverlapBytes
	} else {
		return len(chunk), nil
	}
	err := g.match(g.pending[:done])
	g.pending = g.pending[:copy(g.pending, g.pending[done-keep:])]
	return len(chunk), err
}

func (g *grep) match(text []byte) error {
	number := g.line
	g.line += bytes.Count(text, []byte("\n"))
	if !g.sieve.mayMatch(text) {
		return nil
	}
	for line := range bytes.Lines(text) {
		line = bytes.TrimRight(line, "\r\n")
		if at := g.find(line); at != nil {
			shown := fmt.Sprintf("%s:%d: %s", g.name, number, excerpt(line, at[0]))
			if g.found, g.room = append(g.found, shown), g.room-len(shown); g.room < 0 {
				return tool.ErrEnough
			}
		}
		number++
	}
	return nil
}

func (g *grep) find(line []byte) []int {
	if !g.sieve.mayMatch(line) {
		return nil
	}
	return g.pattern.FindIndex(line)
}

func excerpt(line []byte, at int) string {
	if len(line) <= shownLineBytes {
		return string(line)
	}
	start := max(0, at-shownLineBytes/3)
	return "…" + string(line[start:min(len(line), start+shownLineBytes)]) + "…"
}
