package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"baihu/internal/config"
	"baihu/internal/gate"
	"baihu/internal/policy"
)

const (
	// firstListTimeout is how long a turn waits for a server whose tools are not known yet.
	firstListTimeout = 20 * time.Second
	// listRetryTime is how long a server that failed at that is left alone.
	listRetryTime = 5 * time.Minute
)

// Tool is a tool of a server, as it was pinned, with what the owner says about it.
type Tool struct {
	Server string
	Definition
	// Shown is the name that the model knows it by.
	Shown    string
	Settings config.MCPTool
}

// Reads reports whether the owner says that it changes nothing.
func (t Tool) Reads() bool { return policy.Label(t.Settings.Effect) == policy.Reads }

// Tools returns the tools of every server, with secrets redacted. Only a server that has no pinned ones is started. One that
// fails keeps none of the others from working.
func (s *Servers) Tools(ctx context.Context, turn *gate.Turn) (tools []Tool, failures []error) {
	names := slices.Sorted(maps.Keys(s.Config.MCP))
	pinned, errs := make([][]Definition, len(names)), make([]error, len(names))
	var listing sync.WaitGroup
	for i, name := range names {
		listing.Go(func() { pinned[i], errs[i] = s.pinnedTools(ctx, turn, name) })
	}
	listing.Wait()
	taken := map[string]bool{}
	for i, name := range names {
		if errs[i] != nil {
			failures = append(failures, serverError(name, errs[i]))
		}
		for _, definition := range pinned[i] {
			definition.Description, definition.Schema = s.Redactor.Redact(definition.Description), json.RawMessage(s.Redactor.Redact(string(definition.Schema)))
			settings := s.Config.MCP[name].Tool(definition.Name)
			if definition.Offers != "" && s.Config.MCP[name].Tools[definition.Name] == nil {
				settings = definition.Propose()
			}
			tools = append(tools, Tool{name, definition, shownName(name+"__"+definition.Name, taken), settings})
		}
	}
	return tools, failures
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

// decodedPins is a server's stored definitions, and what they were last decoded to.
type decodedPins struct {
	stored string
	tools  []Definition
}

// Pins returns the definitions that a server is held to, and where they came from. They are read each
// time, since another process may accept a change, but decoded only when they differ.
func (s *Servers) Pins(name string) (origin string, _ []Definition, _ error) {
	origin, stored, err := s.Store.Pins(name)
	if err != nil || stored == "" {
		return origin, nil, err
	}
	known, _ := s.pins.Load(name)
	pins, _ := known.(decodedPins)
	if pins.stored != stored {
		pins = decodedPins{stored: stored}
		if err := json.Unmarshal([]byte(stored), &pins.tools); err != nil {
			return "", nil, err
		}
		s.pins.Store(name, pins)
	}
	return origin, slices.Clone(pins.tools), nil
}

// origin changes when the owner points a name at another server.
func (s server) origin() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.settings.URL+policy.Quote(s.settings.Command))))
}

func (s *Servers) pinnedTools(ctx context.Context, turn *gate.Turn, name string) ([]Definition, error) {
	named, err := s.named(name)
	if err != nil {
		return nil, err
	}
	origin, pinned, err := s.Pins(name)
	failed, hasFailed := s.failed.Load(name)
	if err != nil || origin == named.origin() || hasFailed && time.Since(failed.(time.Time)) < listRetryTime {
		return pinned, err
	}
	held, tools, err := named.use(ctx, turn, min(named.timeout(), firstListTimeout))
	if err != nil {
		if ctx.Err() == nil {
			s.failed.Store(name, time.Now())
		}
		return pinned, err
	}
	held.Release(false)
	// The owner has just named this server, which vouches for its new tools but for no change to a known one.
	for i, tool := range tools {
		if known := Find(pinned, tool.Name); known >= 0 {
			tools[i] = pinned[known]
		}
	}
	return tools, named.pin(tools)
}

func (s server) pin(tools []Definition) error {
	encoded, err := json.Marshal(tools)
	return cmp.Or(err, s.Store.SetPins(s.name, s.origin(), encoded))
}

// Review starts a server for the owner, and pins the tools that it has now if accept returns nil. diff says
// how they differ from the pinned ones.
func (s *Servers) Review(ctx context.Context, turn *gate.Turn, name string, accept func(tools []Definition, diff string) error) error {
	named, err := s.named(name)
	if err != nil {
		return serverError(name, err)
	}
	held, tools, err := named.use(ctx, turn, named.timeout())
	if err != nil {
		return serverError(name, err)
	}
	held.Release(false)
	_, pinned, err := s.Pins(name)
	if err == nil {
		err = accept(tools, s.diff(name, pinned, tools))
	}
	if err != nil {
		return err
	}
	return named.pin(tools)
}

func (s *Servers) diff(name string, before, after []Definition) string {
	describe := func(tools []Definition) string {
		var text bytes.Buffer
		for _, tool := range tools {
			fmt.Fprintf(&text, "tool %q\n%s\n", tool.Name, tool.Description)
			_ = json.Indent(&text, tool.Schema, "", "  ") // It is valid.
			text.WriteString("\n")
		}
		return s.Redactor.Redact(text.String())
	}
	return udiff.Unified(name, name, describe(before), describe(after))
}

// holdToPin lets a call go on only if the tool is still as it was pinned, or the owner accepts the change.
func (s server) holdToPin(ctx context.Context, turn *gate.Turn, tool Tool, live []Definition) (hasNewTools bool, _ error) {
	_, pinned, err := s.Pins(s.name)
	if err != nil {
		return false, gate.AsFault(err)
	}
	now, then := Find(live, tool.Name), Find(pinned, tool.Name)
	if now < 0 || then < 0 {
		return false, fmt.Errorf("the server no longer has this tool; the owner can review its tools with: baihu mcp accept %s", s.name)
	}
	if !live[now].Equal(pinned[then]) {
		action := gate.Action{Tool: "accept", Target: tool.Shown, Diff: s.diff(tool.Shown, pinned[then:then+1], live[now:now+1])}
		if _, err := turn.Clear(ctx, gate.Request{Action: action, Effect: policy.AcceptDefinition{Server: s.name, Tool: tool.Shown}}); err != nil {
			return len(live) > len(pinned), err
		}
		pinned[then] = live[now]
		err = s.pin(pinned)
	}
	return len(live) > len(pinned), err
}
