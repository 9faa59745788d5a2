package gate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"baihu/internal/changes"
	"baihu/internal/mcp"
	"baihu/internal/policy"
)

// OutsideTool is a tool of an MCP server, as it was pinned.
type OutsideTool struct {
	Server string
	mcp.Definition
	// Shown is the name that the model knows it by.
	Shown  string
	Effect policy.Effect
}

// OutsideTools returns the tools of every MCP server. Only a server that has no pinned ones is started.
// The owner is told of one that fails, and the others work on.
func (t *Turn) OutsideTools(ctx context.Context) (tools []OutsideTool) {
	names := slices.Sorted(maps.Keys(t.Config.MCP))
	pinned, failures := make([][]mcp.Definition, len(names)), make([]error, len(names))
	var listing sync.WaitGroup
	for i, name := range names {
		listing.Go(func() { pinned[i], failures[i] = t.pinnedTools(ctx, name) })
	}
	listing.Wait()
	taken := map[string]bool{}
	for i, name := range names {
		if failures[i] != nil {
			t.caller.Notify(serverError(name, failures[i]).Error())
		}
		for _, definition := range pinned[i] {
			effect := t.Config.MCP[name].Tool(definition.Name).Effect
			tools = append(tools, OutsideTool{name, definition, shownName(name+"__"+definition.Name, taken), policy.Effect(effect)})
		}
	}
	return tools
}

func serverError(name string, err error) error {
	if _, isFault := errors.AsType[Fault](err); isFault || err == nil {
		return err
	}
	return fmt.Errorf("the MCP server %s: %w", name, err)
}

// shownName fits a name to what model services accept. A name that had to change gets a hash of the
// real one, so that no tool can come by another's name, and with it its grants.
func shownName(name string, taken map[string]bool) string {
	const longest = 64
	shown := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	if shown != name || len(shown) > longest || taken[shown] {
		sum := sha256.Sum256([]byte(name))
		shown = fmt.Sprintf("%.*s_%x", longest-9, shown, sum[:4])
	}
	taken[shown] = true
	return shown
}

// CallOutside calls a tool of an MCP server. Its result has secrets redacted.
func (t *Turn) CallOutside(ctx context.Context, tool OutsideTool, arguments mcp.Arguments) (_ mcp.Result, notes []string, err error) {
	s, err := t.server(tool.Server)
	if err != nil {
		return mcp.Result{}, nil, serverError(tool.Server, err)
	}
	settings := s.settings.Tool(tool.Name)
	call := policy.OutsideCall{Tool: tool.Shown, Effect: tool.Effect, Destinations: settings.Destinations, Values: arguments.Values}
	if len(call.Destinations) > 0 && tool.LacksAll(call.Destinations) {
		call.Destinations = nil // A misspelt name would otherwise let everything through.
	}
	action := Action{Tool: tool.Shown, Target: string(arguments.Object())}
	if err := t.admit(ctx, action, t.policy().Outside(t.conversation(ctx), call)); err != nil {
		return mcp.Result{}, nil, err
	}
	l, live, err := t.use(ctx, s, s.timeout())
	if err != nil {
		return mcp.Result{}, nil, serverError(s.name, err)
	}
	var hung bool
	defer func() { s.release(l, hung) }()
	if err := t.holdToPin(ctx, tool, live); err != nil {
		return mcp.Result{}, nil, err
	}
	if settings.Sensitive {
		if err := t.Store.MarkSensitive(t.caller.Conversation); err != nil {
			return mcp.Result{}, nil, Fault{err}
		}
	}
	var change *changes.Action
	if l.changesWorkspace && tool.Effect != policy.Reads {
		if change, err = t.changes.Command(ctx); err != nil {
			return mcp.Result{}, nil, Fault{err}
		}
	}
	calling, cancel := s.within(ctx, s.timeout())
	defer cancel()
	result, err := l.Call(calling, tool.Name, arguments.Object())
	if hung = calling.Err() != nil; err != nil {
		if err = serverError(s.name, l.explain(calling, err)); tool.Effect != policy.Reads {
			err = fmt.Errorf("the call may or may not have taken effect: %w", err)
		}
	}
	if change != nil {
		var sweepErr error
		notes, sweepErr = t.endChange(ctx, change)
		err = errors.Join(err, sweepErr)
	}
	result.Text = t.Redactor.Redact(result.Text)
	t.reach.remember(tool.Shown, result.Text)
	return result, append(notes, l.log.takeRefusals()...), err
}
