package tool

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"baihu/internal/workspace"
)

func writeTool() Tool {
	return define[writeCall]("file_write", "Create a file, with its folders, or replace all of one. To change a part, use file_edit.",
		`"path":{"type":"string"},"content":{"type":"string"}`, "path", "content").acting()
}

type writeCall struct {
	changing
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (c *writeCall) Summary() string { return c.Path }

func (c *writeCall) Run(ctx context.Context, env Env) (Result, error) {
	if strings.HasSuffix(c.Path, "/") {
		return Result{}, errors.New("the path names a folder; write a file in it, and the folder is made too")
	}
	diff, err := env.Change(ctx, "file_write", c.Path, func(workspace.Version) ([]byte, error) { return []byte(c.Content), nil })
	if err != nil {
		return Result{}, err
	}
	return Result{Text: fmt.Sprintf("wrote %d bytes to %s", len(c.Content), c.Path), Diff: diff, Changed: diff != ""}, nil
}
