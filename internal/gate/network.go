package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"baihu/internal/egress"
	"baihu/internal/hint"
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
}

// connector serves the connections of program, a part of the command.
func (c *command) connector(program string) func(context.Context, net.Conn, string) {
	return func(ctx context.Context, conn net.Conn, service string) {
		// A question lasts as long as the command, not the request. Otherwise a program could withdraw
		// one and put another under the owner's finger, and a client that retries would ask anew.
		permit := func(_ context.Context, hostport string) error { return c.permit(ctx, program, hostport) }
		if service == "" {
			if refused, ok := errors.AsType[*egress.RefusedError](c.Dialer.ServeProxy(ctx, conn, permit)); ok {
				c.noteRefusal(refused.HostPort, refused.Err)
			}
		} else if err := permit(ctx, service); err != nil {
			c.noteRefusal(service, err)
		} else {
			_ = c.Dialer.Forward(ctx, conn, service) // The command sees the connection close.
		}
	}
}

func (c *command) permit(ctx context.Context, program, hostport string) error {
	decision := c.rules.Host(program, hostport, c.Dialer.Exempts(hostport))
	if decision.Verdict == policy.Allow {
		return nil
	}
	n := &c.network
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
	answer := c.settle(ctx, Action{Tool: "network", Target: hostport}, decision)
	if ctx.Err() != nil {
		return refusal(decision.Rule, "%s; the command gave up before the owner answered", decision.Reason)
	}
	if n.answers == nil {
		n.answers = map[string]error{}
	}
	n.answers[decision.Reason] = answer
	return answer
}

func (c *command) noteRefusal(hostport string, err error) {
	note := fmt.Sprintf("the connection to %s was not made: %v", hostport, err)
	if advice := hint.Of(err); advice != "" {
		note += "; " + advice
	}
	n := &c.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.notes) < maxRefusedHosts && !slices.Contains(n.notes, note) {
		n.notes = append(n.notes, note)
		c.caller.Notify(note)
	}
}
