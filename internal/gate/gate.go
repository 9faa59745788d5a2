// Package gate is the only road from a model to an effect (A3). Each action passes the policy, the
// owner's approval if the policy asks for it, the hourly budget and the audit trail, in that order, and only then runs.
package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"baihu/internal/audit"
	"baihu/internal/autorun"
	"baihu/internal/changes"
	"baihu/internal/config"
	"baihu/internal/egress"
	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/sandbox"
	"baihu/internal/secret"
	"baihu/internal/store"
	"baihu/internal/workspace"
)

// Gate guards one workspace. It is safe for concurrent use.
type Gate struct {
	Config    *config.Config
	Store     *store.Store
	Workspace *workspace.Workspace
	Sandbox   *sandbox.Sandbox
	Dialer    *egress.Dialer
	Redactor  *secret.Redactor
	Audit     *audit.Log
	Changes   changes.Keeper
	Assistant
	Extensions

	hasPrograms atomic.Bool
}

// Close lets go of the processes that the gate keeps warm. Turns that are under way can finish.
func (g *Gate) Close() {
	g.Sandbox.Close()
	g.closeExtensions()
}

// Origin says where a message came from. Its JSON form waits in the inbox.
type Origin struct {
	// From says who sent it.
	From string `json:"from"`
	// Guest is set for a sender who is not an owner, and so gets no tools, files or memory (H3).
	Guest bool `json:"guest,omitempty"`
	// Shared is set where others than the owner read the answer, as in a group chat.
	Shared bool `json:"shared,omitempty"`
	// ReplyTo, if set, is the chat that the answer goes to through the outbox.
	ReplyTo store.Address `json:"reply_to,omitzero"`
}

// Caller is the front end that a turn came from.
type Caller struct {
	Origin
	Conversation string
	// Approver is nil where nobody can answer.
	Approver Approver
	// Notify tells the owner of something that baihu did. It may be nil.
	Notify func(string)
	// Tell is for what the owner must hear even where notices are not shown. It may be nil.
	Tell func(string)
	// Unheard is set if nobody reads what the turn has to tell.
	Unheard bool
	// Ready, which may be nil, is called before the owner is asked and before an action runs. Its error
	// stops the action. It is where the caller makes sure that the call itself has been stored (R3).
	Ready func() error
}

// Turn is one caller's use of the gate, from a message to its answer. Actions that only observe may
// run at the same time; the others must come one after another.
type Turn struct {
	*Gate
	caller Caller
	// id ties the turn's records and its checkpoint together.
	id string
	// asking keeps questions from crossing, and guards answers.
	asking  sync.Mutex
	answers []answered
	// rehearsal, while it is set, collects the questions of actions in place of running them.
	rehearsal *[]asked
	ledger    turnLedger
	reach     turnReach
	changes   *changes.Turn
	told      bool
}

// Begin starts a turn, which the caller must end.
func (g *Gate) Begin(caller Caller) *Turn {
	if caller.Ready == nil {
		caller.Ready = func() error { return nil }
	}
	if caller.Notify == nil {
		caller.Notify = func(string) {}
	}
	t := &Turn{Gate: g, caller: caller, id: strings.ToLower(rand.Text()[:10])}
	source := autorun.Source{Turn: t.id, Conversation: caller.Conversation, From: t.sender(), Told: !caller.Unheard, Asked: caller.Approver != nil}
	t.changes = g.Changes.Begin(source, t.recordHeld)
	return t
}

// Caller returns who the turn is for.
func (t *Turn) Caller() Caller { return t.caller }

// End finishes a turn.
func (t *Turn) End() error {
	t.tell(t.changes.End()...)
	return t.recordEnd()
}

// Untouched reports whether no action has come to the gate, so that [Turn.End] has nothing to do.
func (t *Turn) Untouched() bool { return !t.ledger.recorded && !t.told }

// Level is the autonomy level.
func (g *Gate) Level() policy.Level { return policy.Level(g.Config.Autonomy.Level) }

// policy returns the rules in force, with the grants that were approved for one action only.
func (g *Gate) policy(approved ...policy.Grant) policy.Policy {
	return policy.Policy{
		Level: g.Level(), Paths: g.Workspace.Paths,
		AllowedCommands: g.Config.Autonomy.AllowedCommands, AllowedHosts: g.Config.Network.AllowedHosts,
		Granted: func(grant policy.Grant) bool {
			if slices.Contains(approved, grant) {
				return true
			}
			// Read each time, so that revoking takes effect at once. A failed read grants nothing.
			granted, _ := g.Store.Granted(g.Workspace.Paths.Workspace, grant)
			return granted
		},
	}
}

// admit lets an action through, or returns why not. Nothing before it may have an effect.
func (t *Turn) admit(ctx context.Context, action Action, decision policy.Decision) error {
	if t.rehearsal != nil {
		if decision.Verdict == policy.Ask {
			*t.rehearsal = append(*t.rehearsal, asked{action, decision})
		}
		return errRehearsal
	}
	return t.record(action, decision, cmp.Or(t.consent(ctx, action, decision), context.Cause(ctx)), true)
}

// settle is admit for a part of an action that has been counted against the hourly budget already.
func (t *Turn) settle(ctx context.Context, action Action, decision policy.Decision) error {
	return t.record(action, decision, t.consent(ctx, action, decision), false)
}

func refusal(rule, format string, args ...any) policy.Refusal {
	return policy.Refusal{Decision: policy.Decision{Rule: rule, Reason: fmt.Sprintf(format, args...)}}
}

// Fault is a failure of baihu's own state. No model can mend it, so it ends the turn.
type Fault struct{ error }

func (f Fault) Unwrap() error { return f.error }

const microUSDPerCent = 10_000

// MaySpend returns an error once today's model calls have reached their cap (A6).
func (g *Gate) MaySpend() error {
	spent, err := g.Store.SpentOn(time.Now())
	autonomy := g.Config.Autonomy
	switch {
	case err != nil:
		return err
	case spent.MicroUSD >= int64(autonomy.MaxCostPerDayCents)*microUSDPerCent:
		return hint.With(refusal("A6", "today's model calls have cost $%.2f, which reaches max_cost_per_day_cents = %d",
			float64(spent.MicroUSD)/1e6, autonomy.MaxCostPerDayCents),
			"wait until midnight, or run: baihu config set autonomy.max_cost_per_day_cents NUMBER")
	case spent.UnpricedTokens > 0 && spent.UnpricedTokens >= autonomy.MaxTokensPerDay:
		return hint.With(refusal("A6", "models with no known price have used %d tokens today, which reaches max_tokens_per_day = %d",
			spent.UnpricedTokens, autonomy.MaxTokensPerDay),
			"wait until midnight, raise autonomy.max_tokens_per_day, or set input_price and output_price")
	}
	return nil
}
