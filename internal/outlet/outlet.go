// Package outlet is a sandbox's way to the network. Each connection passes the gate, and then the one dialer.
package outlet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"baihu/internal/egress"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/policy"
)

// maxRefusals is how many hosts can be refused before all new ones are refused unasked, so that a program
// cannot wear the owner down or fill the record.
const maxRefusals = 10

// Outlet serves one command line or one server.
type Outlet struct {
	Dialer *egress.Dialer
	Turn   *gate.Turn
	// Refused, which may be nil, hears of each refusal once.
	Refused func(note string)

	// allowed has each host recorded once, without waiting for a question about another.
	allowed sync.Map

	// asking guards answers, which makes "once" and "no" last while the program opens many connections.
	// Its keys are the questions, so one host is asked about once for both web ports.
	asking  sync.Mutex
	answers map[string]error

	mu       sync.Mutex
	refusals []string
}

// For returns what serves the connections of a program, as a sandbox's job takes it.
func (o *Outlet) For(program string) func(context.Context, net.Conn, string) {
	return func(ctx context.Context, conn net.Conn, service string) {
		// A question lasts as long as the command, not the request. Otherwise a program could withdraw
		// one and put another under the owner's finger, and a client that retries would ask anew.
		permit := func(_ context.Context, hostport string) error { return o.permit(ctx, program, hostport) }
		if refused := o.serve(ctx, conn, service, permit); refused != nil {
			o.note(refused)
		}
	}
}

// serve returns the connection's refusal, if there was one.
func (o *Outlet) serve(ctx context.Context, conn net.Conn, service string, permit func(context.Context, string) error) *egress.RefusedError {
	if service == "" {
		refused, _ := errors.AsType[*egress.RefusedError](o.Dialer.ServeProxy(ctx, conn, permit))
		return refused
	}
	if err := permit(ctx, service); err != nil {
		return &egress.RefusedError{HostPort: service, Err: err}
	}
	_ = o.Dialer.Forward(ctx, conn, service) // The program sees the connection close.
	return nil
}

func network(hostport string, effect policy.Effect) gate.Request {
	return gate.Request{Action: gate.Action{Tool: "network", Target: hostport}, Effect: effect}
}

func (o *Outlet) permit(ctx context.Context, program, hostport string) error {
	request := network(hostport, policy.Connect{Program: program, HostPort: hostport, Private: o.Dialer.Exempts(hostport)})
	pass := func() error {
		_, err := o.Turn.Clear(ctx, request)
		return err
	}
	decision := o.Turn.Judge(request).Decision()
	if decision.Verdict == policy.Allow {
		recorded, _ := o.allowed.LoadOrStore(hostport, sync.OnceValue(pass))
		return recorded.(func() error)()
	}
	o.asking.Lock()
	defer o.asking.Unlock()
	if answer, answered := o.answers[decision.Reason]; answered {
		return answer
	}
	if o.isFull() {
		return policy.Refusal{Decision: decision}
	}
	answer := pass()
	if ctx.Err() != nil {
		return policy.Refuse(decision.Rule, "%s; the command gave up before the owner answered", decision.Reason)
	}
	if o.answers == nil {
		o.answers = map[string]error{}
	}
	o.answers[decision.Reason] = answer
	return answer
}

func (o *Outlet) isFull() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.refusals) >= maxRefusals
}

func (o *Outlet) note(refused *egress.RefusedError) {
	note := fmt.Sprintf("the connection to %s was not made: %v", refused.HostPort, hint.Inline(refused.Err))
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.refusals) == maxRefusals || slices.Contains(o.refusals, note) {
		return
	}
	if o.refusals = append(o.refusals, note); o.Refused != nil {
		o.Refused(note)
	}
	if _, blocked := errors.AsType[*egress.BlockedError](refused); blocked {
		// The dialer has refused it already, so a failure to record changes nothing.
		_, _ = o.Turn.Clear(context.Background(), network(refused.HostPort, policy.Refuse("N2", "%v", refused.Err)))
	}
}

// TakeRefusals returns what has been refused since it was last called.
func (o *Outlet) TakeRefusals() (notes []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	notes, o.refusals = o.refusals, nil
	return notes
}
