// Package filesearch is the tool that finds lines in files.
package filesearch

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("file_search",
		"Find lines that match a regular expression (RE2; (?i) ignores case) in a file or folder, or its files that match glob. "+
			"Leaves out what git ignores, unless path names it.")}
}

type call struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	Glob    string `json:"glob,omitempty"`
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
		out, s := tool.Listing{MaxBytes: env.MaxBytes}, newSieve(c.Pattern)
		if err := searchAll(ctx, walk, matches, func() *grep { return newGrep(env, pattern, s) }, &out); err != nil {
			return tool.Result{}, err
		}
		return out.Result("no matches"), nil
	})
}
