package llm

import "context"

// Searcher is a model whose service may have a web search of its own.
type Searcher interface {
	CanSearch() bool
	// Search gives its usage even with an error.
	Search(ctx context.Context, query string) (Found, error)
}

// Found is what a search gave.
type Found struct {
	Pages []Source
	// Summary is a model's own words, where the service gives no excerpts.
	Summary string
	// Searches is how many the service made and charges for, if it says.
	Searches int
	Usage    Usage
}

// Source is a page that a service's search came to, and never one that a model wrote.
type Source struct{ Title, URL, Excerpt string }
