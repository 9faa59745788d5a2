// Package mcp offers the tools of MCP servers, directly or behind a search.
package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"baihu/internal/effect"
	"baihu/internal/llm"
	"baihu/internal/safetext"
	"baihu/internal/sorting"
	"baihu/internal/tool"
)

// A server's tools are offered directly while all that are stay within these bounds.
const (
	maxDirectTools = 64
	maxDirectBytes = 64 << 10
)

// Tools is a [tool.Source].
func Tools(offer tool.Offer) (tools []tool.Tool) {
	all := offer.ServerTools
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
			tools = append(tools, tool.Tool{
				ToolSpec: llm.ToolSpec{Name: t.Shown, Description: t.Description, Schema: t.Schema},
				Acts:     !t.Reads(), NewCall: func() tool.Call { return &directCall{tool: t} },
			})
		}
	}
	if len(searched) == 0 {
		return tools
	}
	usable := slices.DeleteFunc(slices.Clone(all), func(t effect.ServerTool) bool { return !t.Reads() && !offer.Authority.Level().Acts() })
	find := tool.Define[findToolCall]("mcp_search", "Find tools of these servers by keywords: "+strings.Join(searched, ", ")+".")
	find.NewCall = func() tool.Call { return &findToolCall{among: usable} }
	call := tool.Define[namedCall]("mcp_call", "Call a tool that mcp_search found.")
	call.NewCall = func() tool.Call { return &namedCall{among: all} }
	return append(tools, find, call)
}

type directCall struct {
	effect.ServerArguments
	tool effect.ServerTool
}

func (c *directCall) Summary() string { return string(c.Object()) }

func (c *directCall) Plan(env tool.Env) effect.Plan {
	return effect.NewPlan(effect.CallServer{Tool: c.tool, Arguments: c.ServerArguments}, func(_ context.Context, reply effect.Reply) (tool.Result, error) {
		text := tool.WithNotes(tool.Fitted(env, reply.Text), reply.Notes)
		if reply.Err == nil {
			text = cmp.Or(text, "[no output]")
		}
		return tool.Result{Text: text, Images: reply.Images, Failed: reply.Failed, Changed: reply.Err == nil && !c.tool.Reads()}, reply.Err
	})
}

type namedCall struct {
	among     []effect.ServerTool
	Tool      string                 `json:"tool"`
	Arguments effect.ServerArguments `json:"arguments,omitzero"`
}

func (c *namedCall) Summary() string { return c.Tool + " " + string(c.Arguments.Object()) }

func (c *namedCall) Plan(env tool.Env) effect.Plan {
	if i := slices.IndexFunc(c.among, func(t effect.ServerTool) bool { return t.Shown == c.Tool }); i >= 0 {
		call := &directCall{tool: c.among[i]}
		if err := call.UnmarshalJSON(tool.Mend(c.Arguments.Object(), call.tool.Schema)); err != nil {
			return effect.Failure(err)
		}
		return call.Plan(env)
	}
	return effect.Failure(fmt.Errorf("there is no tool %.100q; find its name with mcp_search", c.Tool))
}

// findToolCall reads only the pinned definitions, which a model could as well have been offered.
type findToolCall struct {
	among []effect.ServerTool
	Query string `json:"query"`
}

func (c *findToolCall) Summary() string { return c.Query }

func (c *findToolCall) Plan(env tool.Env) effect.Plan {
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
	found := slices.DeleteFunc(slices.Clone(c.among), func(t effect.ServerTool) bool { return scores[t.Shown] == 0 })
	sorting.By(found, func(a, b effect.ServerTool) int { return cmp.Compare(scores[b.Shown], scores[a.Shown]) })
	var text string
	for _, t := range found[:min(len(found), maxFound)] {
		entry := fmt.Sprintf("%s: %.2000s\narguments: %s\n\n", t.Shown, t.Description, t.Schema)
		if text != "" && len(text)+len(entry) > env.MaxBytes {
			break
		}
		text += entry
	}
	return effect.Answer(tool.Result{Text: cmp.Or(safetext.Clip(text, env.MaxBytes), "[no tool matches; try other words]")}, nil)
}
