package provider

import (
	"context"
	"net/http"
	"sync"
	"time"

	"baihu/internal/llm"
)

// groundingHost is where each of Gemini's results points. It redirects to the page.
const groundingHost = "vertexaisearch.cloud.google.com"

// resolveGrounding gives the results their own addresses, since only those may be fetched unasked (N4). It sends
// nothing to any other host. A result that it cannot resolve stays as it is.
func resolveGrounding(ctx context.Context, client http.Client, pages []llm.Source) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	var all sync.WaitGroup
	for i, page := range pages {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, page.URL, nil)
		if err != nil || request.URL.Scheme != "https" || request.URL.Host != groundingHost {
			continue
		}
		all.Go(func() {
			response, err := client.Do(request)
			if err != nil {
				return
			}
			response.Body.Close()
			if target, err := response.Location(); err == nil {
				pages[i].URL = target.String()
			}
		})
	}
	all.Wait()
}
