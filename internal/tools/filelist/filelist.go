// Package filelist is the tool that lists a folder and finds files by name.
package filelist

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("file_list",
		"List a folder. With glob, such as *.go or src/**/*.ts, find files at any depth that git does not ignore.")}
}

type call struct {
	Path string `json:"path,omitempty"`
	Glob string `json:"glob,omitempty"`
}

func (c *call) Summary() string { return strings.TrimSpace(cmp.Or(c.Path, ".") + " " + c.Glob) }

func (c *call) Plan(env tool.Env) effect.Plan {
	matches, err := tool.GlobMatcher(c.Path, c.Glob)
	if err != nil {
		return effect.Failure(err)
	}
	return effect.NewPlan(effect.ListFiles{Path: cmp.Or(c.Path, "."), Deep: c.Glob != ""}, func(_ context.Context, walk effect.Walk) (tool.Result, error) {
		out := tool.Listing{MaxBytes: env.MaxBytes}
		err := walk(func(entry effect.Entry) error {
			if !matches(entry.Path) {
				return nil
			}
			return out.Add(describe(entry))
		})
		if err != nil {
			return tool.Result{}, err
		}
		return out.Result("nothing found"), nil
	})
}

func describe(entry effect.Entry) string {
	switch mode := entry.Type; {
	case mode.IsDir():
		return entry.Path + "/"
	case mode.IsRegular():
		if size, err := entry.Size(); err == nil {
			return fmt.Sprintf("%s (%d bytes)", entry.Path, size)
		}
		return entry.Path
	case mode&fs.ModeSymlink != 0:
		return entry.Path + " (symlink)"
	}
	return entry.Path + " (not a regular file)"
}
