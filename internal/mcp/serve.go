package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Serve offers tools on standard input and output until the client leaves or ctx ends. call may be
// called concurrently.
func Serve(ctx context.Context, version string, tools []Definition, call func(ctx context.Context, tool string, arguments json.RawMessage) Result) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "baihu", Version: version}, nil)
	for _, tool := range tools {
		offered := &sdk.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: tool.Hints.ReadOnly}}
		server.AddTool(offered, func(callCtx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			callCtx, cancel := context.WithCancel(callCtx)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			result := call(callCtx, tool.Name, request.Params.Arguments)
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: result.Text}}, IsError: result.Failed}, nil
		})
	}
	if err := server.Run(ctx, &sdk.StdioTransport{}); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
