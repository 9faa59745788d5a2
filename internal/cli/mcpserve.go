package cli

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/authority"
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
			a, err := s.openApp()
			if err != nil {
				return err
			}
			ctx, release := stoppable(command.Context(), anyStop...)
			defer release()
			origin := authority.Origin{From: authority.Sender{Route: authority.MCP}}
			set := tool.NewSet(tool.Offer{Authority: a.People.Authority(origin), HasPrograms: a.HasPrograms(), NoJobs: true, UsesBash: a.Turn(origin, nil, nil).UsesBash()}, app.WorkspaceTools())
			var offered []mcp.Definition
			for _, spec := range set.Offered() {
				offered = append(offered, mcp.Definition{Name: spec.Name, Description: spec.Description, Schema: spec.Schema, Hints: mcp.Hints{ReadOnly: !set.Acts(spec.Name)}})
			}
			// Calls that change something run one at a time, so that each turn's changes are its own.
			var changing sync.Mutex
			return mcp.Serve(ctx, version(), offered, func(ctx context.Context, name string, arguments json.RawMessage) mcp.Result {
				call, err := set.Decode(llm.ToolCall{Name: name, Arguments: string(arguments)})
				if err != nil {
					return mcp.Result{Text: err.Error(), Failed: true}
				}
				turn := a.Turn(origin, nil, s.notify)
				plan := call.Plan(tool.Env{MaxBytes: servedResultBytes, Redactor: a.Redactor, Zone: a.Zone, CreateOutput: turn.CreateOutput, OpenDocument: turn.OpenDocument})
				if !turn.Observes(plan) {
					changing.Lock()
					defer changing.Unlock()
				}
				result, err := turn.Do(ctx, name, plan)
				if err = errors.Join(err, end(turn)); err != nil {
					result.Text, result.Failed = strings.TrimSpace(result.Text+"\n"+err.Error()), true
				}
				return mcp.Result{Text: a.Redactor.Redact(result.Text), Failed: result.Failed}
			})
		},
	}
}
