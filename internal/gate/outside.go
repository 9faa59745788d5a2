package gate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/mcp"
	"baihu/internal/policy"
	"baihu/internal/workspace"
)

const (
	// firstListTimeout is how long a turn waits for a server whose tools are not known yet.
	firstListTimeout = 20 * time.Second
	// listRetryTime is how long a server that failed at that is left alone.
	listRetryTime = 5 * time.Minute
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
	names := slices.Sorted(maps.Keys(t.Config.Extensions.Servers))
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
			effect := t.Config.Extensions.Servers[name].Tool(definition.Name).Effect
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

// origin changes when the owner points a name at another server.
func (s *server) origin() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.settings.URL+policy.Quote(s.settings.Command))))
}

func (t *Turn) pinnedTools(ctx context.Context, name string) (pinned []mcp.Definition, _ error) {
	s, err := t.server(name)
	if err != nil {
		return nil, err
	}
	origin, err := t.Store.Pins(name, &pinned)
	s.mu.Lock()
	resting := time.Since(s.failed) < listRetryTime
	s.mu.Unlock()
	if err != nil || origin == s.origin() || resting {
		return pinned, err
	}
	l, tools, err := t.use(ctx, s, min(s.timeout(), firstListTimeout))
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			s.failed = time.Now()
		}
		return pinned, err
	}
	s.release(l, false)
	// The owner has just named this server, which vouches for its new tools but for no change to a known one.
	for i, tool := range tools {
		if known := mcp.Find(pinned, tool.Name); known >= 0 {
			tools[i] = pinned[known]
		}
	}
	return tools, t.Pin(name, tools)
}

// Pin makes tools the definitions that a server is held to.
func (t *Turn) Pin(name string, tools []mcp.Definition) error {
	s, err := t.server(name)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(tools)
	return cmp.Or(err, t.Store.SetPins(name, s.origin(), encoded))
}

// LiveTools starts a server for the owner, and returns the tools that it has now and how they differ from the pinned ones.
func (t *Turn) LiveTools(ctx context.Context, name string) (_ []mcp.Definition, diff string, _ error) {
	s, err := t.server(name)
	if err != nil {
		return nil, "", serverError(name, err)
	}
	l, tools, err := t.use(ctx, s, s.timeout())
	if err != nil {
		return nil, "", serverError(name, err)
	}
	s.release(l, false)
	var pinned []mcp.Definition
	_, err = t.Store.Pins(name, &pinned)
	return tools, t.diff(name, describe(pinned...), describe(tools...), true), err
}

func describe(tools ...mcp.Definition) []byte {
	var text bytes.Buffer
	for _, tool := range tools {
		fmt.Fprintf(&text, "tool %q\n%s\n", tool.Name, tool.Description)
		_ = json.Indent(&text, tool.Schema, "", "  ") // It is valid.
		text.WriteString("\n")
	}
	return text.Bytes()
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
	changes := l.changesWorkspace && tool.Effect != policy.Reads
	if changes {
		if err := t.beforeChange(ctx, workspace.Whole); err != nil {
			return mcp.Result{}, nil, err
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
	if changes {
		var sweepErr error
		notes, sweepErr = t.sweep(ctx, false)
		err = errors.Join(err, sweepErr)
	}
	result.Text = t.Redactor.Redact(result.Text)
	t.reach.remember(tool.Shown, result.Text)
	return result, append(notes, l.log.takeRefusals()...), err
}

// holdToPin lets a call go on only if the tool is still as it was pinned, or the owner accepts the change.
func (t *Turn) holdToPin(ctx context.Context, tool OutsideTool, live []mcp.Definition) error {
	var pinned []mcp.Definition
	if _, err := t.Store.Pins(tool.Server, &pinned); err != nil {
		return Fault{err}
	}
	now, then := mcp.Find(live, tool.Name), mcp.Find(pinned, tool.Name)
	if now < 0 || then < 0 {
		return fmt.Errorf("the server no longer has this tool; the owner can review its tools with: baihu mcp accept %s", tool.Server)
	}
	if len(live) > len(pinned) && t.reach.firstMention(tool.Server) {
		t.caller.Notify(fmt.Sprintf("the MCP server %s has new tools, which are not used until you run: baihu mcp accept %[1]s", tool.Server))
	}
	if live[now].Equal(pinned[then]) {
		return nil
	}
	action := Action{Tool: "accept", Target: tool.Shown, Diff: t.diff(tool.Shown, describe(pinned[then]), describe(live[now]), true)}
	if err := t.settle(ctx, action, t.policy().ChangedDefinition(tool.Server, tool.Shown)); err != nil {
		return err
	}
	pinned[then] = live[now]
	return t.Pin(tool.Server, pinned)
}
