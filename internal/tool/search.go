package tool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"baihu/internal/workspace"
)

func searchTool() Tool {
	return define[searchCall]("file_search",
		"Find lines that match a regular expression (RE2; start with (?i) to ignore case) in a file or folder. "+
			"Leaves out binary files, and what git ignores unless path names it.",
		`"pattern":{"type":"string"},"path":{"type":"string"},"glob":{"type":"string","description":"Only files that match, such as *.go"}`,
		"pattern")
}

type searchCall struct {
	observing
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Glob    string `json:"glob"`
}

func (c *searchCall) Summary() string { return c.Pattern + " in " + cmp.Or(c.Path, ".") }

func (c *searchCall) Run(ctx context.Context, env Env) (Result, error) {
	pattern, err := regexp.Compile(c.Pattern)
	if err != nil {
		return Result{}, fmt.Errorf("%w; put \\ before a character that is meant literally", err)
	}
	matches, err := globMatcher(c.Path, c.Glob)
	if err != nil {
		return Result{}, err
	}
	g := &grep{pattern: pattern, sieve: newSieve(c.Pattern), out: listing{maxBytes: env.MaxBytes}}
	err = env.Walk(ctx, "file_search", cmp.Or(c.Path, "."), true, func(entry workspace.Entry) error {
		if !entry.Info.Mode().IsRegular() || !matches(entry.Path) {
			return nil
		}
		err := g.search(ctx, env, entry)
		if err == nil || errors.Is(err, errEnough) {
			return nil
		} else if ctx.Err() != nil || errors.Is(err, fs.SkipAll) {
			return err
		}
		return g.out.add(fmt.Sprintf("[%s could not be searched: %v]", entry.Path, err))
	})
	if err != nil {
		return Result{}, err
	}
	return g.out.result("no matches"), nil
}

const (
	// A longer line is searched in pieces of this size, which overlap by lineOverlapBytes.
	maxLineBytes     = 1 << 20
	lineOverlapBytes = 4 << 10
	// shownLineBytes is how much of a matching line is shown.
	shownLineBytes = 300
)

// grep searches a stream line by line.
type grep struct {
	pattern *regexp.Regexp
	sieve   *sieve
	out     listing

	name    string
	line    int
	pending []byte
}

func (g *grep) search(ctx context.Context, env Env, entry workspace.Entry) error {
	file, err := entry.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	g.name, g.line, g.pending = entry.Path, 1, g.pending[:0]
	if err := copyText(ctx, env, g, file); err != nil {
		return err
	}
	return g.match(g.pending)
}

func (g *grep) Write(chunk []byte) (int, error) {
	if bytes.IndexByte(chunk, 0) >= 0 {
		return 0, errEnough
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
			if err := g.out.add(fmt.Sprintf("%s:%d: %s", g.name, number, excerpt(line, at[0]))); err != nil {
				return err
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
