package tool

import (
	"context"
	"fmt"

	"baihu/internal/gate"
)

func channelTools(_ context.Context, turn *gate.Turn) []Tool {
	if turn.Caller().ReplyTo.Channel == "" {
		return nil
	}
	return []Tool{define[sendCall]("send_file", "Send a workspace file to this chat.", `"path":{"type":"string"},"caption":{"type":"string"}`, "path")}
}

// sendCall is a form of reply, so the readonly level allows it. It runs alone, to keep files in order.
type sendCall struct {
	changing
	Path    string `json:"path"`
	Caption string `json:"caption"`
}

func (c *sendCall) Summary() string { return c.Path }

func (c *sendCall) Run(ctx context.Context, env Env) (Result, error) {
	size, err := env.SendFile(ctx, c.Path, c.Caption)
	if err != nil {
		return Result{}, err
	}
	return Result{Text: fmt.Sprintf("%s (%d bytes) is on its way to the chat", c.Path, size), Posted: true}, nil
}
