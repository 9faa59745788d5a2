// Package httprequest is the tool that calls an HTTP API.
package httprequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools is told the hosts of each stored secret, and nothing else about it.
func Tools(secretHosts map[string][]string) tool.Source {
	return func(tool.Offer) []tool.Tool {
		description, unoffered := "Call an HTTP API.", []string{"secret"}
		for _, name := range slices.Sorted(maps.Keys(secretHosts)) {
			description += fmt.Sprintf(" The secret %q signs in to %s.", name, strings.Join(secretHosts[name], ", "))
			unoffered = nil
		}
		return []tool.Tool{tool.Define[call]("http_request", description, unoffered...)}
	}
}

type call struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
	Secret  string            `json:"secret,omitempty" jsonschema:"Its name"`
}

func (c *call) method() string { return cmp.Or(strings.ToUpper(c.Method), http.MethodGet) }

func (c *call) Summary() string { return c.method() + " " + c.URL }

func (c *call) Plan(env tool.Env) effect.Plan {
	if !slices.Contains(strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS"), c.method()) {
		return effect.Failure(errors.New("the method must be GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS"))
	}
	fetch := effect.Fetch{Method: c.method(), URL: c.URL, Headers: c.Headers, Body: c.Body, Secret: c.Secret}
	return effect.NewPlan(fetch, func(_ context.Context, page effect.Page) (tool.Result, error) {
		head := page.StatusLine()
		for _, name := range []string{"Content-Type", "Location", "Link", "Retry-After"} {
			if value := page.Header.Get(name); value != "" {
				head += name + ": " + value + "\n"
			}
		}
		text := tool.Fitted(env, head+"\n"+page.Text)
		return tool.Result{Text: text, Failed: page.Status >= http.StatusBadRequest}, page.Shown(text)
	})
}
