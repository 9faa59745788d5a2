package gate

import (
	"slices"
	"sync"

	"baihu/internal/policy"
)

// family is what a turn shares with its helpers, so that starting one gains nothing (A7).
type family struct {
	// asking keeps questions from crossing.
	asking sync.Mutex

	// mu guards the rest.
	mu sync.Mutex
	// links is how many links on pages have been followed, and helpers how many of those have been started.
	links, helpers int
	// given are approvals that last until the turn ends.
	given   []policy.Grant
	refused []string
}

// takeLinks judges again if calls that ran beside this one have used up the links that it was allowed.
func (t *Turn) takeLinks(j Judged) Judged {
	for f := t.family; j.decision.Links > 0; j = t.Judge(j.request) {
		f.mu.Lock()
		room := f.links+j.decision.Links <= policy.MaxLinksPerTurn
		if room {
			f.links += j.decision.Links
		}
		f.mu.Unlock()
		if room {
			break
		}
	}
	return j
}

// LendLinks gives up half of the links that are left, for a helper that outlives the turn.
func (t *Turn) LendLinks() int {
	f := t.family
	f.mu.Lock()
	defer f.mu.Unlock()
	lent := (policy.MaxLinksPerTurn - f.links) / 2
	f.links += lent
	return lent
}

// CountHelper refuses one too many.
func (t *Turn) CountHelper(p Permit) error {
	f := t.family
	f.mu.Lock()
	f.helpers++
	over := f.helpers > policy.MaxHelpersPerTurn
	f.mu.Unlock()
	if !over {
		return nil
	}
	refusal := policy.Refuse("A7", "this turn has started %d helpers, which is the most; do the rest yourself", policy.MaxHelpersPerTurn)
	return t.record(p.Judged, answered{refusal: refusal}, false)
}

func (f *family) wasGiven(grant policy.Grant) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Contains(f.given, grant)
}

// keptRefusals is enough to say what went wrong.
const keptRefusals = 3

func (f *family) noteRefusal(reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.refused) < keptRefusals && !slices.Contains(f.refused, reason) {
		f.refused = append(f.refused, reason)
	}
}

// Refused returns the reasons of the first refusals.
func (t *Turn) Refused() []string {
	t.family.mu.Lock()
	defer t.family.mu.Unlock()
	return slices.Clone(t.family.refused)
}
