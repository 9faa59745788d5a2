package tool

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"baihu/internal/workspace"
)

func listTool() Tool {
	return define[listCall]("file_list",
		"List a folder. With glob, such as *.go or src/**/*.ts, find matching files at any depth, leaving out what git ignores.",
		`"path":{"type":"string"},"glob":{"type":"string"}`)
}

type listCall struct {
	observing
	Path string `json:"path"`
	Glob string `json:"glob"`
}

func (c *listCall) Summary() string { return strings.TrimSpace(cmp.Or(c.Path, ".") + " " + c.Glob) }

func (c *listCall) Run(ctx context.Context, env Env) (Result, error) {
	matches, err := globMatcher(c.Path, c.Glob)
	if err != nil {
		return Result{}, err
	}
	out := listing{maxBytes: env.MaxBytes}
	err = env.Walk(ctx, "file_list", cmp.Or(c.Path, "."), c.Glob != "", func(entry workspace.Entry) error {
		switch mode := entry.Info.Mode(); {
		case !matches(entry.Path):
			return nil
		case mode.IsDir():
			return out.add(entry.Path + "/")
		case mode.IsRegular():
			return out.add(fmt.Sprintf("%s (%d bytes)", entry.Path, entry.Info.Size()))
		case mode&fs.ModeSymlink != 0:
			return out.add(entry.Path + " (symlink)")
		}
		return out.add(entry.Path + " (not a regular file)")
	})
	if err != nil {
		return Result{}, err
	}
	return out.result("nothing found"), nil
}

// globMatcher matches a glob without a slash against a file's name, and any other against its path,
// from the workspace or from dir.
func globMatcher(dir, glob string) (func(name string) bool, error) {
	if glob = strings.TrimPrefix(glob, "./"); !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("%q is not a valid glob", glob)
	}
	dir = path.Clean(dir) + "/"
	return func(name string) bool {
		if !strings.Contains(glob, "/") {
			return glob == "" || doublestar.MatchUnvalidated(glob, path.Base(name))
		}
		return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob, strings.TrimPrefix(name, dir))
	}, nil
}

// listing collects lines until a result is full.
type listing struct {
	maxBytes int
	text     strings.Builder
	full     bool
}

func (l *listing) add(line string) error {
	if l.full = l.text.Len()+len(line) > l.maxBytes; l.full {
		return fs.SkipAll
	}
	l.text.WriteString(strings.ToValidUTF8(line, "\uFFFD") + "\n")
	return nil
}

func (l *listing) result(ifEmpty string) Result {
	if l.full {
		l.text.WriteString("[there is more; narrow it down with path or glob]")
	}
	return Result{Text: cmp.Or(l.text.String(), "["+ifEmpty+"]")}
}
