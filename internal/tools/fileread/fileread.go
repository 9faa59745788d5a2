// Package fileread is the tool that reads a file in pages.
package fileread

import (
	"context"
	"fmt"
	"io"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	read := tool.Define[call]("file_read", "Read a text file, PDF, office document or picture. A long one says how to get the rest.", "column")
	read.Rereads = true
	return []tool.Tool{read}
}

type call struct {
	Path string `json:"path"`
	tool.Part
}

func (c *call) Summary() string { return c.Path }

func (c *call) Plan(env tool.Env) effect.Plan {
	if err := c.Check(); err != nil {
		return effect.Failure(err)
	}
	if id, isResult := strings.CutPrefix(c.Path, tool.ResultPrefix); isResult && env.Earlier != nil {
		if result, found := env.Earlier(id); found {
			return effect.Answer(result, nil)
		}
	}
	return effect.NewPlan(effect.ReadFile{Path: c.Path}, func(ctx context.Context, file io.Reader) (tool.Result, error) {
		result, err := tool.ReadFile(ctx, env, file, c.Part)
		if err != nil {
			return tool.Result{}, fmt.Errorf("%s: %w", c.Path, err)
		}
		return result, nil
	})
}
