package cli

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"baihu/internal/gate"
	"baihu/internal/llm"
	"baihu/internal/mcp"
	"baihu/internal/tool"
)

// servedResultBytes is about how much text a result has before it is paged.
const servedResultBytes = 32_000

func (s *session) mcpServeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Offer the sandboxed shell and the file tools to an MCP client, over stdio", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			g, err := s.openGate()
			if err != nil {
				return err
			}
			ctx, release := stoppable(command.Context(), anyStop...)
			defer release()
			set, readOnly := tool.NewWorkspaceSet(g)
			var offered []mcp.Definition
			for _, spec := range set.Offered() {
				offered = append(offered, mcp.Definition{Name: spec.Name, Description: spec.Description, Schema: spec.Schema, ReadOnly: slices.Contains(readOnly, spec.Name)})
			}
			// Calls that change something run one at a time, so that each turn's changes are its own.
			var changing sync.Mutex
			return mcp.Serve(ctx, version(), offered, func(ctx context.Context, name string, arguments json.RawMessage) mcp.Result {
				call, err := set.Prepare(llm.ToolCall{Name: name, Arguments: string(arguments)})
				if err != nil {
					return mcp.Result{Text: err.Error(), Failed: true}
				}
				if !call.Observes(g) {
					changing.Lock()
					defer changing.Unlock()
				}
				turn := g.Begin(gate.Caller{Origin: gate.Origin{From: "mcp"}, Notify: s.notify})
				result, err := call.Run(ctx, tool.Env{Turn: turn, MaxBytes: servedResultBytes})
				if err = errors.Join(err, turn.End()); err != nil {
					result.Text, result.Failed = strings.TrimSpace(result.Text+"\n"+err.Error()), true
				}
				return mcp.Result{Text: g.Redactor.Redact(result.Text), Failed: result.Failed}
			})
		},
	}
}
