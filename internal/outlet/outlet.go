// Package outlet is a sandbox's way to the network. Each connection passes the gate, and then the one dialer.
package outlet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"sync"

	"baihu/internal/egress"
	"baihu/internal/gate"
	"baihu/internal/hint"
	"baihu/internal/keyring"
	"baihu/internal/policy"
)

// maxRefusals is how many hosts can be refused before all new ones are refused unasked, so that a program
// cannot wear the owner down or fill the record.
const maxRefusals = 10

// Outlet serves one command line or one server.
type Outlet struct {
	Dialer *egress.Dialer
	// Keys is nil where no secret is added.
	Keys *keyring.Ring
	Turn *gate.Turn
	// Effect, if set, is what a connection is judged as, in place of a [policy.Connect].
	Effect func(hostport string, private bool) policy.Effect
	// Refused, which may be nil, hears of each refusal once.
	Refused func(note string)
	// Postpones is set where an answer may take hours. A host that needs one is then refused for now, and kept for [Outlet.Postponed].
	Postpones bool

	// allowed has each host recorded once, without waiting for a question about another.
	allowed sync.Map
	// inspected holds the hosts that a request has been read for.
	inspected sync.Map

	// asking guards answers, which makes "once" and "no" last while the program opens many connections.
	// Its keys are the questions, so one host is asked about once for both web ports.
	asking  sync.Mutex
	answers map[string]error

	mu        sync.Mutex
	refusals  []string
	postponed []gate.Request
}

// Way is the outlet as one program uses it. It implements a sandbox's Outlet.
type Way struct {
	*Outlet
	program string
	// publishing is what the policy has put off asking about.
	publishing []policy.Grant
}

// For returns what serves the connections of a program, as a sandbox's job takes it.
func (o *Outlet) For(program string, publishing ...policy.Grant) Way {
	return Way{o, program, publishing}
}

// Kit returns what the program needs in order to use the owner's secrets.
func (w Way) Kit() (keyring.Kit, error) { return w.Keys.Kit(w.Turn.Authority()) }

// Admits reports whether the program may connect straight to hostport, and asks if need be.
func (w Way) Admits(ctx context.Context, hostport string) bool {
	to, err := w.Dialer.Canonical(hostport)
	if err == nil {
		hostport, err = to, w.permit(ctx, to)
	}
	if err != nil {
		w.note(&egress.RefusedError{HostPort: hostport, Err: err})
	}
	return err == nil
}

// Serve serves a connection to hostport, or to the proxy if that is "".
func (w Way) Serve(ctx context.Context, conn net.Conn, hostport string) {
	// A question lasts as long as the command, not the request. Otherwise a program could withdraw
	// one and put another under the owner's finger, and a client that retries would ask anew.
	permit := func(_ context.Context, hostport string) error { return w.permit(ctx, hostport) }
	var err error
	if hostport == "" {
		err = w.Dialer.ServeProxy(ctx, conn, permit, inspector{w, ctx})
	} else if w.Admits(ctx, hostport) {
		err = w.Dialer.Forward(ctx, conn, hostport, inspector{w, ctx})
	}
	if refused, isRefusal := errors.AsType[*egress.RefusedError](err); isRefusal {
		w.note(refused)
	}
}

func network(hostport string, effect policy.Effect) gate.Request {
	return gate.Request{Action: gate.Action{Tool: "network", Target: hostport}, Effect: effect}
}

func (w Way) permit(ctx context.Context, hostport string) error {
	connect := policy.Connect{Program: w.program, HostPort: hostport, Private: w.Dialer.Exempts(hostport)}
	if len(w.publishing) > 0 && !w.Keys.Binds(hostport) {
		connect.Publishing = w.publishing
	}
	request := network(hostport, connect)
	if w.Postpones {
		if j := w.Turn.Judge(request); w.Turn.NeedsAnswer(j) {
			w.postpone(request)
			return policy.Refuse(j.Decision().Rule, "%s; the owner is asked once the command has ended", j.Decision().Reason)
		}
	}
	if w.Effect != nil {
		request.Effect = w.Effect(hostport, w.Dialer.Exempts(hostport))
	}
	return w.clear(ctx, request, hostport)
}

func (o *Outlet) postpone(request gate.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.postponed) < maxRefusals && !slices.ContainsFunc(o.postponed, func(r gate.Request) bool { return reflect.DeepEqual(r.Effect, request.Effect) }) {
		o.postponed = append(o.postponed, request)
	}
}

// Postponed returns the connections that nobody has been asked about yet.
func (o *Outlet) Postponed() []gate.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.postponed)
}

// clear takes a request through the gate. A yes lasts for all that are like it, unless like is "". A no always lasts.
func (o *Outlet) clear(ctx context.Context, request gate.Request, like string) error {
	pass := func() error {
		_, err := o.Turn.Clear(ctx, request)
		return err
	}
	decision := o.Turn.Judge(request).Decision()
	if decision.Verdict == policy.Allow && like == "" {
		return pass()
	} else if decision.Verdict == policy.Allow {
		recorded, _ := o.allowed.LoadOrStore(like, sync.OnceValue(pass))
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
	if answer != nil || like != "" {
		o.answers[decision.Reason] = answer
	}
	return answer
}

func (o *Outlet) isFull() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.refusals) >= maxRefusals
}

func (o *Outlet) note(refused *egress.RefusedError) {
	note := fmt.Sprintf("the connection to %s was not made: %v", refused.HostPort, hint.Inline(refused.Err))
	if refused.Inspected {
		note = fmt.Sprintf("a request to %s was refused: %v", refused.HostPort, hint.Inline(refused.Err))
	}
	if _, trusts := o.inspected.Load(refused.HostPort); trusts && errors.Is(refused, egress.ErrDistrusted) {
		return // It was a spare connection.
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.refusals) == maxRefusals || slices.Contains(o.refusals, note) {
		return
	}
	if o.refusals = append(o.refusals, note); o.Refused != nil {
		o.Refused(note)
	}
	rule := "N2"
	_, recorded := errors.AsType[policy.Refusal](refused)
	if _, blocked := errors.AsType[*egress.BlockedError](refused); recorded || !blocked && !refused.Inspected {
		return
	} else if !blocked {
		rule = "S7"
	}
	// It has been refused already, so a failure to record changes nothing.
	_, _ = o.Turn.Clear(context.Background(), network(refused.HostPort, policy.Refuse(rule, "%v", refused.Err)))
}

// TakeRefusals returns what has been refused since it was last called.
func (o *Outlet) TakeRefusals() (notes []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	notes, o.refusals = o.refusals, nil
	return notes
}
