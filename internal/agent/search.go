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
func (t *turn) countSearches() (err error) {
	for ; len(t.searches) > 0 && err == nil; t.searches = t.searches[1:] {
		t.answer.Spending.Add(t.searches[0])
		t.effects.Spent(t.searches[0])
		err = t.count(t.searches[0])
	}
	return err
}
