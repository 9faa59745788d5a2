// Package budget caps what a day's model calls may cost (A6).
package budget

import (
	"time"

	"baihu/internal/hint"
	"baihu/internal/policy"
	"baihu/internal/store"
)

// Daily is the cap that all of an owner's processes share.
type Daily struct {
	Store *store.Store
	Cents int
	// Tokens is for the models with no known price.
	Tokens int64
}

const microUSDPerCent = 10_000

// MaySpend returns an error once today's model calls have reached the cap.
func (d Daily) MaySpend() error {
	spent, err := d.Store.SpentOn(time.Now())
	switch {
	case err != nil:
		return err
	case spent.MicroUSD >= int64(d.Cents)*microUSDPerCent:
		return hint.With(policy.Refuse("A6", "today's model calls have cost $%.2f, which reaches max_cost_per_day_cents = %d", float64(spent.MicroUSD)/1e6, d.Cents),
			"wait until midnight, or run: baihu config set autonomy.max_cost_per_day_cents NUMBER")
	case spent.UnpricedTokens > 0 && spent.UnpricedTokens >= d.Tokens:
		return hint.With(policy.Refuse("A6", "models with no known price have used %d tokens today, which reaches max_tokens_per_day = %d", spent.UnpricedTokens, d.Tokens),
			"wait until midnight, raise autonomy.max_tokens_per_day, or set input_price and output_price")
	}
	return nil
}
