package agent

import (
	"context"

	"baihu/internal/llm"
)

// searcher is nil unless the model's service is the one to search with.
func (t *turn) searcher() func(context.Context, string) (llm.Found, error) {
	service, ok := t.model.(llm.Searcher)
	if !ok || !service.CanSearch() || t.machine.Config.Web.Search.Provider != "" {
		return nil
	}
	return func(ctx context.Context, query string) (llm.Found, error) {
		if err := t.budget.MaySpend(); err != nil {
			return llm.Found{}, err
		}
		found, err := service.Search(ctx, t.machine.Redactor.Redact(query))
		t.observing.Lock()
		defer t.observing.Unlock()
		t.searches = append(t.searches, found.Usage)
		return found, err
	}
}

// countSearches stores what the calls that have just ended spent on searching.
func (t *turn) countSearches() {
	for _, usage := range t.searches {
		t.answer.Spending.Add(usage)
		t.effects.Spent(usage)
		t.storeSoon(usage)
	}
	t.searches = nil
}
