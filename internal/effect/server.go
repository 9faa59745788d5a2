package effect

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"baihu/internal/changes"
	"baihu/internal/gate"
	"baihu/internal/mcp"
	"baihu/internal/policy"
	"baihu/internal/provenance"
	"baihu/internal/web"
)

// ServerTool is a tool of an MCP server.
type ServerTool = mcp.Tool

// ServerArguments are those of a call of one.
type ServerArguments = mcp.Arguments

// ServerTools lists the tools of every MCP server, and tells of a server that fails.
func (t *Turn) ServerTools(ctx context.Context) []ServerTool {
	tools, failures := t.m.Servers.Tools(ctx, t.gate)
	for _, failure := range failures {
		t.Remind(failure.Error())
	}
	return tools
}

// CallServer calls a tool of an MCP server.
type CallServer struct {
	Tool      ServerTool
	Arguments ServerArguments
}

// Reply is the handle of [CallServer], which has been made by then. Its text has secrets redacted.
type Reply struct {
	mcp.Result
	// Err says why there is no result, or what failed afterwards.
	Err error
	// Notes say what baihu refused or held along the way.
	Notes []string
}

func (e CallServer) observes(*Turn) bool { return e.Tool.Reads() }

func (e CallServer) prepare(_ context.Context, t *Turn, _ string) (gate.Request, opener[Reply], error) {
	settings := e.Tool.Settings
	call := policy.ServerCall{Tool: e.Tool.Shown, Label: policy.Label(settings.Effect), Destinations: settings.Destinations, Values: e.Arguments.Values}
	if len(call.Destinations) > 0 && e.Tool.LacksAll(call.Destinations) {
		call.Destinations = nil // A misspelt name would otherwise let everything through.
	}
	if e.Tool.Offers == mcp.Resources {
		call.ResourcesOf = e.Tool.Server
	}
	action := gate.Action{Tool: e.Tool.Shown, Target: string(e.Arguments.Object())}
	return gate.Request{Action: action, Effect: policy.Call{Tool: e.Tool.Shown, Effect: call}}, func(ctx context.Context, permit gate.Permit) (Reply, error) {
		return e.call(ctx, t, permit, call.Page())
	}, nil
}

func (e CallServer) call(ctx context.Context, t *Turn, permit gate.Permit, page *url.URL) (reply Reply, _ error) {
	server, err := t.m.Servers.Connect(ctx, permit, e.Tool, func() {
		if _, before := t.mentioned.LoadOrStore(e.Tool.Server, true); !before {
			t.Remind(fmt.Sprintf("the MCP server %s has new tools, which are not used until you run: baihu mcp accept %[1]s", e.Tool.Server))
		}
	})
	if err != nil {
		return reply, err
	}
	release := sync.OnceFunc(server.Release)
	defer release()
	if e.Tool.Settings.Sensitive {
		if err := t.seen.MarkSensitive(); err != nil {
			return reply, gate.AsFault(err)
		}
	}
	var action *changes.Action
	if server.ChangesWorkspace() && !e.Tool.Reads() {
		if action, err = t.changes.Command(ctx); err != nil {
			return reply, gate.AsFault(err)
		}
	}
	if reply.Result, reply.Notes, reply.Err = server.Call(ctx, e.Arguments); reply.Err != nil && !e.Tool.Reads() {
		reply.Err = fmt.Errorf("the call may or may not have taken effect: %w", reply.Err)
	}
	if action != nil {
		release() // That ends a server which has hung, so what it writes until then is swept too.
		notes, err := t.endChange(ctx, action)
		reply.Notes, reply.Err = append(notes, reply.Notes...), errors.Join(reply.Err, err)
	}
	if len(reply.Listed) > 0 {
		return reply, gate.AsFault(t.seen.Listed(e.Tool.Server, reply.Listed))
	}
	if page != nil && reply.Err == nil {
		return reply, gate.AsFault(t.seen.Read(provenance.Page{URL: page, Items: web.ParseFeed(reply.Text, page).Links(), Shown: reply.Text, Asked: page.String()}))
	}
	return reply, nil
}

// ReviewServer starts an MCP server for the owner, as [mcp.Servers.Review] does.
func (t *Turn) ReviewServer(ctx context.Context, name string, accept func(tools []mcp.Definition, diff string) error) error {
	return t.m.Servers.Review(ctx, t.gate, name, accept)
}
