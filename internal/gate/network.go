package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"baihu/internal/egress"
	"baihu/internal/policy"
)

// maxRefusedHosts is how many hosts a command can be refused before it is refused all new ones
// unasked, so that it cannot wear the owner down.
const maxRefusedHosts = 10

// network is what one command line has been told about hosts.
type network struct {
	mu sync.Mutex
	// answers makes "once" and "no" last for the command, which may open many connections. Its
	// keys are the questions, so one host is asked about once for both web ports.
	answers map[string]error
	notes   []string
	// allowed has each host recorded once, without waiting for a question about another.
	allowed sync.Map
}

// connector serves the connections of program, a part of the command.
func (c *command) connector(program string) func(context.Context, net.Conn, string) {
	return func(ctx context.Context, conn net.Conn, service string) {
		// A question lasts as long as the command, not the request. Otherwise a program could withdraw
		// one and put another under the owner's finger, and a client that retries would ask anew.
		permit := func(_ context.Context, hostport string) error { return c.permit(ctx, program, hostport) }
		if refused := c.connect(ctx, conn, service, permit); refused != nil {
			c.noteRefusal(refused)
		}
	}
}

// connect serves one connection from a sandbox, and returns its refusal, if there was one.
func (g *Gate) connect(ctx context.Context, conn net.Conn, service string, permit func(context.Context, string) error) *egress.RefusedError {
	if service == "" {
		refused, _ := errors.AsType[*egress.RefusedError](g.Dialer.ServeProxy(ctx, conn, permit))
		return refused
	}
	if err := permit(ctx, service); err != nil {
		return &egress.RefusedError{HostPort: service, Err: err}
	}
	_ = g.Dialer.Forward(ctx, conn, service) // The program sees the connection close.
	return nil
}

func (c *command) permit(ctx context.Context, program, hostport string) error {
	decision := c.rules.Host(program, hostport, c.Dialer.Exempts(hostport))
	action, n := Action{Tool: "network", Target: hostport}, &c.network
	if decision.Verdict == policy.Allow {
		recorded, _ := n.allowed.LoadOrStore(hostport, sync.OnceValue(func() error { return c.settle(ctx, action, decision) }))
		return recorded.(func() error)()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if answer, answered := n.answers[decision.Reason]; answered {
		return answer
	}
	if len(n.notes) >= maxRefusedHosts {
		return policy.Refusal{Decision: decision}
	}
	c.clock.pause()
	defer c.clock.resume()
	answer := c.settle(ctx, action, decision)
	if ctx.Err() != nil {
		return refusal(decision.Rule, "%s; the command gave up before the owner answered", decision.Reason)
	}
	if n.answers == nil {
		n.answers = map[string]error{}
	}
	n.answers[decision.Reason] = answer
	return answer
}

func refusalNote(refused *egress.RefusedError) string {
	return fmt.Sprintf("the connection to %s was not made: %v", refused.HostPort, withAdvice(refused.Err))
}

func (c *command) noteRefusal(refused *egress.RefusedError) {
	n, note := &c.network, refusalNote(refused)
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.notes) < maxRefusedHosts && !slices.Contains(n.notes, note) {
		n.notes = append(n.notes, note)
		c.caller.Notify(note)
		if _, blocked := errors.AsType[*egress.BlockedError](refused); blocked {
			// The dialer has refused it already, so a failure to record changes nothing.
			_ = c.settle(context.Background(), Action{Tool: "network", Target: refused.HostPort}, refusal("N2", "%v", refused.Err).Decision)
		}
	}
}
