package gate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"baihu/internal/mcp"
	"baihu/internal/policy"
)

const (
	// firstListTimeout is how long a turn waits for a server whose tools are not known yet.
	firstListTimeout = 20 * time.Second
	// listRetryTime is how long a server that failed at that is left alone.
	listRetryTime = 5 * time.Minute
)

// decodedPins is a server's stored definitions, and what they were last decoded to.
type decodedPins struct {
	stored string
	tools  []mcp.Definition
}

// Pins returns the definitions that a server is held to, and where they came from. They are read each
// time, since another process may accept a change, but decoded only when they differ.
func (g *Gate) Pins(name string) (origin string, _ []mcp.Definition, _ error) {
	origin, stored, err := g.Store.Pins(name)
	if err != nil || stored == "" {
		return origin, nil, err
	}
	known, _ := g.pins.Load(name)
	pins, _ := known.(decodedPins)
	if pins.stored != stored {
		pins = decodedPins{stored: stored}
		if err := json.Unmarshal([]byte(stored), &pins.tools); err != nil {
			return "", nil, err
		}
		g.pins.Store(name, pins)
	}
	return origin, slices.Clone(pins.tools), nil
}

// origin changes when the owner points a name at another server.
func (s *server) origin() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.settings.URL+policy.Quote(s.settings.Command))))
}

func (t *Turn) pinnedTools(ctx context.Context, name string) ([]mcp.Definition, error) {
	s, err := t.server(name)
	if err != nil {
		return nil, err
	}
	origin, pinned, err := t.Pins(name)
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
	_, pinned, err := t.Pins(name)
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

// holdToPin lets a call go on only if the tool is still as it was pinned, or the owner accepts the change.
func (t *Turn) holdToPin(ctx context.Context, tool OutsideTool, live []mcp.Definition) error {
	_, pinned, err := t.Pins(tool.Server)
	if err != nil {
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
