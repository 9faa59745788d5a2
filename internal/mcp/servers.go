package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/gate"
	"baihu/internal/lease"
	"baihu/internal/sandbox"
	"baihu/internal/secret"
	"baihu/internal/store"
)

// serverIdleTime is how long a server outlasts its last call.
const serverIdleTime = 10 * time.Minute

// Servers are the configured ones. The running ones belong to the leases, and so may be older than this.
type Servers struct {
	Config   *config.Config
	Store    *store.Store
	Leases   *lease.Pool
	Gate     *gate.Gate
	Dialer   *egress.Dialer
	Redactor *secret.Redactor
	// Sandbox is what each server's own starts from, and Surroundings stand for it and for the dialer.
	Sandbox      sandbox.Options
	Surroundings func() lease.Terms

	// pins holds a [decodedPins] for each name, and failed the time when listing its tools last failed.
	pins, failed sync.Map
}

// server is one of them.
type server struct {
	*Servers
	name     string
	settings *config.MCPServer
}

func (s *Servers) named(name string) (server, error) {
	settings := s.Config.MCP[name]
	if err := config.CheckServerName(name); err != nil {
		return server{}, err
	} else if settings == nil {
		return server{}, errors.New("it is not in the configuration")
	} else if (settings.URL == "") == (len(settings.Command) == 0) {
		return server{}, fmt.Errorf("[mcp.%s] needs either command or url", name)
	}
	return server{s, name, settings}, nil
}

func serverError(name string, err error) error {
	if _, isFault := errors.AsType[gate.Fault](err); isFault || err == nil {
		return err
	}
	return fmt.Errorf("the MCP server %s: %w", name, err)
}

// Terms returns those of each server, by the name of its lease.
func (s *Servers) Terms() map[string]lease.Terms {
	all := map[string]lease.Terms{}
	for name, settings := range s.Config.MCP {
		key := server{s, name, settings}.key()
		all[key.Name] = key.Terms
	}
	return all
}

// key leaves out the tools' labels and the time limit, which count for each call as they are then.
func (s server) key() lease.Key {
	c := s.settings
	return lease.Key{Name: "mcp " + s.name, Terms: lease.TermsOf(s.Surroundings(),
		c.Command, revealed(c.Env, "="), c.ReadPaths, c.WritePaths, c.AllowedHosts, c.URL, c.Token.Reveal(), c.LoginKey.Reveal(), revealed(c.Headers, ":"))}
}

func revealed(values map[string]*secret.Value, separator string) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+separator+values[name].Reveal())
	}
	return pairs
}

func (s server) timeout() time.Duration {
	return time.Duration(s.settings.TimeoutSeconds) * time.Second
}

func (s server) within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not answer within %s (mcp.%s.timeout_seconds)", limit, s.name))
}

// use returns a working link, which the caller releases, with the tools that the server has now. Asking
// for them first finds a dead server before a call is sent, so that no call is ever sent twice (R3).
func (s server) use(ctx context.Context, turn *gate.Turn, limit time.Duration) (*lease.Lease[*link], []Definition, error) {
	box, hidden, err := s.confine(turn.Authority())
	if err != nil {
		return nil, nil, err
	}
	// A server that could read what is hidden from this turn runs a second time, without it.
	key := s.key()
	key.Variant = strings.Join(hidden, "\x00")
	for {
		held, err := lease.Take(ctx, s.Leases, key, serverIdleTime, func() (*link, error) { return s.start(ctx, turn, box, limit) })
		if err != nil {
			return nil, nil, err
		}
		listing, cancel := s.within(ctx, limit)
		tools, err := held.Thing.Tools(listing)
		if err == nil {
			cancel()
			return held, tools, nil
		}
		held.Release(ctx.Err() == nil)
		err = held.Thing.explain(listing, err)
		if cancel(); held.Fresh || ctx.Err() != nil {
			return nil, nil, err
		}
	}
}

// Connection is a server that is ready for one call of a tool. The caller releases it.
type Connection struct {
	server
	tool Tool
	held *lease.Lease[*link]
	hung bool
}

// Connect starts a tool's server if need be, and makes sure that the tool is as it was pinned. It calls
// onNewTools if the server offers more than are pinned.
func (s *Servers) Connect(ctx context.Context, permit gate.Permit, tool Tool, onNewTools func()) (*Connection, error) {
	named, err := s.named(tool.Server)
	if err != nil {
		return nil, serverError(tool.Server, err)
	}
	held, live, err := named.use(ctx, permit.Turn(), named.timeout())
	if err != nil {
		return nil, serverError(tool.Server, err)
	}
	c := &Connection{server: named, tool: tool, held: held}
	hasNewTools, err := named.holdToPin(ctx, permit.Turn(), tool, live)
	if hasNewTools {
		onNewTools()
	}
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// ChangesWorkspace reports whether the server can write there.
func (c *Connection) ChangesWorkspace() bool { return c.held.Thing.changesWorkspace }

// Call returns the result with secrets redacted, and what the server was refused meanwhile.
func (c *Connection) Call(ctx context.Context, arguments Arguments) (_ Result, refusals []string, _ error) {
	ctx, cancel := c.within(ctx, c.timeout())
	defer cancel()
	l := c.held.Thing
	result, err := l.Call(ctx, c.tool.Definition, arguments.Object())
	if c.hung = ctx.Err() != nil; err != nil {
		return Result{}, nil, serverError(c.name, errors.New(c.redact(l.explain(ctx, err).Error())))
	}
	result.Text = c.redact(result.Text)
	return result, l.outlet.TakeRefusals(), nil
}

// Release lets go of the server, and ends one that hung.
func (c *Connection) Release() { c.held.Release(c.hung) }
