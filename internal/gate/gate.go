// Package gate is the only road from a model to an effect (A3). Each action passes the policy, the
// owner's approval if the policy asks for it, and the hourly budget, in that order, and only then runs.
package gate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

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
}

// Caller is the front end that a turn came from.
type Caller struct {
	// Approver is nil where nobody can answer.
	Approver Approver
	// Notify tells the owner of something that baihu did. It may be nil.
	Notify func(string)
}

// Turn is one caller's use of the gate, from a message to its answer. Actions that only observe may
// run at the same time; the others must come one after another.
type Turn struct {
	*Gate
	caller Caller
	// asking keeps questions from crossing.
	asking sync.Mutex
	// watch is nil until the turn first changes something.
	watch *workspace.Watch
}

// Begin starts a turn, which the caller must end.
func (g *Gate) Begin(caller Caller) *Turn {
	if caller.Notify == nil {
		caller.Notify = func(string) {}
	}
	return &Turn{Gate: g, caller: caller}
}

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

// admit lets an action through, or returns why not.
func (t *Turn) admit(ctx context.Context, action Action, decision policy.Decision) error {
	if err := t.settle(ctx, action, decision); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	limit := t.Config.Autonomy.MaxActionsPerHour
	wait, err := t.Store.TakeAction(time.Now(), limit)
	if err != nil {
		return Fault{err}
	}
	if wait > 0 {
		return refusal("A5", "the limit of %d actions an hour (autonomy.max_actions_per_hour) is used up; the next is possible in %s",
			limit, (wait + time.Second).Truncate(time.Second))
	}
	return nil
}

func refusal(rule, format string, args ...any) error {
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
