package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"baihu/internal/config"
)

// MaxResults is how many results a search gives.
const MaxResults = 8

// Result is a page that a search found.
type Result struct {
	Title string `json:"title"`
	URL   string `json:"url"`
	// Content is an excerpt. Brave calls it a description.
	Content     string `json:"content"`
	Description string `json:"description"`
}

// Search asks the owner's search service.
func Search(ctx context.Context, client *http.Client, service config.Search, query string) ([]Result, error) {
	request, err := searchRequest(ctx, service, query)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", UserAgent)
	// The query is for that service alone.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d %s%s", service.Provider, response.StatusCode, http.StatusText(response.StatusCode), advice(service, response.StatusCode))
	}
	var answer struct {
		Results []Result
		Web     struct{ Results []Result }
		// Silent are SearXNG's engines that gave no answer, each with the reason.
		Silent [][]string `json:"unresponsive_engines"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, MaxBytes)).Decode(&answer); err != nil {
		return nil, fmt.Errorf("the answer of %s is not a list of results: %w", service.Provider, err)
	}
	results := answer.Results
	if len(results) == 0 && len(answer.Silent) > 0 {
		return nil, fmt.Errorf("%s found nothing, and these of its engines did not answer: %.300s", service.Provider, fmt.Sprint(answer.Silent))
	}
	for _, r := range answer.Web.Results {
		results = append(results, Result{Title: html.UnescapeString(r.Title), URL: r.URL, Content: html.UnescapeString(r.Description)})
	}
	return results[:min(len(results), MaxResults)], nil
}

func advice(service config.Search, status int) string {
	switch {
	case service.Provider == "searxng" && status == http.StatusForbidden:
		return "; add json to search.formats in its settings.yml"
	case service.Provider == "searxng" && status == http.StatusTooManyRequests:
		return "; its limiter turns programs away, so add this machine to pass_ip in its limiter.toml"
	case service.Provider == "brave" && status == http.StatusUnprocessableEntity:
		return "; keep the query within 400 characters and 50 words, or else check web.search.api_key"
	case service.Provider == "tavily" && (status == 432 || status == 433):
		return "; the account has reached its limit"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "; check web.search.api_key"
	case status/100 == 3:
		return "; set web.search.api_url to its new address"
	}
	return ""
}

func searchRequest(ctx context.Context, service config.Search, query string) (*http.Request, error) {
	at := func(usual, path string) string {
		return strings.TrimSuffix(strings.TrimRight(cmp.Or(service.APIURL, usual), "/"), path) + path
	}
	key := service.APIKey.Reveal()
	switch {
	case service.Provider == "searxng" && service.APIURL == "":
		return nil, errors.New("searxng needs an address: the owner must set web.search.api_url")
	case service.Provider == "searxng":
		return http.NewRequestWithContext(ctx, http.MethodGet, at("", "/search")+"?"+url.Values{"q": {query}, "format": {"json"}}.Encode(), nil)
	case key == "":
		return nil, fmt.Errorf("%s needs a key: the owner must run `baihu secret set web.search.api_key`", service.Provider)
	case service.Provider == "brave":
		parameters := url.Values{"q": {query}, "count": {strconv.Itoa(MaxResults)}, "text_decorations": {"false"}}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, at("https://api.search.brave.com", "/res/v1/web/search")+"?"+parameters.Encode(), nil)
		if err == nil {
			request.Header.Set("X-Subscription-Token", key)
		}
		return request, err
	}
	body, _ := json.Marshal(struct {
		Query      string `json:"query"`
		MaxResults int    `json:"max_results"`
	}{query, MaxResults})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, at("https://api.tavily.com", "/search"), bytes.NewReader(body))
	if err == nil {
		request.Header.Set("Authorization", "Bearer "+key)
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}
