package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"baihu/internal/gate"
	"baihu/internal/llm"
	"baihu/internal/mcp"
	"baihu/internal/policy"
	"baihu/internal/safetext"
)

// A server's tools are offered directly while all that are stay within these bounds.
const (
	maxDirectTools = 64
	maxDirectBytes = 64 << 10
)

func outsideTools(ctx context.Context, turn *gate.Turn) (tools []Tool) {
	all := turn.OutsideTools(ctx)
	counts, sizes := map[string]int{}, map[string]int{}
	var servers []string
	for _, t := range all {
		if counts[t.Server]++; counts[t.Server] == 1 {
			servers = append(servers, t.Server)
		}
		sizes[t.Server] += len(t.Shown) + len(t.Description) + len(t.Schema)
	}
	slices.SortStableFunc(servers, func(a, b string) int { return sizes[a] - sizes[b] })
	var count, size int
	searched := slices.DeleteFunc(servers, func(server string) bool {
		count, size = count+counts[server], size+sizes[server]
		return count <= maxDirectTools && size <= maxDirectBytes
	})
	for _, t := range all {
		if !slices.Contains(searched, t.Server) {
			tools = append(tools, Tool{
				ToolSpec: llm.ToolSpec{Name: t.Shown, Description: turn.Redactor.Redact(t.Description), Schema: json.RawMessage(turn.Redactor.Redact(string(t.Schema)))},
				Acts:     t.Effect != policy.Reads, newCall: func() Call { return &outsideCall{tool: t} },
			})
		}
	}
	if len(searched) == 0 {
		return tools
	}
	find := define[findToolCall]("mcp_search", "Find tools of these servers by keywords: "+strings.Join(searched, ", ")+".", `"query":{"type":"string"}`, "query")
	find.newCall = func() Call { return &findToolCall{among: all} }
	call := define[namedCall]("mcp_call", "Call a tool that mcp_search found.", `"tool":{"type":"string"},"arguments":{"type":"object"}`, "tool")
	call.newCall = func() Call { return &namedCall{among: all} }
	return append(tools, find, call)
}

type outsideCall struct {
	mcp.Arguments
	tool gate.OutsideTool
}

func (c *outsideCall) Summary() string { return string(c.Object()) }

func (c *outsideCall) Observes(*gate.Gate) bool { return c.tool.Effect == policy.Reads }

func (c *outsideCall) Run(ctx context.Context, env Env) (Result, error) {
	result, notes, err := env.CallOutside(ctx, c.tool, c.Arguments)
	text := fitted(env, result.Text)
	for _, note := range notes {
		text = endLine(text) + "[baihu: " + note + "]"
	}
	if err == nil {
		text = cmp.Or(text, "[no output]")
	}
	return Result{Text: text, Failed: result.Failed, Changed: err == nil && c.tool.Effect != policy.Reads}, err
}

type namedCall struct {
	among     []gate.OutsideTool
	Tool      string        `json:"tool"`
	Arguments mcp.Arguments `json:"arguments"`
}

// call is nil if there is no such tool.
func (c *namedCall) call() *outsideCall {
	if i := slices.IndexFunc(c.among, func(t gate.OutsideTool) bool { return t.Shown == c.Tool }); i >= 0 {
		return &outsideCall{c.Arguments, c.among[i]}
	}
	return nil
}

func (c *namedCall) Summary() string { return c.Tool + " " + string(c.Arguments.Object()) }

func (c *namedCall) Observes(g *gate.Gate) bool { return c.call() == nil || c.call().Observes(g) }

func (c *namedCall) Run(ctx context.Context, env Env) (Result, error) {
	if call := c.call(); call != nil {
		return call.Run(ctx, env)
	}
	return Result{}, fmt.Errorf("there is no tool %.100q; find its name with mcp_search", c.Tool)
}

// findToolCall reads only the pinned definitions, which a model could as well have been offered.
type findToolCall struct {
	observing
	among []gate.OutsideTool
	Query string `json:"query"`
}

func (c *findToolCall) Summary() string { return c.Query }

func (c *findToolCall) Run(_ context.Context, env Env) (Result, error) {
	const maxFound = 8
	scores := make(map[string]float64, len(c.among))
	words := strings.FieldsFunc(strings.ToLower(c.Query), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, word := range words[:min(len(words), 32)] {
		matches := map[string]float64{}
		for _, t := range c.among {
			if strings.Contains(strings.ToLower(t.Shown), word) {
				matches[t.Shown] = 3
			} else if strings.Contains(strings.ToLower(t.Description), word) {
				matches[t.Shown] = 1
			}
		}
		for name, weight := range matches {
			scores[name] += weight / float64(len(matches)) // A rare word says more.
		}
	}
	found := slices.DeleteFunc(slices.Clone(c.among), func(t gate.OutsideTool) bool {
		return scores[t.Shown] == 0 || t.Effect != policy.Reads && !env.Level().Acts()
	})
	slices.SortStableFunc(found, func(a, b gate.OutsideTool) int { return cmp.Compare(scores[b.Shown], scores[a.Shown]) })
	var text string
	for _, t := range found[:min(len(found), maxFound)] {
		entry := fmt.Sprintf("%s: %.2000s\narguments: %s\n\n", t.Shown, env.Redactor.Redact(t.Description), t.Schema)
		if text != "" && len(text)+len(entry) > env.MaxBytes {
			break
		}
		text += entry
	}
	return Result{Text: cmp.Or(safetext.Clip(env.Redactor.Redact(text), env.MaxBytes), "[no tool matches; try other words]")}, nil
}
