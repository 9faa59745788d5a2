// Package websearch is the tool that asks the owner's search service.
package websearch

import (
	"cmp"
	"fmt"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/tool"
)

// Tools has none unless there is a service.
func Tools(offer tool.Offer) []tool.Tool {
	if !offer.HasSearch {
		return nil
	}
	return []tool.Tool{tool.Define[call]("web_search", "Search the web.").Public()}
}

type call struct {
	Query string `json:"query"`
}

func (c *call) Summary() string { return c.Query }

func (c *call) Plan(env tool.Env) effect.Plan {
	return tool.Simple(effect.Search{Query: c.Query}, func(found effect.Found) tool.Result {
		var text strings.Builder
		for _, r := range found.Pages {
			fmt.Fprintf(&text, "%.200s\n%s\n%.600s\n\n", r.Title, r.URL, env.Redactor.Redact(r.Excerpt))
		}
		text.WriteString(found.Summary)
		return tool.Result{Text: cmp.Or(tool.Fitted(env, text.String()), "[nothing was found]")}
	})
}
