// Package fileread is the tool that reads a file in pages.
package fileread

import (
	"context"
	"errors"
	"fmt"
	"io"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools is a [tool.Source].
func Tools(tool.Offer) []tool.Tool {
	return []tool.Tool{tool.Define[call]("file_read", "Read a text file. A long one comes in pages, and says how to get the next.")}
}

type call struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"First line, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"Number of lines"`
	Column int    `json:"column,omitempty" jsonschema:"Bytes of the first line to skip"`
}

func (c *call) Summary() string { return c.Path }

func (c *call) Plan(env tool.Env) effect.Plan {
	if c.Offset < 0 || c.Limit < 0 || c.Column < 0 {
		return effect.Failure(errors.New("offset, limit and column cannot be negative"))
	}
	return effect.NewPlan(effect.ReadFile{Path: c.Path}, func(ctx context.Context, file io.Reader) (tool.Result, error) {
		text, err := tool.ReadPage(ctx, env, file, c.Offset, c.Limit, c.Column)
		if err != nil {
			return tool.Result{}, fmt.Errorf("%s: %w", c.Path, err)
		}
		return tool.Result{Text: text}, nil
	})
}
