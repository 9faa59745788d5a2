// Package filesearch is the tool that finds lines in files.
package filesearch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("file_search",
		"Find lines that match a regular expression (RE2; start with (?i) to ignore case) in a file or folder. "+
			"Leaves out binary files, and what git ignores unless path names it.")}
}

type call struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	Glob    string `json:"glob,omitempty" jsonschema:"Only files that match, such as *.go"`
}

func (c *call) Summary() string { return c.Pattern + " in " + cmp.Or(c.Path, ".") }

func (c *call) Plan(env tool.Env) effect.Plan {
	pattern, err := regexp.Compile(c.Pattern)
	if err != nil {
		return effect.Failure(fmt.Errorf("%w; put \\ before a character that is meant literally", err))
	}
	matches, err := tool.GlobMatcher(c.Path, c.Glob)
	if err != nil {
		return effect.Failure(err)
	}
	return effect.NewPlan(effect.ListFiles{Path: cmp.Or(c.Path, "."), Deep: true}, func(ctx context.Context, walk effect.Walk) (tool.Result, error) {
		g := &grep{pattern: pattern, sieve: newSieve(c.Pattern), out: tool.Listing{MaxBytes: env.MaxBytes}}
		err := walk(func(entry effect.Entry) error {
			if !entry.Info.Mode().IsRegular() || !matches(entry.Path) {
				return nil
			}
			err := g.search(ctx, env, entry)
			if err == nil || errors.Is(err, tool.ErrEnough) {
				return nil
			} else if ctx.Err() != nil || errors.Is(err, fs.SkipAll) {
				return err
			}
			return g.out.Add(fmt.Sprintf("[%s could not be searched: %v]", entry.Path, err))
		})
		if err != nil {
			return tool.Result{}, err
		}
		return g.out.Result("no matches"), nil
	})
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
	out     tool.Listing

	name    string
	line    int
	pending []byte
}

func (g *grep) search(ctx context.Context, env tool.Env, entry effect.Entry) error {
	file, err := entry.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	g.name, g.line, g.pending = entry.Path, 1, g.pending[:0]
	if err := tool.CopyText(ctx, env, g, file); err != nil {
		return err
	}
	return g.match(g.pending)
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
			if err := g.out.Add(fmt.Sprintf("%s:%d: %s", g.name, number, excerpt(line, at[0]))); err != nil {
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
