// Package gate is the only road from a model to an effect (A3). It has the policy decide, asks if the policy
// says so, takes a place in the hourly budget and records, in that order. Only then does it give a permit.
package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"baihu/internal/audit"
	"baihu/internal/authority"
	"baihu/internal/policy"
	"baihu/internal/secret"
	"baihu/internal/store"
)

// Gate guards one workspace. It is safe for concurrent use.
type Gate struct {
	store    *store.Store
	audit    *audit.Log
	redactor *secret.Redactor
	paths    policy.Paths
}

// New does no I/O.
func New(db *store.Store, trail *audit.Log, redactor *secret.Redactor, paths policy.Paths) *Gate {
	return &Gate{db, trail, redactor, paths}
}

// Caller is who a turn is for.
type Caller struct {
	Authority    authority.Authority
	Conversation string
	// Approver is nil where nobody can answer.
	Approver Approver
	// Unattended is set if nobody is waiting for the turn, so that its questions stay open for longer.
	Unattended bool
	// Inbox is the item that the turn answers, or 0.
	Inbox int64
	// Parent is set for a helper that its parent waits for. Any other turn starts with LinksUsed.
	Parent    *Turn
	LinksUsed int
	// BriefApproved is as in [policy.Facts].
	BriefApproved bool
}

// Turn is one caller's use of the gate, from a message to its answer. It is safe for concurrent use.
type Turn struct {
	gate   *Gate
	caller Caller
	// id ties the turn's records and its checkpoint together.
	id     string
	family *family

	// mu guards the rest.
	mu      sync.Mutex
	answers []*answered
	// receipts are of the outside changes that nobody was asked about.
	receipts []string
	// spent is what the turn's model calls have cost since its last record.
	spent    store.Spending
	recorded bool
}

// Begin starts a turn, which the caller ends.
func (g *Gate) Begin(caller Caller) *Turn {
	t := &Turn{gate: g, caller: caller, id: strings.ToLower(rand.Text()[:10]), family: &family{links: caller.LinksUsed}}
	if caller.Parent != nil {
		t.family, t.caller.Inbox = caller.Parent.family, caller.Parent.caller.Inbox
	}
	return t
}

// ID names the turn.
func (t *Turn) ID() string { return t.id }

// Authority is the turn's.
func (t *Turn) Authority() authority.Authority { return t.caller.Authority }

// Action says exactly what is about to be done, for a question and for the record.
type Action struct {
	Tool string `json:"tool"`
	// Target is the command, path or host.
	Target string `json:"target"`
	// Diff is the change to a file, if there is one.
	Diff string `json:"diff,omitempty"`
}

// Request is an action with its effect.
type Request struct {
	Action
	Effect policy.Effect
	// Conversation is needed only for an effect that sends data somewhere.
	Conversation policy.Conversation
}

// Judged is a request with the policy's decision, which only the gate can put in it.
type Judged struct {
	request  Request
	decision policy.Decision
}

// Decision returns a copy.
func (j Judged) Decision() policy.Decision { return j.decision }

// Facts are those of the turn, with some grants that were approved for one action only.
func (t *Turn) Facts(approved ...policy.Grant) policy.Facts {
	return policy.Facts{Paths: t.gate.paths, BriefApproved: t.caller.BriefApproved, Granted: func(grant policy.Grant) bool {
		if slices.Contains(approved, grant) || t.family.wasGiven(grant) {
			return true
		}
		// Read each time, so that revoking takes effect at once. A failed read grants nothing.
		granted, _ := t.gate.store.Granted(t.gate.paths.Workspace, grant)
		if origin := t.caller.Authority.Origin(); !granted && origin.IsScheduled() {
			allowance, _ := t.gate.store.AllowanceOf(origin)
			return slices.Contains(allowance.Granted, grant)
		}
		return granted
	}, GrantedForNow: func(grant policy.Grant) bool {
		granted, _ := t.gate.store.ApprovedFor(t.caller.Conversation, t.caller.Authority.Actor(), grant)
		return granted
	}}
}

// Judge asks the policy, and changes nothing.
func (t *Turn) Judge(request Request) Judged {
	facts := t.Facts()
	facts.Conversation = request.Conversation
	t.family.mu.Lock()
	facts.Conversation.Links = t.family.links
	t.family.mu.Unlock()
	return Judged{request, policy.Decide(t.caller.Authority, request.Effect, facts)}
}

// Allows reports whether an effect needs nobody's approval. It is for what baihu itself puts before the model.
func (t *Turn) Allows(effect policy.Effect) bool {
	return t.Judge(Request{Effect: effect}).decision.Verdict == policy.Allow
}

// Permit is the proof that an action has passed the gate.
type Permit struct {
	Judged
	turn *Turn
}

// Admit lets an action through, or returns why not. Nothing of it may happen before.
func (t *Turn) Admit(ctx context.Context, j Judged) (Permit, error) {
	j = t.takeLinks(j)
	given := t.consent(ctx, j)
	given.refusal = cmp.Or(given.refusal, context.Cause(ctx))
	if err := t.record(j, given, true); err != nil {
		return Permit{}, err
	}
	return Permit{j, t}, nil
}

// Clear is [Turn.Admit] for what does not count toward the hourly budget: a part of an action, or the owner's own.
func (t *Turn) Clear(ctx context.Context, request Request) (Permit, error) {
	j := t.takeLinks(t.Judge(request))
	if err := t.record(j, t.consent(ctx, j), false); err != nil {
		return Permit{}, err
	}
	return Permit{j, t}, nil
}

// Administer clears something that the owner is about to do in person. No tool leads here.
func (t *Turn) Administer(ctx context.Context, what, target string) error {
	_, err := t.Clear(ctx, Request{Action: Action{Tool: what, Target: target}, Effect: policy.Administer{}})
	return err
}

// Turn is where the further parts of a permitted action are cleared.
func (p Permit) Turn() *Turn { return p.turn }

// Fault is a failure of baihu's own state. No model can mend it, so it ends the turn.
type Fault struct{ error }

func (f Fault) Unwrap() error { return f.error }

// AsFault returns nil for nil.
func AsFault(err error) error {
	if err == nil {
		return nil
	}
	return Fault{err}
}
